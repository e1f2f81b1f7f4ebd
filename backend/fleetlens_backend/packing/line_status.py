"""Mango lines: how fast they run, and what they have counted."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from sqlalchemy import Connection, Row, func, select

from fleetlens_backend.fleet.names import id_if_known
from fleetlens_backend.fleet.scope import EVERYTHING, Scope
from fleetlens_backend.fleet.silence import is_backend_alive, is_overdue, is_silent
from fleetlens_backend.fleet.times import day_bounds, zone_of
from fleetlens_backend.fleet.troubles import is_standing
from fleetlens_backend.packing.lot_records import Lot, read_lots
from fleetlens_backend.packing.lot_spans import LotSpans, any_maturity_keys
from fleetlens_backend.packing.tally import Counts as Counts
from fleetlens_backend.packing.tally import Tally
from fleetlens_backend.packing.totals import lot_totals, total_between, totals_by_minute
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import lots, tallies
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import troubles, units

NOT_KNOWN = "Not known"
BEHIND_SECONDS = 30.0  # a unit whose stored readings lag its heartbeat by more has a backlog to send


@dataclass(frozen=True)
class OpenLot:
    record: Lot
    tally: Tally
    any_maturity: bool

    @property
    def counts(self) -> Counts:
        return self.tally.counts


@dataclass(frozen=True)
class Line:
    id: int
    name: str
    site: str | None
    zone: tzinfo
    retired_at: float | None
    returned_at: float | None  # when it reported again, while retired
    per_minute: float | None  # over the last whole minute and the present one; None while it is `blind`
    today: Counts
    last_fruit_at: float | None
    lot: OpenLot | None
    unit: str | None
    blind: str | None  # why the line may be running without being counted
    warning: str | None  # an unusual mix of grades


def list_lines(
    database: Database,
    now: float,
    name: str | None = None,
    scope: Scope = EVERYTHING,
    ids: Collection[int] | None = None,
) -> list[Line]:
    """Those in service, of all or of some ids; or the one of that name even if it is retired."""
    last_minute = select(func.max(tallies.c.minute)).where(tallies.c.line_id == lines.c.id).scalar_subquery()
    query = select(lines, last_minute.label("last_minute")).order_by(lines.c.name)
    counting = select(units, is_silent(now).label("silent"), is_overdue(now).label("overdue")).where(
        units.c.line_id.is_not(None), units.c.retired_at.is_(None)
    )
    unusual = select(troubles.c.line_id, troubles.c.detail).where(is_standing("grades"))
    with database.read() as connection:
        in_service = scope.holds_line() & lines.c.retired_at.is_(None)
        if ids is not None:
            in_service &= lines.c.id.in_(ids)
        wanted = in_service if name is None else lines.c.id == id_if_known(connection, lines, name)
        rows = connection.execute(query.where(wanted)).all()
        counters = {row.line_id: row for row in connection.execute(counting.order_by(units.c.heard_at))}
        warnings = dict(connection.execute(unusual).all())
        listening_since = connection.scalar(select(server.c.connected_at).where(is_backend_alive(now)))
        zones = {site: zone_of(connection, site) for site in {row.site for row in rows}}
        # A day's counts depend on its lots only where some are graded differently.
        special, spans = any_maturity_keys(connection), {row.id: LotSpans(row.id) for row in rows}
        if special:
            spans = LotSpans.of_lines(connection, list(spans), since=now - 25 * 3600)
        open_lots = {lot.line_id: lot for lot in read_lots(connection, lots.c.closed_at.is_(None))}
        found = []
        for row in rows:
            zone, unit, minute = zones[row.site], counters.get(row.id), int(now // 60)
            lately = total_between(connection, spans[row.id], (minute - 1) * 60, (minute + 1) * 60).total
            today = day_bounds(datetime.fromtimestamp(now, zone).date(), zone)
            blind = _blindness(unit, listening_since, has_fruit=lately > 0)
            found.append(
                Line(
                    row.id,
                    row.name,
                    row.site,
                    zone,
                    row.retired_at,
                    row.returned_at,
                    None if blind else lately * 60 / (60 + now % 60),
                    total_between(connection, spans[row.id], *today).counts,
                    _last_fruit_at(row.last_minute, unit),
                    _open_lot(connection, open_lots.get(row.id), special),
                    unit.name if unit else None,
                    blind,
                    warnings.get(row.id),
                )
            )
        return found


def counts_by_minute(
    database: Database, line: Line, now: float, minutes: int
) -> list[tuple[float, Counts | None]]:
    """The start of each of the last minutes, and its counts, or None where nothing is known yet."""
    span = range(int(now // 60) - minutes + 1, int(now // 60) + 1)
    with database.read() as connection:
        spans = LotSpans.of_lines(connection, [line.id], since=span.start * 60)[line.id]
        counted = totals_by_minute(connection, spans, span)
    known_until = (line.last_fruit_at or 0) if line.blind else now
    return [
        (minute * 60.0, counted[minute].counts if minute * 60 <= known_until else None) for minute in span
    ]


def counts_by_day(database: Database, line: Line, now: float, days: int) -> list[tuple[date, Counts]]:
    """The days of the line's site on which it counted fruit, newest first."""
    today = datetime.fromtimestamp(now, line.zone).date()
    with database.read() as connection:
        spans = LotSpans.of_lines(connection, [line.id], since=now - (days + 1) * 86_400)[line.id]
        totals = [
            (day, total_between(connection, spans, *day_bounds(day, line.zone)))
            for day in (today - timedelta(days=back) for back in range(days))
        ]
    return [(day, tally.counts) for day, tally in totals if tally.total]


def _open_lot(connection: Connection, lot: Lot | None, special: set[str]) -> OpenLot | None:
    if lot is None:
        return None
    spans = LotSpans.of(lot.line_id, [lot], special)
    total = lot_totals(connection, spans).get(lot.name)
    return OpenLot(lot, total.tally if total else Tally(), lot.name in spans.any_maturity)


def _last_fruit_at(last_minute: int | None, unit: Row[Any] | None) -> float | None:
    """Tallies know the minute; the arrival of the unit's last reading narrows it down."""
    if last_minute is None:
        return None
    arrived = (unit.last_reading_at if unit else None) or 0.0
    return min(max(arrived, last_minute * 60.0), (last_minute + 1) * 60.0)


def _blindness(unit: Row[Any] | None, listening_since: float | None, *, has_fruit: bool) -> str | None:
    """No fruit means an idle line only where a unit has lately said that it is watching and has sent all."""
    if listening_since is None:
        return NOT_KNOWN
    if unit is None:
        return None if has_fruit else NOT_KNOWN
    if unit.silent or unit.link == "stopped":
        return "Unit offline"
    if unit.overdue or (unit.heard_at < listening_since and not has_fruit):
        return NOT_KNOWN
    if unit.camera_fault:
        return "Camera fault"
    return "Catching up" if unit.synced_until and unit.synced_until < unit.heard_at - BEHIND_SECONDS else None
