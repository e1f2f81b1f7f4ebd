"""Putting right the lots and fruit that were timed while the server's clock ran ahead."""

import math
import time
from dataclasses import replace

from sqlalchemy import Connection, func, select

from fleetlens_backend.packing.changes import change_lots
from fleetlens_backend.packing.lot_records import Lot
from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.packing.tallies import MINUTE_ROWS, SPAN_ROWS
from fleetlens_backend.store.bulk import NULL, Rows
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import COUNTS, NUMBERS, lot_tallies, lots, tallies
from fleetlens_backend.store.tables.readings import COUNTS_AT, readings

SLACK_SECONDS = 10.0
LONGEST_STEP = (
    26 * 3600.0
)  # as far apart as time zones lie; beyond that it is likelier this clock that is wrong
BY = "the server, whose clock was set back"

_RETIMED = Rows(readings, "id arrived_at lot time_unsure")


def pull_back(database: Database) -> None:
    """Bring the future's lots to the present, where they can take new fruit and be closed.

    The fruit from the future first becomes fruit with no clock that names its lot, so each lot keeps its own.
    """
    with database.read() as connection:
        last_border = func.max(func.coalesce(lots.c.closed_at, lots.c.opened_at))
        borders = dict(connection.execute(select(lots.c.line_id, last_border).group_by(lots.c.line_id)).all())
        last_minute = select(func.max(tallies.c.minute)).filter_by(line_id=lines.c.id).scalar_subquery()
        minutes = connection.execute(select(lines.c.id, last_minute)).all()
    now = time.time()
    soon = now + SLACK_SECONDS
    latest = {line_id: max(borders.get(line_id, 0), 60.0 * (minute or 0)) for line_id, minute in minutes}
    if not soon < (farthest := max(latest.values(), default=0)) < now + LONGEST_STEP:
        return
    for line_id in (line_id for line_id, at in latest.items() if at > soon):
        with database.read() as connection:
            ahead = select(tallies.c.minute).where(
                tallies.c.line_id == line_id, tallies.c.minute > int(soon // 60)
            )
            future = connection.scalars(ahead.distinct()).all()
        for minute in future:
            _pin_to_lots(database, line_id, minute, math.ceil((farthest - now) / 60) + 1)
        if borders.get(line_id, 0) > soon:
            change_lots(database, line_id, _brought_to_now, BY)


def _pin_to_lots(database: Database, line_id: int, minute: int, step: int) -> None:
    """Move one minute's fruit back by `step` minutes, and out of the reach of lots' times."""
    of_minute = (tallies.c.line_id == line_id) & (tallies.c.minute == minute)
    with database.read() as connection:
        ids = select(func.min(tallies.c.first_id), func.max(tallies.c.last_id)).where(of_minute)
        query = select(readings.c.id, COUNTS_AT, readings.c.lot, readings.c.time_unsure).filter_by(
            line_id=line_id
        )
        within = (
            readings.c.id.between(*connection.execute(ids).one()),
            minute * 60.0 <= COUNTS_AT,
            minute * 60.0 + 60 > COUNTS_AT,
        )
        fruit = connection.execute(query.where(*within)).all()
    with database.write() as connection:
        spans, earlier = LotSpans.load(connection, line_id), minute - step
        for row in connection.execute(tallies.delete().where(of_minute).returning(tallies)).all():
            start, numbers = minute * 60 + row.from_second, [getattr(row, name) for name in NUMBERS]
            lot = spans.lot_at(start, row.sent_lot, row.time_unsure)
            since = 0.0 if row.time_unsure else spans.border_before(start)
            pinned = (line_id, earlier, 0.0, 60.0, lot, True, *numbers, row.first_id, row.last_id)
            MINUTE_ROWS[len(NUMBERS)].add(connection, [pinned], first_id="min", last_id="max")
            for key, sign in (((since, row.sent_lot, row.time_unsure), -1), ((0.0, lot, True), 1)):
                moved = (line_id, *key, *(sign * number for number in numbers), earlier, earlier)
                SPAN_ROWS[len(NUMBERS)].add(connection, [moved], first_minute="min", last_minute="max")
        _tidy(connection, line_id)
        retimed = [
            (id_, when - 60 * step, spans.lot_at(when, *sent) or NULL, True) for id_, when, *sent in fruit
        ]
        _RETIMED.update(connection, retimed)


def _tidy(connection: Connection, line_id: int) -> None:
    column = lot_tallies.c
    connection.execute(
        lot_tallies.delete().where(column.line_id == line_id, *(column[name] == 0 for name in COUNTS))
    )
    ahead = (column.line_id == line_id) & (column.last_minute > int(time.time() // 60) + 1)
    connection.execute(lot_tallies.update().where(ahead).values(last_minute=int(time.time() // 60)))


def _brought_to_now(its_lots: list[Lot]) -> tuple[Lot, list[Lot]]:
    """The future's openings and closes keep their order, a millisecond apart."""
    now = time.time()
    future = {at for lot in its_lots for at in (lot.opened_at, lot.closed_at) if at and at > now}
    moved = {at: now - order / 1000 for order, at in enumerate(sorted(future, reverse=True))}
    revised = [
        replace(
            lot,
            opened_at=moved.get(lot.opened_at, lot.opened_at),
            closed_at=moved.get(lot.closed_at or 0, lot.closed_at),
        )
        for lot in its_lots
    ]
    return revised[0], revised
