"""Making two machines one, with both histories.

One transaction does all that people see. The readings, which have no index by coil, follow in slices.
"""

import time
from typing import Any

from sqlalchemy import Connection, Row, Table, and_, case, select

from fleetlens_backend.alerts.due_incidents import machine_topic
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.reading_ids import reading_ids
from fleetlens_backend.store.tables import metadata
from fleetlens_backend.store.tables.alerts import notices
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines, name_keys
from fleetlens_backend.store.tables.logs import edits
from fleetlens_backend.store.tables.readings import readings
from fleetlens_backend.vending.homes import HOME_COLUMNS
from fleetlens_backend.vending.incident_queries import IS_UNRESOLVED
from fleetlens_backend.vending.incident_writes import MERGED, resolve_incidents
from fleetlens_backend.vending.rules import rejudge
from fleetlens_core.batching import batched
from fleetlens_core.names import name_key
from fleetlens_core.vocabulary import counted

READINGS_AT_ONCE = 50_000

_STATE = ("label", "tip_degrees", "confidence", "seen_at", "run_id", "seq", "risky", "risky_run_id")

Record = Row[*tuple[Any, ...]]


def merge(connection: Connection, old_id: int, new_id: int, by: str) -> str:
    """Leaves the old machine hidden, with only the coils that readings still name. Says what moved."""
    old, new = (connection.execute(select(machines).filter_by(id=each)).one() for each in (old_id, new_id))
    pairs = _pairs(connection, old_id, new_id)
    resolved = sum(_merge_coil(connection, ours, theirs, by) for ours, theirs in pairs)
    alone = (
        coils.update().filter_by(machine_id=old_id).where(coils.c.id.not_in([ours.id for ours, _ in pairs]))
    )
    moved = connection.execute(alone.values(machine_id=new_id)).rowcount
    _repoint(connection, machines, old_id, new_id)
    connection.execute(
        name_keys.update().filter_by(kind=machines.name, named_id=old_id).values(named_id=new_id)
    )
    connection.execute(edits.update().filter_by(kind="machine", subject_id=old_id).values(subject_id=new_id))
    connection.execute(
        notices.update()
        .filter_by(state="waiting", topic=machine_topic(old_id))
        .values(topic=machine_topic(new_id))
    )
    facts = _either(new, old, "site", "route", "model", "listed", "service_until", "service_from")
    facts["first_seen_at"] = min(filter(None, (old.first_seen_at, new.first_seen_at)), default=None)
    if old.retired_at is None:
        facts |= {"retired_at": None, "returned_at": None}
    connection.execute(machines.update().filter_by(id=new_id).values(facts))
    hidden = {"name": f"{old.name} (merging {old_id})", "retired_at": time.time(), "merged_into": new_id}
    connection.execute(machines.update().filter_by(id=old_id).values(hidden))
    judged = rejudge(connection, [new_id], MERGED, by)
    return (
        f"{counted(len(pairs), 'coil')} in common, {counted(moved, 'coil')} added;"
        f" incidents opened: {judged.opened}, resolved: {resolved + judged.resolved}"
    )


def finish_merge(database: Database, old_id: int) -> None:
    """Move the readings, and then delete what is left of the old machine. It is safe to repeat."""
    with database.read() as connection:
        new_id = connection.scalar(select(machines.c.merged_into).filter_by(id=old_id))
        if new_id is None:
            return
        moves = {ours.id: theirs.id for ours, theirs in _pairs(connection, old_id, new_id)}
        ids = reading_ids(connection)
    for some in batched(ids, READINGS_AT_ONCE) if moves else ():
        theirs = readings.c.id.between(some[0], some[-1]) & readings.c.coil_id.in_(moves)
        with database.write() as connection:
            connection.execute(
                readings.update().where(theirs).values(coil_id=case(moves, value=readings.c.coil_id))
            )
    with database.write() as connection:
        if connection.scalar(select(machines.c.merged_into).filter_by(id=old_id)):
            connection.execute(machines.update().filter_by(merged_into=old_id).values(merged_into=new_id))
            connection.execute(coils.delete().filter_by(machine_id=old_id))
            connection.execute(machines.delete().filter_by(id=old_id))
            announce_change(connection)


def _pairs(connection: Connection, old_id: int, new_id: int) -> list[tuple[Record, Record]]:
    """Each coil of the old machine that the new one has too, with that one."""
    while onward := connection.scalar(select(machines.c.merged_into).filter_by(id=new_id)):
        new_id = onward
    ours, theirs = (
        connection.execute(select(coils).filter_by(machine_id=each)).all() for each in (old_id, new_id)
    )
    by_key = {(name_key(coil.slot), coil.side): coil for coil in theirs}
    return [(coil, by_key[key]) for coil in ours if (key := (name_key(coil.slot), coil.side)) in by_key]


def _merge_coil(connection: Connection, ours: Record, theirs: Record, by: str) -> int:
    """The newer reading decides, and its incident stands. Returns how many others that resolved."""
    older, newer = sorted((ours, theirs), key=lambda coil: coil.seen_at or -1)
    standing = select(incidents.c.id).filter_by(coil_id=newer.id).where(IS_UNRESOLVED)
    now, resolved = time.time(), 0
    if connection.scalar(standing) or not newer.risky:
        resolved = resolve_incidents(connection, [(older.id, (now, by, MERGED, None, None))], now)
    approved = max(theirs, ours, key=lambda coil: coil.approved_at or 0)
    facts = {name: getattr(newer, name) for name in _STATE} | {
        name: getattr(approved, name) for name in HOME_COLUMNS
    }
    facts |= _either(theirs, ours, "product", "tray", "position", "pusher_fitted")
    facts["unsure_at"] = max(filter(None, (ours.unsure_at, theirs.unsure_at)), default=None)
    connection.execute(coils.update().filter_by(id=theirs.id).values(facts))
    connection.execute(coils.update().filter_by(id=ours.id).values(risky=False, label=None, seen_at=None))
    _repoint(connection, coils, ours.id, theirs.id)
    return resolved


def _either(first: Record, second: Record, *names: str) -> dict[str, Any]:
    """The first one's facts, with the second's where it has none."""
    pairs = {name: (getattr(first, name), getattr(second, name)) for name in names}
    return {name: other if own is None or own is False else own for name, (own, other) in pairs.items()}


def _repoint(connection: Connection, parent: Table, old_id: int, new_id: int) -> None:
    """Move the rows of every table that refers to this one. A row that both have is kept once."""
    for table in metadata.sorted_tables:
        for column in (
            key.parent for key in table.foreign_keys if key.references(parent) and table is not coils
        ):
            if column.primary_key:
                twin = table.alias()
                same = (twin.c[each.name] == each for each in table.primary_key if each is not column)
                both = select(twin).where(and_(twin.c[column.name] == new_id, *same)).exists()
                connection.execute(table.delete().where(column == old_id, both))
            connection.execute(table.update().where(column == old_id).values({column: new_id}))
