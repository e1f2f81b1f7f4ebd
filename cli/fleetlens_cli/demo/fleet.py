"""The demo's machines and lines, and how their coils lie."""

import random
from dataclasses import dataclass, field
from string import ascii_uppercase

from fleetlens_core.batching import batched
from fleetlens_core.vocabulary import Placement, middle_of

NORTH, SOUTH = "North", "South"
PACKHOUSE = "Packhouse"

_RESTING: tuple[Placement, ...] = ("Up", "Up", "Up", "Up", "Up", "Left", "Right")
_PRODUCTS = (
    "Salted crisps", "Cheese crackers", "Oat bar", "Dark chocolate", "Trail mix", "Pretzels", "Fruit gums",
    "Popcorn", "Rice cakes", "Salted peanuts", "Shortbread", "Dried mango", "Wafer bar", "Corn chips",
)  # fmt: skip


@dataclass
class Machine:
    name: str
    site: str
    route: str
    mounted: bool = False  # it has a unit of its own
    visited: bool = True  # otherwise nobody has scanned it yet
    rests_down: bool = False  # and works well so
    tips: dict[str, float] = field(default_factory=dict)  # by slot, tray after tray

    @property
    def columns(self) -> int:
        return 5 if self.mounted else 6

    @property
    def model(self) -> str:
        return f"Snack {len(self.tips)}"

    @property
    def seed(self) -> int:
        return int(self.name.removeprefix("VM-"))

    @property
    def unit(self) -> str:
        """The unit that scans it."""
        return self.name.lower() if self.mounted else handheld_of(self.route)

    def product(self, slot: str) -> str:
        return random.Random(self.name + slot).choice(_PRODUCTS)

    def trays(self) -> tuple[tuple[float, ...], ...]:
        tips = list(self.tips.values())
        return tuple(map(tuple, batched(tips, self.columns)))


@dataclass(frozen=True)
class Line:
    name: str
    per_second: float
    mix: dict[str, float]
    growers: tuple[str, ...]
    cultivar: str

    @property
    def unit(self) -> str:
        return self.name.lower().replace(" ", "-")


LINES = (
    Line(
        "Line 1",
        1.2,
        {"A": 56, "B": 24, "C": 5, "D": 5, "E": 10},
        ("Hillside Farm", "River Orchard"),
        "Tainong",
    ),
    Line("Line 2", 0.8, {"A": 38, "B": 27, "C": 12, "D": 8, "E": 15}, ("Valley Co-op", "East Grove"), "Kent"),
)


def handheld_of(route: str) -> str:
    return f"handheld-{route.lower()}"


def tip_in(placement: Placement, rng: random.Random) -> float:
    return (middle_of(placement) + rng.uniform(-22, 22)) % 360


def build_machines(rng: random.Random) -> list[Machine]:
    machines = [
        Machine("VM-101", "Central Station", NORTH, mounted=True),
        Machine("VM-102", "Central Station", NORTH),
        Machine("VM-103", "Central Station", NORTH),
        Machine("VM-111", "City Hospital", NORTH, mounted=True),
        Machine("VM-112", "City Hospital", NORTH),
        Machine("VM-113", "City Hospital", NORTH),
        Machine("VM-121", "Town Library", NORTH, mounted=True, visited=False, rests_down=True),
        Machine("VM-201", "Science Park", SOUTH, mounted=True),
        Machine("VM-202", "Science Park", SOUTH),
        Machine("VM-203", "Science Park", SOUTH),
        Machine("VM-211", "Riverside Campus", SOUTH),
        Machine("VM-212", "Riverside Campus", SOUTH),
        Machine("VM-213", "Riverside Campus", SOUTH, visited=False),
    ]
    for machine in machines:
        for tray in ascii_uppercase[: 2 if machine.mounted else 3]:
            for column in range(1, machine.columns + 1):
                machine.tips[f"{tray}{column}"] = tip_in(
                    "Down" if machine.rests_down else rng.choice(_RESTING), rng
                )
    return machines
