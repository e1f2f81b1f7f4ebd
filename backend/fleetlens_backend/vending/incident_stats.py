"""How well incidents get fixed: times, repeat offenders and counts by day."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from sqlalchemy import and_, case, func, or_, select

from fleetlens_backend.fleet.scope import EVERYTHING, RETIRED_COILS, Scope
from fleetlens_backend.fleet.times import day_bounds
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incident_queries import (
    IS_UNRESOLVED,
    OPENED_AT,
    RECORD_DAYS,
    is_listed_as,
    is_within,
)
from fleetlens_core.vocabulary import coil_name

MEDIAN_OF = 5000  # the latest resolved, so that a large fleet's month need not be sorted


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


def fix_record(
    database: Database, now: float, scope: Scope = EVERYTHING, limit: int | None = 20
) -> FixRecord:
    ended, is_fixed = and_(is_listed_as("resolved", now), is_within(scope)), incidents.c.resolution == "fixed"
    to_fix = case((is_fixed, incidents.c.resolved_at - OPENED_AT))
    spans = select(to_fix, incidents.c.acknowledged_at - incidents.c.raised_at).where(ended)
    times = func.count().label("times")
    repeats = (
        select(incidents.c.coil_id, times)
        .where(func.coalesce(incidents.c.resolved_at, now) >= now - RECORD_DAYS * 86_400, is_within(scope))
        .group_by(incidents.c.coil_id)
        .having(func.count() > 1, incidents.c.coil_id.not_in(RETIRED_COILS))
        .order_by(times.desc(), incidents.c.coil_id)
        .limit(limit)
        .subquery()
    )
    last_at = select(func.max(OPENED_AT)).where(incidents.c.coil_id == coils.c.id).scalar_subquery()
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
    back = case(*((start <= OPENED_AT, back) for back, start in enumerate(starts))).label("back")
    # One that opened lately ended later still, or has not ended: both of those have an index.
    lately = or_(incidents.c.resolved_at >= starts[-1], IS_UNRESOLVED)
    query = select(back, func.count(), func.count(incidents.c.resolved_at)).where(lately, is_within(scope))
    with database.read() as connection:
        counts = {
            back: (all_, all_ - ended) for back, all_, ended in connection.execute(query.group_by(back))
        }
    return [Day(day, *counts.get(back, (0, 0))) for back, day in enumerate(days)][::-1]


def _median(spans: Iterable[float | None]) -> float | None:
    known = [span for span in spans if span is not None]
    return max(0.0, statistics.median(known)) if known else None
