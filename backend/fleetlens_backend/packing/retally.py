"""Sharing a line's fruit out again after a lot's times change, without holding up ingest."""

from itertools import pairwise
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.packing.tallies import (
    MINUTE_ROWS,
    SPAN_ROWS,
    FruitCounts,
    Tallies,
    flattened,
    join,
)
from fleetlens_backend.packing.totals import sums_between
from fleetlens_backend.store.reading_ids import last_reading_id
from fleetlens_backend.store.tables.lines import COUNTS, NUMBERS, lot_tallies, tallies
from fleetlens_backend.store.tables.readings import COUNTS_AT, readings
from fleetlens_core.errors import FleetlensError

_FRUIT = select(
    COUNTS_AT.label("at"),
    *readings.c["lot", "label", "time_unsure", "maturity", "appearance", "length_mm", "width_mm"],
).where(~readings.c.time_unsure)


class Retally:
    """The tallies as they must become. The long work is done on creation, in a transaction that only reads.

    It covers the time from `start` to `end`, which are borders both before the change and after it.
    """

    def __init__(self, connection: Connection, old: LotSpans, new: LotSpans) -> None:
        self._spans, self._last_id = new, last_reading_id(connection)
        self._minutes: Tallies = {}
        self._totals: Tallies = {}
        changed = old.changed_borders(new)
        self._split = {int(border // 60) for border in changed}
        self.start = self.end = 0.0
        if not changed:
            return
        kept = set(old.borders) & set(new.borders)
        self.start = max(border for border in kept if border <= min(self._split) * 60)
        self.end = min(border for border in kept if border >= max(self._split) * 60 + 60)
        for minute in self._split:
            self._load_minute(connection, minute, changed)
        # The split minutes are in; the rest is whole rows, which the database adds up.
        edges = {
            *new.between(self.start, self.end),
            *(60.0 * (m + after) for m in self._split for after in (0, 1)),
        }
        for since, until in pairwise(sorted(edges)):
            if since // 60 not in self._split:
                for sent_lot, clockless, *row in sums_between(connection, new.line_id, since, until):
                    if not clockless:
                        join(self._totals, self._span_key(since, sent_lot), tuple(map(int, row)))

    def catch_up(self, connection: Connection) -> int:
        """Take in the fruit stored since the last look, and return how many that was."""
        first_id, self._last_id = self._last_id + 1, last_reading_id(connection)
        if not self._split:
            return 0
        return self._count(
            connection, first_id, self._last_id, (self.start <= COUNTS_AT) & (self.end > COUNTS_AT)
        )

    def save(self, connection: Connection) -> bool:
        """Writes nothing and returns False if some of the newest fruit was pruned before it was seen."""
        self.catch_up(connection)
        column = lot_tallies.c
        stale = self._of_line(column) & (column.since >= self.start) & (column.since < self.end)
        counted = sum(map(sum, connection.execute(select(*column[COUNTS]).where(stale))))
        if counted != sum(sum(row[: len(COUNTS)]) for row in self._totals.values()):
            return False
        connection.execute(lot_tallies.delete().where(stale))
        connection.execute(
            tallies.delete().where(self._of_line(tallies.c), tallies.c.minute.in_(self._split))
        )
        SPAN_ROWS[len(NUMBERS)].insert(connection, flattened(self._totals))
        MINUTE_ROWS[len(NUMBERS)].insert(connection, flattened(self._minutes))
        return True

    def _load_minute(self, connection: Connection, minute: int, borders: set[float]) -> None:
        """Its rows stay as they are unless a border cuts through one, when only the readings can tell."""
        rows = connection.execute(
            select(tallies).where(self._of_line(tallies.c), tallies.c.minute == minute)
        ).all()
        start = minute * 60.0
        if not any(row.from_second < border - start < row.to_second for row in rows for border in borders):
            for row in rows:
                self._add(tuple(row[: -len(NUMBERS) - 2]), tuple(row[-len(NUMBERS) - 2 :]))
            return
        first_id, last_id = min(row.first_id for row in rows), max(row.last_id for row in rows)
        found = self._count(connection, first_id, last_id, (start <= COUNTS_AT) & (start + 60 > COUNTS_AT))
        if found != sum(getattr(row, column) for row in rows for column in COUNTS):
            raise FleetlensError(
                "that minute's readings have been pruned, so it cannot be split: drop the seconds"
            )

    def _count(self, connection: Connection, first_id: int, last_id: int, when: ColumnElement[bool]) -> int:
        fruit = FruitCounts()
        query = _FRUIT.where(
            readings.c.id.between(first_id, last_id), readings.c.line_id == self._spans.line_id
        )
        found = connection.execute(query.where(when)).all()
        for reading in found:
            fruit.add(self._spans, reading.at, reading)
        for key, row in fruit.as_rows(first_id, last_id)[0].items():
            self._add(key, row)
        return len(found)

    def _add(self, key: tuple[Any, ...], row: tuple[int, ...]) -> None:
        _, minute, from_second, _, sent_lot, _ = key
        if minute in self._split:
            join(self._minutes, key, row)
        join(self._totals, self._span_key(minute * 60 + from_second, sent_lot), (*row[:-2], minute, minute))

    def _span_key(self, at: float, sent_lot: str) -> tuple[Any, ...]:
        return self._spans.line_id, self._spans.border_before(at), sent_lot, False

    def _of_line(self, column: Any) -> ColumnElement[bool]:
        """Fruit with no clock is left out, since no time can move it."""
        condition: ColumnElement[bool] = (column.line_id == self._spans.line_id) & ~column.time_unsure
        return condition
