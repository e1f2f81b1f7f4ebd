"""A list of machines and their coils, checked and merged into the fleet."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.sites import site_names
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.rules import rejudge
from fleetlens_core.lists.cells import tidy
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.sheet import Sheet
from fleetlens_core.names import MAX_NAME_LENGTH
from fleetlens_core.vocabulary import coil_name

HEADINGS: Headings = {
    "machine": (
        "machine id, machine name, machine no, machine number, machine code",
        "asset, asset id, asset no",
    ),
    "site": ("site name, location", "location name"),
    "route": ("route name",),
    "model": ("machine model",),
    "slot": (
        "slot code, slot no, slot number, selection",
        "selection code, selection no, selection number",
        "coil, coil no, coil number, spiral, spiral no, spiral number, lane, motor",
        "column, column no, column number",
    ),
    "side": ("coil side",),
    "product": ("product name", "item, item name"),
}
_SIDES = {"": ["right"], "right": ["right"], "r": ["right"], "left": ["left"], "l": ["left"]}
_SIDES["both"] = ["left", "right"]

_DETAILS = ("site", "route", "model")


class MachineList:
    """Notes each bad row in the sheet's problems."""

    headings = HEADINGS

    def __init__(self, sheet: Sheet) -> None:
        self._no_slot = sheet.lack_of("slot")
        self._details: dict[str, tuple[str, ...]] = {}
        self._products: dict[tuple[str, str, str], str] = {}
        for column, cells in sheet.columns.items():
            if max(map(len, cells), default=0) > MAX_NAME_LENGTH:
                too_long = (
                    n for n, cell in zip(sheet.numbers, cells, strict=True) if len(cell) > MAX_NAME_LENGTH
                )
                sheet.problems |= dict.fromkeys(
                    too_long, f"the {column} is over {MAX_NAME_LENGTH} characters"
                )
        for number, machine, site, route, model, slot, side, product in sheet.rows():
            try:
                if self._details.get(machine) != (site, route, model):
                    self._note_machine(machine, (site, route, model))
                self._note_coils(machine, slot, side, product)
            except ValueError as error:
                sheet.problems[number] = str(error)

    def _note_machine(self, machine: str, details: tuple[str, ...]) -> None:
        if not machine:
            raise ValueError("it names no machine")
        if earlier := self._details.get(machine):
            for what, old, new in zip(_DETAILS, earlier, details, strict=True):
                if old and new and old.casefold() != new.casefold():
                    raise ValueError(f"{machine} has the {what} {new!r} here and {old!r} in an earlier row")
            details = _filled(earlier, details)
        self._details[machine] = details

    def _note_coils(self, machine: str, slot: str, sides: str, product: str) -> None:
        if not slot:
            if sides or product:
                raise ValueError(f"it gives a {'product' if product else 'side'} but no slot{self._no_slot}")
            return
        if sides.lower() not in _SIDES:
            raise ValueError(f"the side {sides!r} is not left, right or both")
        for side in _SIDES[sides.lower()]:
            earlier = self._products.get((machine, slot, side))
            if earlier and product and earlier != product:
                coil = f"{machine} {coil_name(slot, side)}"
                raise ValueError(f"{coil} has the product {product!r} here and {earlier!r} in an earlier row")
            self._products[machine, slot, side] = earlier or product

    def _spell_sites_alike(self, connection: Connection) -> None:
        """DEPOT and Depot are one site, with one time zone. The spelling that came first stays."""
        spellings = {tidy(name).casefold(): name for name in site_names(connection)}
        for machine, (site, *rest) in self._details.items():
            self._details[machine] = (spellings.setdefault(site.casefold(), site), *rest)

    def merge(self, connection: Connection, dry_run: bool) -> tuple[dict[str, int], dict[str, int]]:
        """Returns how many things are new, and how many changed."""
        self._spell_sites_alike(connection)
        stored = connection.execute(select(*machines.c["name", "id", "site", "route", "model"])).all()
        # A unit may have spelt a name untidily. Where both spellings exist, the tidy one is meant.
        by_name = {tidy(row.name): row for row in stored} | {row.name: row for row in stored}
        known: list[tuple[Any, ...]] = [
            (name, *by_name[name][1:]) for name in self._details if name in by_name
        ]
        ids = {name: machine_id for name, machine_id, *_ in known}
        new_machines = [
            (name, *(each or None for each in details))
            for name, details in self._details.items()
            if name not in ids
        ]
        changed_machines = [
            (machine_id, *merged)
            for name, machine_id, *old in known
            if (merged := _filled(self._details[name], old))
            not in (tuple(old), tuple(each and tidy(each) for each in old))
        ]

        names = {machine_id: name for name, machine_id in ids.items()}
        new_coils, changed_coils = dict(self._products), []
        theirs = Rows(coils, "machine_id").find(
            connection, [(each,) for each in names], "id slot side product"
        )
        for machine_id, coil_id, slot, side, old_product in theirs:
            product = new_coils.pop((names[machine_id], tidy(slot), side), None)
            if product and product != tidy(old_product or ""):
                changed_coils.append((coil_id, product))

        if not dry_run and (new_machines or changed_machines or new_coils or changed_coils):
            Rows(machines, "name site route model").insert(connection, new_machines)
            Rows(machines, "id site route model").update(connection, changed_machines)
            ids.update(Rows(machines, "name").find(connection, [row[:1] for row in new_machines], "id"))
            Rows(coils, "machine_id slot side product").insert(
                connection,
                [
                    (ids[name], slot, side, product or None)
                    for (name, slot, side), product in new_coils.items()
                ],
            )
            Rows(coils, "id product").update(connection, changed_coils)
            rejudge(connection, [row[0] for row in changed_machines])  # which also tells the units
        added = {"machine": len(new_machines), "coil": len(new_coils)}
        return added, {"machine": len(changed_machines), "coil": len(changed_coils)}


def _filled(values: Sequence[Any], fallbacks: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(value or fallback for value, fallback in zip(values, fallbacks, strict=True))
