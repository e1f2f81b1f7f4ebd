"""Adding fruit to the tallies. `FruitCounts.add` runs for every fruit that ingest stores."""

import math
from bisect import bisect_right
from itertools import product
from operator import add
from typing import Any, get_args

from sqlalchemy import Connection, Row, tuple_

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.packing.tally import (
    FIRST_ASPECT,
    FIRST_BAND,
    LABELS,
    LENGTH_SUM,
    PAIRS,
    WIDTH_SUM,
    WIDTHS,
)
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.lines import (
    BAND_EDGES,
    COUNTS,
    NUMBERS,
    line_units,
    lot_tallies,
    lots,
    tallies,
)
from fleetlens_core.grades import aspects_of, graded
from fleetlens_core.messages.readings import MangoReading
from fleetlens_core.vocabulary import APPEARANCES, MATURITIES, MangoLabel

# Rows of `tallies` or of `lot_tallies` by their keys: each is its numbers, then the two ends of its range.
Tallies = dict[tuple[Any, ...], tuple[int, ...]]

_CLOCKLESS = 0  # in place of the index of the next border, which is never 0
_LINE_UNITS = Rows(line_units, "line_id unit_id first_minute")
# Fruit that has only a grade is quicker to write without the other columns.
MINUTE_ROWS, SPAN_ROWS = (
    {
        len(numbers): Rows(table, " ".join((*table.primary_key.columns.keys(), *numbers, ends)))
        for numbers in (COUNTS, NUMBERS)
    }
    for table, ends in ((tallies, "first_id last_id"), (lot_tallies, "first_minute last_minute"))
)


def _positions(*reading: Any) -> tuple[int, ...]:
    grade, aspects = LABELS.index(graded(*reading)), aspects_of(*reading)
    return (grade, FIRST_ASPECT + PAIRS.index(aspects)) if aspects else (grade,)


_OF_LABEL = {label: position for position, label in enumerate(LABELS)}
_OF_ASPECTS = {
    key: _positions(*key) for key in product(get_args(MangoLabel), (*MATURITIES, None), APPEARANCES)
}


class FruitCounts:
    """Fruit that is not yet in the tallies."""

    def __init__(self) -> None:
        self.rows: dict[tuple[LotSpans, int, int, int, str | None], list[int]] = {}
        self._width = len(COUNTS)

    def add(self, spans: LotSpans, at: float, fruit: MangoReading | Row[Any], unit_id: int = 0) -> None:
        border = _CLOCKLESS if fruit.time_unsure else bisect_right(spans.borders, at)
        key = (spans, unit_id, int(at) // 60, border, fruit.lot)
        if (numbers := self.rows.get(key)) is None:
            numbers = self.rows[key] = [0] * len(NUMBERS)
        if fruit.appearance is None:
            numbers[_OF_LABEL[fruit.label]] += 1
        else:
            self._width = len(numbers)
            for position in _OF_ASPECTS[fruit.label, fruit.maturity, fruit.appearance]:
                numbers[position] += 1
        if length := fruit.length_mm:
            self._width = len(numbers)
            numbers[FIRST_BAND + bisect_right(BAND_EDGES, length)] += 1
            numbers[LENGTH_SUM] += int(length * 10 + 0.5)
            if width := fruit.width_mm:
                numbers[WIDTH_SUM] += int(width * 10 + 0.5)
                numbers[WIDTHS] += 1

    def as_rows(self, first_id: int, last_id: int, width: int = len(NUMBERS)) -> tuple[Tallies, Tallies]:
        """What they add to `tallies` and to `lot_tallies`, in the first `width` of the numbers."""
        minutes: Tallies = {}
        totals: Tallies = {}
        for (spans, _, minute, border, sent_lot), numbers in self.rows.items():
            since, first, last, start = 0.0, 0.0, 60.0, minute * 60.0
            if border:
                since, until = spans.borders[border - 1], spans.borders[border]
                if since > start or until < start + 60:
                    first, last = max(since - start, first), min(until - start, last)
            line_id, counts = spans.line_id, numbers[:width]
            clockless = 0 if border else 1  # SQLite's driver is slow to bind a bool
            join(
                minutes,
                (line_id, minute, first, last, sent_lot or "", clockless),
                (*counts, first_id, last_id),
            )
            join(totals, (line_id, since, sent_lot or "", clockless), (*counts, minute, minute))
        return minutes, totals

    def save(self, connection: Connection, first_id: int, last_id: int) -> None:
        """Add them, given ids between which all their readings lie."""
        newcomers: dict[tuple[int, int], int] = {}
        changed, width = set(), self._width
        for spans, unit_id, minute, border, sent_lot in self.rows:
            if minute < spans.noted_units.get(unit_id, math.inf):
                spans.noted_units[unit_id] = newcomers[spans.line_id, unit_id] = minute
            if border + 1 < len(spans.borders):  # most fruit is past the last border, in no closed lot
                lot = spans.lot_at(spans.borders[border - 1], sent_lot, border == _CLOCKLESS)
                if spans.is_closed(lot):
                    changed.add((spans.line_id, lot))
        minutes, totals = self.as_rows(first_id, last_id, width)
        MINUTE_ROWS[width].add(connection, flattened(minutes), first_id="min", last_id="max")
        SPAN_ROWS[width].add(connection, flattened(totals), first_minute="min", last_minute="max")
        _LINE_UNITS.add(connection, [(*key, minute) for key, minute in newcomers.items()], first_minute="min")
        if changed:
            named = tuple_(lots.c.line_id, lots.c.name).in_(changed)
            connection.execute(lots.update().where(named, lots.c.announced).values(announced=False))


def join(rows: Tallies, key: tuple[Any, ...], row: tuple[int, ...]) -> None:
    if (found := rows.setdefault(key, row)) is not row:
        rows[key] = (*map(add, found[:-2], row), min(found[-2], row[-2]), max(found[-1], row[-1]))


def flattened(rows: Tallies) -> list[tuple[Any, ...]]:
    return list(map(add, rows, rows.values()))
