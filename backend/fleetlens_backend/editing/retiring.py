"""Retiring machines, lines and units, and undoing that. Their history stays."""

import time
from collections.abc import Sequence
from typing import Literal

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.edits import last_replaced, note_edit
from fleetlens_backend.fleet.names import known_id, known_unit
from fleetlens_backend.fleet.troubles import clear_troubles
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import troubles, unit_settings, units
from fleetlens_backend.vending.retiring import retire_machines
from fleetlens_backend.vending.rules import in_groups
from fleetlens_core.vocabulary import counted

Kind = Literal["machine", "line", "unit"]

# Without these, nothing counts on a unit to watch coils or to finish a lot.
_UNIT_DUTIES = ("silent_at", "machine_id", "line_id", "camera_fault", "heartbeat")


def retire(
    database: Database,
    kind: Kind,
    names: Sequence[str],
    by: str,
    *,
    undo: bool = False,
    dry_run: bool = False,
) -> str:
    """A machine or line takes its units along. Returns what changed, in words."""
    table = {"machine": machines, "line": lines, "unit": units}[kind]
    with database.read() as connection:
        found = {
            known_unit(connection, name).id if table is units else known_id(connection, table, name)
            for name in names
        }
    opened = resolved = their_units = 0
    for group in in_groups(sorted(found)):
        with database.write(dry_run=dry_run) as connection:
            if kind == "unit":
                for unit_id in group:
                    _retire_unit(connection, unit_id, by, undo)
                continue
            their_units += sum(_retire_units_of(connection, kind, each, by, undo) for each in group)
            if kind == "machine":
                judged = retire_machines(connection, group, by, undo=undo)
                opened, resolved = opened + judged.opened, resolved + judged.resolved
            else:
                _retire_lines(connection, group, by, undo)
    what = names[0] if len(found) == 1 else counted(len(found), kind)
    along = f", with {counted(their_units, 'unit')}" if their_units else ""
    incidents = f"; incidents {f'opened: {opened}' if undo else f'resolved: {resolved}'}" * (
        kind == "machine"
    )
    return f"{'Back in' if undo else 'Out of'} the fleet: {what}{along}{incidents}."


def retire_revoked(database: Database, unit: str, by: str) -> bool:
    """Retire a unit and forget its settings, as its name may go to another. False if it was never heard."""
    with database.write() as connection:
        connection.execute(unit_settings.delete().filter_by(unit=unit).where(unit_settings.c.unit != ""))
        if unit_id := connection.scalar(select(units.c.id).filter_by(name=unit)):
            _retire_unit(connection, unit_id, by, undo=False)
    return unit_id is not None


def _retire_lines(connection: Connection, ids: Sequence[int], by: str, undo: bool) -> None:
    now = time.time()
    differs = (
        lines.c.retired_at.is_not(None)
        if undo
        else lines.c.retired_at.is_(None) | lines.c.returned_at.is_not(None)
    )
    change = (
        lines.update()
        .where(lines.c.id.in_(ids), differs)
        .values(retired_at=None if undo else now, returned_at=None)
    )
    for line_id, name in connection.execute(change.returning(lines.c.id, lines.c.name)).all():
        note_edit(connection, by, "line", line_id, "brought back" if undo else "retired", name)
    if not undo:
        clear_troubles(connection, troubles.c.line_id.in_(ids), now)
    announce_change(connection)


def _retire_units_of(connection: Connection, kind: Kind, place_id: int, by: str, undo: bool) -> int:
    if undo:
        ids = last_replaced(connection, kind, place_id, "units retired") or []
    elif theirs := connection.execute(
        select(units.c.id, units.c.name).filter_by(**{f"{kind}_id": place_id})
    ).all():
        ids = [unit.id for unit in theirs]
        note_edit(
            connection, by, kind, place_id, "units retired", ", ".join(unit.name for unit in theirs), ids
        )
    else:
        return 0
    return sum(_retire_unit(connection, unit_id, by, undo) for unit_id in ids)


def _retire_unit(connection: Connection, unit_id: int, by: str, undo: bool) -> bool:
    """Returns whether that changed anything."""
    unit, now = connection.execute(select(units).filter_by(id=unit_id)).one(), time.time()
    if (unit.retired_at is None) == undo and (undo or (unit.last_reading_at or 0) <= unit.retired_at):
        return False
    duties = {name: getattr(unit, name) for name in _UNIT_DUTIES}
    if undo:
        values = {"retired_at": None, **(last_replaced(connection, "unit", unit_id, "retired") or {})}
        if not connection.scalar(select(machines.c.id).filter_by(id=values.get("machine_id"))):
            values["machine_id"] = None  # merged away meanwhile; its next heartbeat will say where it is
    else:
        values = {"retired_at": now, "link": "stopped", "degraded": False, **dict.fromkeys(duties)}
        clear_troubles(connection, troubles.c.unit_id == unit_id, now)
    connection.execute(units.update().filter_by(id=unit_id).values(values))
    note_edit(connection, by, "unit", unit_id, "brought back" if undo else "retired", unit.name, duties)
    announce_change(connection)
    return True
