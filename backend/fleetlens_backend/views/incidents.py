"""Lists of incidents, and how well they get fixed."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, and_, case, func, or_, select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.times import day_bounds
from fleetlens_backend.views.scope import EVERYTHING, Scope
from fleetlens_broker.vocabulary import coil_name

OVERDUE_SECONDS = 86_400
RECORD_DAYS = 30
MEDIAN_OF = 5000  # the latest resolved, so that a large fleet's month need not be sorted

Which = Literal["open", "overdue", "resolved"]

IS_UNRESOLVED = incidents.c.state.in_(("open", "acknowledged"))
# Looked up for each incident. Given a join, PostgreSQL would read every coil of the fleet.
ITS_MACHINE_ID = (
    select(coils.c.machine_id).where(coils.c.id == incidents.c.coil_id).correlate(incidents).scalar_subquery()
)


@dataclass(frozen=True)
class Incident:
    id: int
    state: str
    machine: str
    site: str | None
    route: str | None
    slot: str
    side: str
    product: str | None
    label: str  # as last seen while unresolved, so that the turn advice is current
    tip_degrees: float | None
    opened_at: float
    acknowledged_by: str | None
    resolved_at: float | None
    resolved_by: str | None
    resolution: str | None
    overdue: bool

    @property
    def coil(self) -> str:
        return coil_name(self.slot, self.side)


@dataclass(frozen=True)
class Offender:
    machine: str
    site: str | None
    coil: str
    product: str | None
    incidents: int
    last_at: float


@dataclass(frozen=True)
class FixRecord:
    """The incidents of the last RECORD_DAYS."""

    fixed: int  # shown fixed by a reading
    closed: int  # by a person or a rule
    median_to_fix: float | None
    median_to_acknowledge: float | None
    offenders: list[Offender]


@dataclass(frozen=True)
class Day:
    day: date
    opened: int
    unresolved: int  # of those


def is_overdue(now: float) -> ColumnElement[bool]:
    """Escalated and still not acknowledged, or not fixed a day after the server learnt of it."""
    ignored = and_(incidents.c.state == "open", incidents.c.escalated_at.is_not(None))
    return or_(ignored, incidents.c.raised_at < now - OVERDUE_SECONDS)


def count_incidents(database: Database, now: float, which: Which, scope: Scope = EVERYTHING) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.count()).where(_is(which, now), _within(scope))) or 0


def list_incidents(
    database: Database,
    now: float,
    which: Which,
    scope: Scope = EVERYTHING,
    limit: int | None = None,
    offset: int = 0,
) -> list[Incident]:
    """The longest waiting first, so that new ones move nothing on screen; resolved ones newest first."""
    order = (incidents.c.resolved_at.desc() if which == "resolved" else incidents.c.raised_at, incidents.c.id)
    page = select(incidents.c.id).where(_is(which, now), _within(scope)).order_by(*order)
    chosen = incidents.c.id.in_(page.limit(limit).offset(offset).correlate(None))
    with database.read() as connection:
        return read_incidents(connection, incident_query(now).where(chosen).order_by(*order))


def find_incident(database: Database, now: float, incident_id: int) -> Incident | None:
    if not 0 < incident_id < 2**31:
        return None
    with database.read() as connection:
        found = read_incidents(connection, incident_query(now).where(incidents.c.id == incident_id))
    return found[0] if found else None


def fix_record(
    database: Database, now: float, scope: Scope = EVERYTHING, limit: int | None = 20
) -> FixRecord:
    ended, is_fixed = and_(_is("resolved", now), _within(scope)), incidents.c.resolution == "fixed"
    to_fix = case((is_fixed, incidents.c.resolved_at - incidents.c.opened_at))
    spans = select(to_fix, incidents.c.acknowledged_at - incidents.c.raised_at).where(ended)
    times = func.count().label("times")
    repeats = (
        select(incidents.c.coil_id, times)
        .where(func.coalesce(incidents.c.resolved_at, now) >= now - RECORD_DAYS * 86_400, _within(scope))
        .group_by(incidents.c.coil_id)
        .having(func.count() > 1)
        .order_by(times.desc(), incidents.c.coil_id)
        .limit(limit)
        .subquery()
    )
    last_at = (
        select(func.max(incidents.c.opened_at)).where(incidents.c.coil_id == coils.c.id).scalar_subquery()
    )
    offenders = select(
        *machines.c["name", "site"], *coils.c["slot", "side", "product"], repeats.c.times, last_at
    )
    offenders = offenders.select_from(repeats.join(coils, coils.c.id == repeats.c.coil_id).join(machines))
    with database.read() as connection:
        total, fixed = connection.execute(
            select(func.count(), func.count().filter(is_fixed)).where(ended)
        ).one()
        latest = connection.execute(spans.order_by(incidents.c.resolved_at.desc()).limit(MEDIAN_OF)).all()
        worst = [
            Offender(name, site, coil_name(slot, side), *rest)
            for name, site, slot, side, *rest in connection.execute(offenders)
        ]
    worst.sort(key=lambda offender: (-offender.incidents, -offender.last_at))
    medians = (_median(row[column] for row in latest) for column in (0, 1))
    return FixRecord(fixed, total - fixed, next(medians), next(medians), worst)


def incidents_by_day(database: Database, now: float, zone: tzinfo, scope: Scope = EVERYTHING) -> list[Day]:
    """The last seven days, oldest first."""
    today = datetime.fromtimestamp(now, zone).date()
    days = [today - timedelta(days=back) for back in range(7)]
    starts = [day_bounds(day, zone)[0] for day in days]
    back = case(*((incidents.c.opened_at >= start, back) for back, start in enumerate(starts))).label("back")
    # One that opened lately ended later still, or has not ended: both of those have an index.
    lately = or_(incidents.c.resolved_at >= starts[-1], IS_UNRESOLVED)
    query = select(back, func.count(), func.count(incidents.c.resolved_at)).where(lately, _within(scope))
    with database.read() as connection:
        counts = {
            back: (all_, all_ - ended) for back, all_, ended in connection.execute(query.group_by(back))
        }
    return [Day(day, *counts.get(back, (0, 0))) for back, day in enumerate(days)][::-1]


def incident_query(now: float) -> Select[Any]:
    return select(
        incidents,
        machines.c.name,
        machines.c.site,
        machines.c.route,
        coils.c.slot,
        coils.c.side,
        coils.c.product,
        coils.c.risky,
        coils.c.label.label("label_now"),
        coils.c.tip_degrees.label("tip_now"),
        is_overdue(now).label("late"),
    ).select_from(incidents.join(coils).join(machines))


def read_incidents(connection: Connection, query: Select[Any]) -> list[Incident]:
    found = []
    for row in connection.execute(query):
        unresolved = row.state != "resolved"
        label, tip = (
            (row.label_now, row.tip_now) if unresolved and row.risky else (row.label, row.tip_degrees)
        )
        where = row.name, row.site, row.route, row.slot, row.side, row.product
        course = row.opened_at, row.acknowledged_by, row.resolved_at, row.resolved_by, row.resolution
        found.append(Incident(row.id, row.state, *where, label, tip, *course, unresolved and bool(row.late)))
    return found


def _is(which: Which, now: float) -> ColumnElement[bool]:
    if which == "resolved":
        return incidents.c.resolved_at >= now - RECORD_DAYS * 86_400
    return and_(IS_UNRESOLVED, is_overdue(now)) if which == "overdue" else IS_UNRESOLVED


def _within(scope: Scope) -> ColumnElement[bool]:
    if scope.is_everything:
        return scope.holds()
    if not scope.search.strip():
        return incidents.c.coil_id.in_(
            select(coils.c.id).where(scope.holds_id(coils.c.machine_id)).correlate(None)
        )
    # A search may match the whole fleet, which has far more coils than incidents.
    return scope.holds_id(ITS_MACHINE_ID)


def _median(spans: Iterable[float | None]) -> float | None:
    known = [span for span in spans if span is not None]
    return max(0.0, statistics.median(known)) if known else None
