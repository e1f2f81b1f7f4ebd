"""A list of machines and their coils, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from fleetlens_core.lists.cells import keyword
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.sheet import Sheet
from fleetlens_core.names import MAX_NAME_LENGTH, name_key
from fleetlens_core.vocabulary import coil_name

MOST_COILS = 2000  # in one machine, which is imported in one transaction

MACHINE_HEADINGS = (
    "machine id, machine name, machine no, machine number, machine code",
    "asset, asset id, asset no, asset number",
)
SLOT_HEADINGS = (
    "slot code, slot no, slot number, selection",
    "selection code, selection no, selection number",
    "coil, coil no, coil number, spiral, spiral no, spiral number, lane, motor",
    "column, column no, column number",
)
HEADINGS: Headings = {
    "machine": MACHINE_HEADINGS,
    "site": ("site name, location", "location name"),
    "route": ("route name",),
    "model": ("machine model",),
    "slot": SLOT_HEADINGS,
    "side": ("coil side",),
    "product": ("product name", "item, item name"),
    "tray": ("tray no, tray number", "shelf"),
}
MACHINE_FACTS, COIL_FACTS = ("site", "route", "model"), ("product", "tray")

_SIDES = {"": ["right"], "right": ["right"], "r": ["right"], "left": ["left"], "l": ["left"]}
_SIDES["both"] = ["left", "right"]

ListedCoil = tuple[int, str, tuple[str, ...], bool]  # its row, slot and facts, and whether a side was given


@dataclass(slots=True)
class ListedMachine:
    row: int
    name: str
    facts: tuple[str, ...]
    coils: dict[tuple[str, str], ListedCoil] = field(default_factory=dict)  # by the slot's key, and the side


def listed_machines(sheet: Sheet, known: Mapping[str, int] = {}) -> list[ListedMachine]:
    """Notes each bad row in the sheet's problems. `known` has ids, by which two names can be one machine."""
    note_long_cells(sheet)
    machines: dict[int | str, ListedMachine] = {}
    key_of, no_slot = cache(name_key), sheet.lack_of("slot")
    for number, name, site, route, model, slot, side, product, tray in sheet.rows():
        try:
            if not name:
                raise ValueError("it names no machine")
            if (machine := machines.get(identity := known.get(name) or key_of(name))) is None:
                machine = machines[identity] = ListedMachine(number, name, (site, route, model))
            elif machine.facts != (site, route, model):
                machine.facts = _agreed(machine.name, MACHINE_FACTS, machine.facts, (site, route, model))
            if slot:
                _note_coils(machine, key_of(slot), side, (number, slot, (product, tray), bool(side)))
            elif side or product:
                raise ValueError(f"it gives a {'product' if product else 'side'} but no slot{no_slot}")
        except ValueError as error:
            sheet.problems[number] = str(error)
    return list(machines.values())


def note_long_cells(sheet: Sheet) -> None:
    for column, cells in sheet.columns.items():
        if max(map(len, cells), default=0) > MAX_NAME_LENGTH:
            too_long = (
                n for n, cell in zip(sheet.numbers, cells, strict=True) if len(cell) > MAX_NAME_LENGTH
            )
            sheet.problems |= dict.fromkeys(too_long, f"the {column} is over {MAX_NAME_LENGTH} characters")


def filled(values: Sequence[Any], fallbacks: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(value or fallback for value, fallback in zip(values, fallbacks, strict=True))


def _note_coils(machine: ListedMachine, key: str, sides: str, coil: ListedCoil) -> None:
    if (word := keyword(sides)) not in _SIDES:
        raise ValueError(f"the side {sides!r} is not left, right or both")
    for side in _SIDES[word]:
        if (earlier := machine.coils.setdefault((key, side), coil)) is not coil:
            row, slot, facts, sided = earlier
            facts = _agreed(f"{machine.name} {coil_name(slot, side)}", COIL_FACTS, facts, coil[2])
            machine.coils[key, side] = (row, slot, facts, sided)
    if len(machine.coils) > MOST_COILS:
        raise ValueError(f"{machine.name} has more than {MOST_COILS:,} coils")


def _agreed(
    name: str, columns: Sequence[str], earlier: Sequence[str], facts: Sequence[str]
) -> tuple[str, ...]:
    for column, old, new in zip(columns, earlier, facts, strict=True):
        if old and new and old.casefold() != new.casefold():
            raise ValueError(f"{name} has the {column} {new!r} here and {old!r} in an earlier row")
    return filled(earlier, facts)
