"""Whatever is done to lots, and whenever fruit arrives, the tallies say what the readings do."""

import csv
import math
import random
import re
from collections import Counter

import pytest

from fleetlens_backend.packing import changes, lots
from fleetlens_backend.packing.cultivars import set_cultivar
from fleetlens_backend.packing.line_status import counts_by_day, list_lines
from fleetlens_backend.packing.pack_outs import pack_outs
from fleetlens_backend.records.readings_csv import readings_csv
from fleetlens_core.errors import FleetlensError
from support.intake import T0, Sender, mango

SECONDS = [0, 10, 30.5, 59.75, 59.9999999, 60, 90, 120, 150.25, 180, 200, 400]
NAMES = ["L1", "L2", "L3", "L4"]
KINDS = [  # what is sent, the usual grade, and the grade at any maturity
    ({"label": "A"}, "A", "A"),
    ({"label": "D"}, "D", "D"),
    ({"label": "D", "maturity": "immature", "appearance": "first"}, "D", "A"),
    ({"label": "E", "maturity": "partial", "appearance": "second"}, "E", "B"),
    ({"label": "C", "maturity": "immature", "appearance": "third"}, "C", "C"),
    ({"label": "Unsure", "maturity": "mature", "appearance": "first"}, "Unsure", "Unsure"),
]


class Packhouse:
    """Does things at random, and keeps its own account of the fruit."""

    def __init__(self, database, seed):
        self.database, self.random = database, random.Random(seed)
        self.send = Sender(database, clock=lambda: self.arrival)
        self.fruit, self.renamed, self.any_maturity = [], {}, False

    def deliver(self):
        """Some of it late, some from the future, some with no clock and some for another line."""
        choice, readings = self.random.choice, []
        self.arrival = T0 + choice([*SECONDS, 999, 999, 999, 999])
        for _ in range(6):
            (fields, *grades), at = choice(KINDS), T0 + choice([*SECONDS, 10**8])
            sent, clockless = choice([None, None, "L1", "L2", "own"]), self.random.random() < 0.15
            length = choice([None, 79.9, 80, 125.5])
            self.fruit.append((min(at, self.arrival), sent, clockless, grades, length))
            more = {"at": at, "lot": sent, "time_unsure": clockless, "length_mm": length}
            readings += [
                mango(2 * len(self.fruit), **fields, **more),
                mango(2 * len(self.fruit) + 1, at=at, line="Other"),
            ]
        self.send(*readings)

    def act(self):
        choice, database = self.random.choice, self.database
        name, at, other = choice(NAMES), T0 + choice(SECONDS), T0 + choice(SECONDS)
        match choice(
            [
                "open",
                "open",
                "past",
                "close",
                "at",
                "until",
                "reopen",
                "rename",
                "delete",
                "cultivar",
                "table",
            ]
        ):
            case "open" | "past" as how:
                until = other if how == "past" else None
                lots.open_lot(database, "Line 1", name, cultivar=choice(["Keitt", None]), at=at, until=until)
                self.renamed.pop(name, None)
            case "close":
                lots.close_lot(database, "Line 1", at)
            case "at" | "until" as end:
                lots.edit_lot(database, "Line 1", name, by="office", **{end: at})
            case "reopen":
                lots.edit_lot(database, "Line 1", name, by="office", reopen=True)
            case "rename":
                lot = lots.edit_lot(database, "Line 1", name, by="office", rename=choice(NAMES)).lot
                self.renamed[name] = lot.id
                self.renamed.pop(lot.name, None)
            case "delete":
                lots.delete_lot(database, "Line 1", name, by="office")
            case "cultivar":
                lots.edit_lot(database, "Line 1", name, by="office", cultivar=choice(["KEITT", ""]))
            case "table":
                self.any_maturity = not self.any_maturity
                set_cultivar(database, "keitt", any_maturity=self.any_maturity, by="office")

    def expected(self):
        """For each fruit: its lot, its grade and its length."""
        opened = lots.list_lots(self.database, "Line 1")
        for at, sent, clockless, grades, length in self.fruit:
            within = [lot for lot in opened if lot.opened_at <= at < (lot.closed_at or math.inf)]
            named = [lot for lot in opened if lot.name == sent or lot.id == self.renamed.get(sent)]
            assert len(within) <= 1
            if not clockless and within:
                lot = within[0]
            elif named and (clockless or at < (named[0].closed_at or math.inf)):
                lot = named[0]
            else:
                yield "unassigned" if named else sent or "unassigned", grades[0], length
                continue
            yield lot.name, grades[bool(self.any_maturity and lot.cultivar)], length


@pytest.mark.parametrize("seed", range(6))
def test_lots_tally_exactly_and_nothing_is_called_pruned_that_was_not(database, seed, monkeypatch):
    house, write = Packhouse(database, seed), database.write

    def write_as_fruit_arrives(**options):
        if "dry_run" in options and house.random.random() < 0.5:  # between a change's plan and its commit
            house.deliver()
        return write(**options)

    monkeypatch.setattr(database, "write", write_as_fruit_arrives)
    monkeypatch.setattr(changes, "TRIES", 1)
    for step in range(45):
        if step % 4 == 0:
            house.deliver()
        try:
            house.act()
        except FleetlensError as refusal:  # such as an overlap, which must then change nothing
            assert not re.search("pruned|try again", str(refusal))
        expected, reports = list(house.expected()), pack_outs(database, "Line 1")
        counted = {(each.lot.name, grade): count for each in reports for grade, count in each.counts.items()}
        assert +Counter(counted) == Counter(fruit[:2] for fruit in expected)

    sized = {(each.lot.name, band.from_mm): band.count for each in reports for band in each.tally.bands}
    band_of = {79.9: None, 80: 80, 125.5: 120}
    assert +Counter(sized) == Counter((lot, band_of[length]) for lot, _, length in expected if length)
    exported = [
        row for row in csv.DictReader("".join(readings_csv(database)).splitlines()) if row["line"] == "Line 1"
    ]
    assert [(row["lot"] or "unassigned", row["grade"]) for row in exported] == [
        fruit[:2] for fruit in expected
    ]
    [line] = list_lines(database, T0 + 999, "Line 1")
    days = (Counter(counts) for _, counts in counts_by_day(database, line, T0 + 999, 2))
    assert sum(days, Counter()) == Counter(grade for _, grade, _ in expected)
