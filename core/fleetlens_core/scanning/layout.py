"""A machine's coils as a scan needs them, and the way in which people write their names."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name, name_key
from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import Side, coil_name, some_of

MOST_TRAYS = 16
MOST_ON_A_TRAY = 24

Tray = list[tuple[str, Side]]  # each coil's slot and side, from the left


class KnownCoil(Struct, frozen=True):
    slot: str
    side: Side
    rule: CoilRule
    risky: bool = False  # as it was last seen
    seen_at: float | None = None


class Layout(Struct, frozen=True):
    machine: str
    coils: list[KnownCoil] = []  # in the order in which one reads a page
    trays: list[Tray] | None = None  # from the top, where they are known
    listed: bool = False  # the coils are from a list, and not just those that units have reported
    rule: CoilRule = CoilRule()  # for a slot that is new,
    slot_rules: dict[str, CoilRule] = {}  # unless its code, in lower case, is here
    is_new: bool = False  # the server has not heard of the machine

    def coil(self, slot: str, side: Side) -> KnownCoil:
        known = next((coil for coil in self.coils if (coil.slot, coil.side) == (slot, side)), None)
        return known or KnownCoil(slot, side, self.slot_rules.get(slot.casefold(), self.rule))

    def missing_from(self, trays: Sequence[Tray]) -> list[str]:
        """The names of the known coils that these trays do not hold."""
        held = {coil for tray in trays for coil in tray}
        return [coil_name(coil.slot, coil.side) for coil in self.coils if (coil.slot, coil.side) not in held]

    def parse_coil(self, typed: str) -> tuple[str, Side]:
        """A name such as "a3 left", with its slot spelt as the machine's is."""
        name = re.fullmatch(r"(.*?)(?:\s+(left|right))?", typed.strip(), re.IGNORECASE | re.DOTALL)
        slot = check_name(name[1] if name else "", "a slot")
        spelt = next((coil.slot for coil in self.coils if name_key(coil.slot) == name_key(slot)), slot)
        return spelt, "left" if name and (name[2] or "").lower() == "left" else "right"

    def parse_trays(self, typed: str) -> list[Tray]:
        """Trays parted by new lines or semicolons, each of names parted by commas."""
        lines = [[name for name in line.split(",") if name.strip()] for line in re.split(r"[;\n]", typed)]
        lines = [line for line in lines if line]
        if not 0 < len(lines) <= MOST_TRAYS or not all(1 < len(line) <= MOST_ON_A_TRAY for line in lines):
            raise FleetlensError(
                f"give 1 to {MOST_TRAYS} trays of 2 to {MOST_ON_A_TRAY} coils,"
                " with commas between the coils: A1, A2 left, A2; B1, B2"
            )
        trays = [[self.parse_coil(name) for name in line] for line in lines]
        counts = Counter((name_key(slot), side) for tray in trays for slot, side in tray)
        for slot, side in (coil for tray in trays for coil in tray):
            if counts[name_key(slot), side] > 1:
                raise FleetlensError(f"{coil_name(slot, side)} is named twice")
        if missing := self.missing_from(trays):
            raise FleetlensError(
                f"{self.machine} also has {some_of(missing)}; name every coil, or first change its list"
            )
        return trays


def tray_text(tray: Tray) -> str:
    return ", ".join(coil_name(*coil) for coil in tray)


def span_words(tray: Tray) -> str:
    """Such as "B1 to B8"."""
    first, last = tray[0][0], tray[-1][0]
    return first if first == last else f"{first} to {last}"
