"""Bringing the fleet into line with a list, a few whole machines in each transaction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, select

from fleetlens_backend.editing.retiring import retire
from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.sites import site_names
from fleetlens_backend.records.machine_list import COIL_FACTS, MACHINE_FACTS, ListedMachine, filled
from fleetlens_backend.records.report import Change, ImportReport
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.names import ensure_ids, find_ids
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.retiring import retire_coils
from fleetlens_backend.vending.rules import rejudge
from fleetlens_core.lists.cells import tidy
from fleetlens_core.names import name_key, natural
from fleetlens_core.vocabulary import coil_name

MACHINES_AT_ONCE, COILS_AT_ONCE = 50, 2000  # ingest waits behind each transaction

_NAME_AND_FACTS = ("name", *MACHINE_FACTS)


def merge_machines(
    database: Database, listed: list[ListedMachine], report: ImportReport, by: str, *, replace: bool
) -> None:
    """An interrupted import leaves each machine as it was or as listed, and repeating it does the rest."""
    with database.read() as connection:
        _spell_sites_alike(connection, listed)
    for group in _groups(listed):
        with database.read() if report.dry_run else database.write() as connection:
            plan = _Plan(connection, group, replace)
            if not report.dry_run:
                plan.carry_out(connection, by)
        if plan.returning and not report.dry_run:
            retire(database, "machine", plan.returning, by, undo=True)
        report.record(plan.changes)
    if replace and (names := _unlisted(database, listed)):
        if not report.dry_run:
            retire(database, "machine", names, by)
        report.record([Change(None, "retired", "machine", name) for name in names])


class _Plan:
    """The differences between some listed machines and what is stored."""

    def __init__(self, connection: Connection, group: Sequence[ListedMachine], replace: bool) -> None:
        self.changes: list[Change] = []
        self.returning: list[str] = []  # machines that were retired
        self._group, self._replace, self._key_of = group, replace, cache(name_key)
        self._new_machines: list[ListedMachine] = []
        self._machine_rows: list[tuple[Any, ...]] = []
        self._machine_notes: list[tuple[int, str]] = []
        self._new_coils: list[tuple[Any, ...]] = []
        self._coil_rows: list[tuple[Any, ...]] = []
        self._coils_gone: list[int] = []
        self._coils_back: list[int] = []

        self._ids = find_ids(connection, machines, (machine.name for machine in group))
        ids = self._ids.values()
        stored = {row.id: row for row in connection.execute(select(machines).where(machines.c.id.in_(ids)))}
        theirs = defaultdict(list)
        wanted = "id slot side retired_at product tray"
        for machine_id, *coil in Rows(coils, "machine_id").find(
            connection, [(each,) for each in ids], wanted
        ):
            theirs[machine_id].append(coil)
        for machine in group:
            machine_id = self._ids.get(machine.name)
            self._compare_machine(machine, stored.get(machine_id))
            self._compare_coils(machine, theirs[machine_id])

    def carry_out(self, connection: Connection, by: str) -> None:
        ids = self._ids | ensure_ids(connection, machines, (machine.name for machine in self._new_machines))
        new = [(ids[each.name], each.name, *_stored(each.facts), True) for each in self._new_machines]
        Rows(machines, "id name site route model listed").update(connection, [*new, *self._machine_rows])
        Rows(coils, "machine_id slot side product tray").insert(
            connection, [(ids[name], *facts) for name, *facts in self._new_coils]
        )
        Rows(coils, "id product tray").update(connection, self._coil_rows)
        for machine_id, details in self._machine_notes:
            note_edit(connection, by, "machine", machine_id, "changed by a list", details)
        for coil_ids, undo in ((self._coils_gone, False), (self._coils_back, True)):
            if coil_ids:
                retire_coils(connection, coil_ids, by, undo=undo)
        if self._machine_notes:  # another model may have another rule
            rejudge(connection, [machine_id for machine_id, _ in self._machine_notes])
        elif self.changes:
            announce_change(connection)

    def _compare_machine(self, machine: ListedMachine, stored: Any) -> None:
        if stored is None:
            self._new_machines.append(machine)
            self.changes.append(
                Change(machine.row, "added", "machine", machine.name, MACHINE_FACTS, (), machine.facts)
            )
            return
        # The list's spelling replaces a unit's, though not a person's, and an earlier name replaces none.
        respelt = not stored.listed and name_key(stored.name) == name_key(machine.name)
        old = (stored.name, stored.site, stored.route, stored.model)
        new = _updated(old, (machine.name if respelt else "", *machine.facts))
        if new != old or not stored.listed:
            self._machine_rows.append((stored.id, *new, True))
        if new != old:
            change = Change(machine.row, "changed", "machine", new[0], _NAME_AND_FACTS, old, new)
            self.changes.append(change)
            self._machine_notes.append((stored.id, change.details))
        if stored.retired_at is not None:
            self.returning.append(new[0])
            self.changes.append(Change(machine.row, "brought back", "machine", new[0]))

    def _compare_coils(self, machine: ListedMachine, stored: list[list[Any]]) -> None:
        unmatched = dict(machine.coils)
        for coil_id, slot, side, retired_at, product, tray in stored:
            listed = unmatched.pop((key := self._key_of(slot), side), None)
            if listed and listed[2] == (product or "", tray or "") and retired_at is None:
                continue
            name = f"{machine.name} {coil_name(slot, side)}"
            if listed:
                if (new := _updated((product, tray), listed[2])) != (product, tray):
                    self._coil_rows.append((coil_id, *new))
                    self.changes.append(
                        Change(listed[0], "changed", "coil", name, COIL_FACTS, (product, tray), new)
                    )
                if retired_at is not None:
                    self._coils_back.append(coil_id)
                    self.changes.append(Change(listed[0], "brought back", "coil", name))
            elif self._replace and retired_at is None and _is_left_out(machine, key, side):
                self._coils_gone.append(coil_id)
                self.changes.append(Change(None, "retired", "coil", name))
        for (_, side), (row, slot, facts, _) in unmatched.items():
            self._new_coils.append((machine.name, slot, side, facts[0] or None, facts[1] or None))
            name = f"{machine.name} {coil_name(slot, side)}"
            self.changes.append(Change(row, "added", "coil", name, COIL_FACTS, (), facts))


def _is_left_out(machine: ListedMachine, key: str, side: str) -> bool:
    """A machine listed without slots keeps them all, and a slot listed without a side keeps both coils."""
    right = machine.coils.get((key, "right"))
    return bool(machine.coils) and (key, side) not in machine.coils and not (right and not right[3])


def _updated(old: Sequence[str | None], given: Sequence[str]) -> tuple[Any, ...]:
    """An empty cell leaves what is known, and so does one that only looks different."""
    return filled([new * (new != tidy(each or "")) for each, new in zip(old, given, strict=True)], old)


def _stored(facts: Sequence[str]) -> Iterator[str | None]:
    return (each or None for each in facts)


def _groups(listed: list[ListedMachine]) -> Iterator[list[ListedMachine]]:
    group: list[ListedMachine] = []
    for machine in listed:
        group.append(machine)
        if len(group) == MACHINES_AT_ONCE or sum(len(each.coils) for each in group) >= COILS_AT_ONCE:
            yield group
            group = []
    if group:
        yield group


def _spell_sites_alike(connection: Connection, listed: list[ListedMachine]) -> None:
    """DEPOT and Depot are one site, with one time zone. The spelling that came first stays."""
    spellings = {name_key(name): name for name in site_names(connection)}
    for machine in listed:
        site, *rest = machine.facts
        machine.facts = (spellings.setdefault(name_key(site), site), *rest)


def _unlisted(database: Database, listed: list[ListedMachine]) -> list[str]:
    with database.read() as connection:
        kept = set(find_ids(connection, machines, (machine.name for machine in listed)).values())
        active = connection.execute(select(machines.c.id, machines.c.name).filter_by(retired_at=None))
        return sorted((name for machine_id, name in active if machine_id not in kept), key=natural)
