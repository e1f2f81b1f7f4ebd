"""Mango lines: how fast they run, and what they have counted."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from fleetlens_backend.fleet.scope import EVERYTHING, Scope
from fleetlens_backend.fleet.times import day_bounds, zone_of
from fleetlens_backend.fleet.troubles import (
    is_standing,
)
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import COUNTS, lot_tallies, lots, tallies
from fleetlens_backend.store.tables.units import troubles, units

Counts = dict[str, int]  # by label: A to E, then Unsure

_SUMS = [func.sum(tallies.c[column]) for column in COUNTS]
_IN_SPAN = (
    tallies.c.line_id == bindparam("line"),
    tallies.c.minute >= bindparam("start"),
    tallies.c.minute < bindparam("end"),
)
_TOTAL = select(*_SUMS).where(*_IN_SPAN)
_BY_MINUTE = select(tallies.c.minute, *_SUMS).where(*_IN_SPAN).group_by(tallies.c.minute)


@dataclass(frozen=True)
class OpenLot:
    name: str
    grower: str | None
    block: str | None
    cultivar: str | None
    opened_at: float
    counts: Counts


@dataclass(frozen=True)
class Line:
    id: int
    name: str
    site: str | None
    zone: tzinfo
    per_minute: float  # over the last whole minute and the present one
    today: Counts
    last_fruit_at: float | None
    lot: OpenLot | None
    unit: str | None
    blind: str | None  # why the line may be running without being counted
    warning: str | None  # an unusual mix of grades


def list_lines(
    database: Database, now: float, name: str | None = None, scope: Scope = EVERYTHING
) -> list[Line]:
    last_minute = select(func.max(tallies.c.minute)).where(tallies.c.line_id == lines.c.id).scalar_subquery()
    query = select(lines, last_minute.label("last_minute")).where(scope.holds_line()).order_by(lines.c.name)
    counting = select(units).where(units.c.line_id.is_not(None), units.c.retired_at.is_(None))
    unusual = select(troubles.c.line_id, troubles.c.detail).where(is_standing("grades"))
    with database.read() as connection:
        rows = connection.execute(query if name is None else query.where(lines.c.name == name)).all()
        counters = {row.line_id: row for row in connection.execute(counting.order_by(units.c.heard_at))}
        warnings = dict(connection.execute(unusual).all())
        open_lots = _open_lots(connection)
        zones = {site: zone_of(connection, site) for site in {row.site for row in rows}}
        found = []
        for row in rows:
            zone, unit, minute = zones[row.site], counters.get(row.id), int(now // 60)
            lately = _total(connection, row.id, (minute - 1) * 60, (minute + 1) * 60)
            found.append(
                Line(
                    row.id,
                    row.name,
                    row.site,
                    zone,
                    sum(lately.values()) * 60 / (60 + now % 60),
                    _total(connection, row.id, *day_bounds(datetime.fromtimestamp(now, zone).date(), zone)),
                    _last_fruit_at(row.last_minute, unit),
                    open_lots.get(row.id),
                    unit.name if unit else None,
                    _blindness(unit, now),
                    warnings.get(row.id),
                )
            )
        return found


def counts_by_minute(database: Database, line: Line, now: float, minutes: int) -> list[tuple[float, Counts]]:
    """The start of each of the last minutes, and its counts. The last is still filling."""
    span = range(int(now // 60) - minutes + 1, int(now // 60) + 1)
    with database.read() as connection:
        rows = connection.execute(_BY_MINUTE, {"line": line.id, "start": span.start, "end": span.stop})
        counted = {row.minute: row[1:] for row in rows}
    return [(minute * 60.0, _counts(counted.get(minute, [0] * len(COUNTS)))) for minute in span]


def counts_by_day(database: Database, line: Line, now: float, days: int) -> list[tuple[date, Counts]]:
    """The days of the line's site on which it counted fruit, newest first."""
    today = datetime.fromtimestamp(now, line.zone).date()
    with database.read() as connection:
        totals = [
            (day, _total(connection, line.id, *day_bounds(day, line.zone)))
            for day in (today - timedelta(days=back) for back in range(days))
        ]
    return [(day, counts) for day, counts in totals if any(counts.values())]


def _total(connection: Connection, line_id: int, start: float, end: float) -> Counts:
    span = {"line": line_id, "start": int(start // 60), "end": int(end // 60)}
    return _counts(connection.execute(_TOTAL, span).one())


def _counts(sums: Any) -> Counts:
    return {column.capitalize(): int(count or 0) for column, count in zip(COUNTS, sums, strict=True)}


def _open_lots(connection: Connection) -> dict[int, OpenLot]:
    its_tally = (lot_tallies.c.line_id == lots.c.line_id) & (lot_tallies.c.lot == lots.c.name)
    query = (
        select(*(lot_tallies.c[column] for column in COUNTS), lots)
        .select_from(lots.outerjoin(lot_tallies, its_tally))
        .where(lots.c.closed_at.is_(None))
    )
    return {
        row.line_id: OpenLot(
            row.name, row.grower, row.block, row.cultivar, row.opened_at, _counts(row[: len(COUNTS)])
        )
        for row in connection.execute(query)
    }


def _last_fruit_at(last_minute: int | None, unit: Row[Any] | None) -> float | None:
    """Tallies know the minute; the arrival of the unit's last reading narrows it down."""
    if last_minute is None:
        return None
    arrived = (unit.last_reading_at if unit else None) or 0.0
    return min(max(arrived, last_minute * 60.0), (last_minute + 1) * 60.0)


def _blindness(unit: Row[Any] | None, now: float) -> str | None:
    if unit is None:
        return None
    if unit.link != "up" or (unit.silent_at or now) < now:
        return "Unit offline"
    return "Camera fault" if unit.camera_fault else None
