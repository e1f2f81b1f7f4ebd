"""The demo's past week. It is made up, but goes in through the real import and ingest."""

import csv
import io
import itertools
import random
import time
from collections.abc import Sequence

import msgspec

from fleetlens_backend.ingest.intake import Intake
from fleetlens_backend.packing.lines import set_line_site
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.records.importing import ListFile, import_machines
from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_backend.vending.incidents import acknowledge
from fleetlens_cli.demo.fleet import LINES, PACKHOUSE, SOUTH, Line, Machine, tip_in
from fleetlens_core.batching import batched
from fleetlens_core.messages.readings import Batch, MangoReading, Reading, SpiralReading
from fleetlens_core.vocabulary import GRADES, Appearance, Grade, Maturity, placement_at

DAYS = 6
HOUR, DAY = 3600, 86_400
SHIFT = 1.5 * HOUR
_BATCH = 1000
_ASPECTS: dict[Grade, tuple[Maturity, Appearance]] = {
    "A": ("mature", "first"),
    "B": ("mature", "second"),
    "C": ("mature", "third"),
    "D": ("immature", "first"),
    "E": ("partial", "second"),
}


def write_history(database: Database, machines: Sequence[Machine], rng: random.Random) -> None:
    """Fill an empty database. It leaves some coils of `machines` Down, as their last readings say."""
    _import(database, machines)
    now = clock = time.time()
    intake = Intake(database, clock=lambda: clock)
    numbers = itertools.count(1)

    def deliver(unit: str, readings: list[Reading]) -> None:
        nonlocal clock
        for reading in readings:
            reading.seq = next(numbers)
        clock = readings[-1].at
        batches = (Batch("history", list(some)) for some in batched(readings, _BATCH))
        intake.take({unit: [msgspec.json.encode(batch) for batch in batches]})

    for days_ago in range(DAYS, -1, -1):
        today = now - days_ago * DAY
        for machine in filter(lambda machine: machine.visited, machines):
            for readings in _visit(machine, today - rng.uniform(2, 5) * HOUR, days_ago, rng):
                deliver(machine.unit, readings)
        for number, line in enumerate(LINES, 1):
            name, grower = f"L{number}-{140 - days_ago:04}", line.growers[days_ago % 2]
            until = today if days_ago else None
            open_lot(
                database,
                line.name,
                name,
                grower,
                f"Block {days_ago % 4 + 1}",
                line.cultivar,
                today - SHIFT,
                until,
            )
            deliver(line.unit, _shift(line, today, rng))
    for line in LINES:
        set_line_site(database, line.name, PACKHOUSE)
    for incident in newest_incidents(database, machine="VM-212")[:1]:
        acknowledge(database, incident.id, f"{SOUTH} route")


def _import(database: Database, machines: Sequence[Machine]) -> None:
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["machine", "site", "route", "model", "tray", "slot", "product"])
    for machine in machines:
        facts = [machine.name, machine.site, machine.route, machine.model]
        writer.writerows([*facts, slot[0], slot, machine.product(slot)] for slot in machine.tips)
    import_machines(database, ListFile(sheet.getvalue().encode(), "machines.csv"))


def _visit(machine: Machine, at: float, days_ago: int, rng: random.Random) -> list[list[Reading]]:
    """A scan of every coil, then a rescan of those that were Down and got turned."""
    # The same few slots slip again and again, as on a real machine.
    slots = list(machine.tips)
    slipped = [slot for slot in slots[machine.seed % 5 :: 7] if rng.random() < 0.15]
    left_down = []
    if days_ago == 0 and machine.route == SOUTH and not machine.mounted:
        left_down = slots[machine.seed % 7 :: 9][: machine.seed % 3]
        machine.tips |= {slot: tip_in("Down", rng) for slot in left_down}
    seen = machine.tips | {slot: tip_in("Down", rng) for slot in slipped}
    scans = [_scan(machine, slot, tip, at + 3 * order, rng) for order, (slot, tip) in enumerate(seen.items())]
    fixed_at = at + rng.uniform(0.1, 1.8) * HOUR
    rescans = [
        _scan(machine, slot, machine.tips[slot], fixed_at, rng) for slot in slipped if slot not in left_down
    ]
    return [readings for readings in (scans, rescans) if readings]


def _scan(machine: Machine, slot: str, tip: float, at: float, rng: random.Random) -> Reading:
    return SpiralReading(
        seq=1,
        at=round(at, 2),
        machine=machine.name,
        slot=slot,
        label=placement_at(tip),
        tip_degrees=round(tip),
        confidence=round(rng.uniform(0.93, 1), 2),
    )


def _shift(line: Line, until: float, rng: random.Random) -> list[Reading]:
    count = int(SHIFT * line.per_second)
    weights = [line.mix[grade] * rng.uniform(0.8, 1.2) for grade in GRADES]
    times = sorted(round(until - SHIFT * rng.random(), 2) for _ in range(count))
    return [
        _fruit(line, at, label, rng)
        for at, label in zip(times, rng.choices(GRADES, weights, k=count), strict=True)
    ]


def _fruit(line: Line, at: float, label: Grade, rng: random.Random) -> Reading:
    (maturity, appearance), length = _ASPECTS[label], round(rng.triangular(80, 150))
    return MangoReading(
        seq=1, at=at, line=line.name, label=label, confidence=0.9, maturity=maturity, appearance=appearance,
        length_mm=length, width_mm=round(0.7 * length),
    )  # fmt: skip
