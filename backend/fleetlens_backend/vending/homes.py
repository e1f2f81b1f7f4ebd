"""Approving where coils rest, so that an alert means that one has moved."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, select

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.names import is_named, known_id
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incident_writes import APPROVED, RULE_CHANGED
from fleetlens_backend.vending.machines import SEEN_DAYS, seen_since
from fleetlens_backend.vending.rules import JUDGED, in_groups, rejudge
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name, natural
from fleetlens_core.vocabulary import coil_name, counted

HOME_COLUMNS = ("home_degrees", "approved_by", "approved_at")

_HOMES = Rows(coils, f"id {' '.join(HOME_COLUMNS)}")
_FORGOTTEN = Rows(coils, f"id {' '.join(HOME_COLUMNS)} pusher_fitted")

CoilRow = Row[*tuple[Any, ...]]


@dataclass
class Approval:
    """What approving or undoing did, or would do."""

    undo: bool = False
    machines: int = 0
    coils: int = 0
    opened: int = 0
    resolved: int = 0
    skipped: list[tuple[str, str, str]] = field(default_factory=list)  # machine, coil and why

    def __str__(self) -> str:
        which = f"{counted(self.coils, 'coil')} of {counted(self.machines, 'machine')}"
        left_out = f" Left out: {counted(len(self.skipped), 'coil')}." if self.skipped else ""
        what = f"Back to the rule: {which}" if self.undo else f"Homes for {which}"
        return f"{what}; incidents opened: {self.opened}, resolved: {self.resolved}.{left_out}"


def approve(
    database: Database,
    names: Sequence[str],
    by: str,
    *,
    slot: str | None = None,
    side: str | None = None,
    model: str | None = None,
    undo: bool = False,
    dry_run: bool = False,
) -> Approval:
    """Make each coil's present angle its home, or with `undo` forget its home and any pusher.

    With no names, it covers every machine of the model. Each machine is changed whole or not at all.
    """
    by, outcome, matched = check_name(by, "the name of who approves"), Approval(undo), False
    for group in in_groups(_chosen_machines(database, names, model)):
        with database.write(dry_run=dry_run) as connection:
            now = time.time()
            for machine_id, theirs in _coils_by_machine(connection, group, slot, side):
                matched = True
                if (
                    changed := _forget(connection, theirs)
                    if undo
                    else _set(connection, theirs, by, now, outcome)
                ):
                    what = coil_name(changed[0].slot, changed[0].side) if len(changed) == 1 else None
                    action = "approval undone" if undo else "approved"
                    note_edit(
                        connection, by, "machine", machine_id, action, what or counted(len(changed), "coil")
                    )
                    outcome.machines, outcome.coils = outcome.machines + 1, outcome.coils + len(changed)
            judged = rejudge(connection, group, RULE_CHANGED if undo else APPROVED, by, now)
            outcome.opened, outcome.resolved = (
                outcome.opened + judged.opened,
                outcome.resolved + judged.resolved,
            )
    if not matched:
        raise FleetlensError(
            f"there is no {f'slot {slot}' if slot else 'coil'} there: see `fleetlens export coils`"
        )
    return outcome


def set_pusher(database: Database, machine: str, slot: str, side: str, by: str, *, fitted: bool) -> None:
    """Say whether a coil has a pusher, which makes it never risky."""
    with database.write() as connection:
        machine_id = known_id(connection, machines, machine)
        change = coils.update().filter_by(
            machine_id=machine_id, slot=slot, side=side, pusher_fitted=not fitted
        )
        if connection.execute(change.values(pusher_fitted=fitted)).rowcount:
            action = "pusher fitted" if fitted else "pusher removed"
            note_edit(connection, by, "machine", machine_id, action, coil_name(slot, side))
            rejudge(connection, [machine_id], by=by)


def why_not_approvable(coil: CoilRow, now: float) -> str | None:
    """For a row of `coils`."""
    if (coil.unsure_at or -1) > (coil.seen_at or -1):
        return "its latest reading is Unsure"
    if coil.seen_at is None:
        return "it has not been seen"
    if coil.seen_at < seen_since(now):
        return f"it was last seen over {SEEN_DAYS} days ago"
    return "its reading has no angle" if coil.tip_degrees is None else None


def _chosen_machines(database: Database, names: Sequence[str], model: str | None) -> list[int]:
    if not (names or model):
        raise FleetlensError("name the machines, or give --model")
    with database.read() as connection:
        ids = list(dict.fromkeys(known_id(connection, machines, name) for name in names))
        if model:
            rows = connection.execute(select(machines.c.id, machines.c.model).order_by(machines.c.name))
            of_model = dict.fromkeys(row.id for row in rows if is_named(row.model, model))
            if not (ids := [each for each in ids or of_model if each in of_model]):
                raise FleetlensError(f"no such machine has the model {model}: see `fleetlens machine list`")
    return ids


def _coils_by_machine(
    connection: Connection, machine_ids: Sequence[int], slot: str | None, side: str | None
) -> Iterator[tuple[int, list[CoilRow]]]:
    found: dict[int, list[CoilRow]] = {}
    for coil in connection.execute(JUDGED.where(coils.c.machine_id.in_(machine_ids))):
        if is_named(coil.slot, slot) and side in (None, coil.side) and not coil.retired:
            found.setdefault(coil.machine_id, []).append(coil)
    return iter(found.items())


def _set(
    connection: Connection, theirs: list[CoilRow], by: str, now: float, outcome: Approval
) -> list[CoilRow]:
    reasons = [(coil, why_not_approvable(coil, now)) for coil in theirs]
    skipped = [(coil.machine, coil_name(coil.slot, coil.side), why) for coil, why in reasons if why]
    outcome.skipped += sorted(skipped, key=lambda each: natural(each[1]))
    fit = [coil for coil, why in reasons if not why]
    for coil in (coil for coil in fit if coil.risky and coil.home_degrees is not None):
        # Reopening the incident that this resolves must bring back the home that the coil had left.
        replaced = {"before": {name: getattr(coil, name) for name in HOME_COLUMNS}, "at": now}
        words = f"From {coil.home_degrees:.0f} to {coil.tip_degrees:.0f} degrees"
        note_edit(connection, by, "coil", coil.id, "home moved", words, replaced)
    _HOMES.update(connection, [(coil.id, coil.tip_degrees, by, now) for coil in fit])
    return fit


def _forget(connection: Connection, theirs: list[CoilRow]) -> list[CoilRow]:
    taught = [coil for coil in theirs if coil.home_degrees is not None or coil.pusher_fitted]
    _FORGOTTEN.update(connection, [(coil.id, None, None, None, False) for coil in taught])
    return taught
