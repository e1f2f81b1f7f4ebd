"""The readings a page at a time. Only their ids are indexed, so a search goes by blocks of ids."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.records.readings_csv import ReadingRow, readings_query
from fleetlens_backend.records.selection import Selection
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_backend.store.reading_ids import first_reading_id
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.readings import COUNTS_AT, readings, runs
from fleetlens_backend.store.tables.units import units
from fleetlens_core.grades import graded

BLOCK = 32_768
LONGEST_SEARCH_SECONDS = 5.0  # for a page's first reading
SEARCH_SECONDS = 0.06  # for the rest of it
SURVEY_SECONDS = 60.0


class ReadingPages:
    """Remembers the times that each full block covers, so that a search by time can skip it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._times: dict[int, tuple[float, float]] = {}
        self._newest: Sequence[Any] | None = None

    def keep_surveyed(self) -> None:
        """For a thread of its own, so that no request waits while a large store's blocks are first read."""
        while True:
            with suppress(DatabaseUnavailable):
                self.survey()
            time.sleep(SURVEY_SECONDS)

    def survey(self) -> None:
        with self._database.read() as connection:
            blocks = range((first_reading_id(connection) - 1) // BLOCK, self._last_id(connection) // BLOCK)
        for block in reversed(blocks):
            if block not in self._times:
                with self._database.read() as connection:
                    self._times_of(connection, block)

    def after(
        self, cursor: int, limit: int, selection: Selection, *conditions: ColumnElement[bool]
    ) -> tuple[list[ReadingRow], int | None]:
        """Some readings in order of arrival, and the cursor from which to go on, if there can be more."""
        query = readings_query(selection).add_columns(readings.c.id).where(*conditions).limit(limit + 1)
        rows: list[Any] = []
        ends = time.monotonic() + LONGEST_SEARCH_SECONDS
        with self._database.read() as connection:
            last = self._last_id(connection)
            cursor = max(cursor, first_reading_id(connection) - 1)
            while cursor < last and len(rows) <= limit:
                block = cursor // BLOCK
                end = (block + 1) * BLOCK
                if end > last or self._may_hold(connection, block, selection):
                    rows += connection.execute(query, {"first": cursor + 1, "last": end}).all()
                cursor = end
                if rows:
                    ends = min(ends, time.monotonic() + SEARCH_SECONDS)
                if time.monotonic() >= ends:
                    break
            following = rows[limit - 1].id if len(rows) > limit else cursor if cursor < last else None
            return _named(connection, rows[:limit]), following

    def _last_id(self, connection: Connection) -> int:
        """Ids start over once every reading is pruned, or after a restore, which voids what is known."""
        marks = select(*readings.c["id", "run_id", "seq"])
        if (known := self._newest) and connection.execute(marks.filter_by(id=known[0])).first() != known:
            self._times.clear()
        newest = self._newest = connection.execute(marks.order_by(readings.c.id.desc()).limit(1)).first()
        return int(newest.id) if newest else 0

    def _may_hold(self, connection: Connection, block: int, selection: Selection) -> bool:
        if selection.since is None and selection.until is None:
            return True
        first, last = self._times_of(connection, block)
        until = math.inf if selection.until is None else selection.until
        return first < until and last >= (selection.since or 0)

    def _times_of(self, connection: Connection, block: int) -> tuple[float, float]:
        if (times := self._times.get(block)) is None:
            ends = select(func.coalesce(func.min(COUNTS_AT), 0), func.coalesce(func.max(COUNTS_AT), 0))
            found = connection.execute(
                ends.where(readings.c.id.between(block * BLOCK + 1, (block + 1) * BLOCK))
            ).one()
            times = self._times[block] = (found[0], found[1])
        return times


def _named(connection: Connection, rows: Sequence[Any]) -> list[ReadingRow]:
    """Rows of `readings_query`, with names in the place of ids."""
    if not rows:
        return []
    run_ids, _, _, _, coil_ids, _, line_ids, *_ = zip(*rows, strict=True)
    run_names = _by_id(connection, select(runs.c.id, units.c.name, runs.c.name).join(units), run_ids)
    places = _by_id(
        connection, select(coils.c.id, machines.c.name, *coils.c["slot", "side"]).join(machines), coil_ids
    )
    line_names = _by_id(connection, select(*lines.c["id", "name"]), line_ids)
    spans = LotSpans.of_lines(connection, list(line_names))
    named = []
    for run, seq, at, arrived_at, coil, side, line, lot, label, *rest, _ in rows:
        unsure, maturity, appearance = rest[3:6]
        place, grade = ("spiral", *places.get(coil, (None, None, side)), None, None), None
        if line is not None:
            lot = spans[line].lot_at(arrived_at or at, lot, unsure)
            place = ("mango", None, None, None, *line_names[line], lot or None)
            grade = graded(label, maturity, appearance, any_maturity=lot in spans[line].any_maturity)
        fields: tuple[Any, ...] = (*run_names[run], seq, at, *place, label, *rest[:4], grade, *rest[4:])
        named.append(ReadingRow(*fields))
    return named


def _by_id(connection: Connection, query: Any, ids: Sequence[int | None]) -> dict[int, tuple[Any, ...]]:
    wanted = query.where(query.selected_columns[0].in_(set(ids) - {None}))
    return {row[0]: row[1:] for row in connection.execute(wanted)}
