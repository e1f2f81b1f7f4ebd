"""The fleet at a glance: what to visit first, and how much has been seen."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Subquery, func, select

from fleetlens_backend.fleet.scope import EVERYTHING, RETIRED_MACHINES, Scope
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.units.health import IS_LISTED, health_at
from fleetlens_backend.vending.incident_queries import (
    IS_UNRESOLVED,
    ITS_MACHINE_ID,
    OPENED_AT,
    Incident,
    incident_query,
    is_overdue,
    read_incidents,
)
from fleetlens_backend.vending.machines import seen_since
from fleetlens_core.names import natural


@dataclass(frozen=True)
class Visit:
    machine: str
    site: str | None
    route: str | None
    in_service: bool
    incidents: list[Incident]  # oldest first


@dataclass(frozen=True)
class Attention:
    machines: int
    coils: int
    unacknowledged: int
    overdue: int
    visits: list[Visit]  # the first few, in rank


@dataclass(frozen=True)
class Coverage:
    machines: int
    coils: int
    seen: int  # in the last SEEN_DAYS


@dataclass(frozen=True)
class MachineRow:
    name: str
    site: str | None
    route: str | None
    model: str | None
    in_service: bool
    unwatched: bool  # its mounted unit is silent, or that unit's camera has failed
    coils: int
    seen: int
    at_risk: int
    left_risky: int  # coils that rest at risk, though a person has closed their incidents
    seen_at: float | None


@dataclass(frozen=True)
class RouteWork:
    route: str | None
    machines: int
    coils: int
    overdue: int


def attention(
    database: Database, now: float, scope: Scope = EVERYTHING, limit: int | None = None
) -> Attention:
    """Machines rank by overdue coils, then coils at risk, then age. Those being serviced come last."""
    each = _incidents_by_machine(now)
    in_service = (func.coalesce(machines.c.service_until, 0) > now).label("in_service")
    totals = [func.count().over(), *(func.sum(each.c[name]).over() for name in ("risky", "new", "late"))]
    ranking = (
        select(*totals, *machines.c["id", "name", "site", "route"], in_service)
        .select_from(each.join(machines, machines.c.id == each.c.machine_id))
        .where(scope.holds())
        .order_by(in_service, each.c.late.desc(), each.c.risky.desc(), each.c.since, machines.c.name)
        .limit(limit)
    )
    with database.read() as connection:
        ranked = connection.execute(ranking).all()
        visits = {row.name: Visit(row.name, row.site, row.route, bool(row.in_service), []) for row in ranked}
        chosen = (
            scope.holds_id(coils.c.machine_id)
            if limit is None
            else coils.c.machine_id.in_([row.id for row in ranked])
        )
        theirs = incidents.c.coil_id.in_(select(coils.c.id).where(chosen).correlate(None))
        query = (
            incident_query(now).where(IS_UNRESOLVED, theirs).order_by(incidents.c.opened_at, incidents.c.id)
        )
        for incident in read_incidents(connection, query):
            visits[incident.machine].incidents.append(incident)
    count, risky, new, late = map(int, ranked[0][:4] if ranked else (0, 0, 0, 0))
    return Attention(count, risky, new, late, list(visits.values()))


def work_by_route(database: Database, now: float) -> list[RouteWork]:
    """The routes that have coils at risk, the most overdue first."""
    each = _incidents_by_machine(now)
    query = (
        select(machines.c.route, func.count(), func.sum(each.c.risky), func.sum(each.c.late))
        .select_from(each.join(machines, machines.c.id == each.c.machine_id))
        .group_by(machines.c.route)
    )
    with database.read() as connection:
        found = [RouteWork(route, *map(int, counts)) for route, *counts in connection.execute(query)]
    return sorted(found, key=lambda work: (-work.overdue, -work.coils, natural(work.route or "")))


def coverage(database: Database, now: float, scope: Scope = EVERYTHING) -> Coverage:
    seen = func.count().filter(coils.c.seen_at >= seen_since(now))
    counts = select(func.count(), seen).where(
        scope.holds_id(coils.c.machine_id), coils.c.retired_at.is_(None)
    )
    with database.read() as connection:
        # Taking the few retired away is quicker than looking up the machine of every coil.
        every, retired = (
            connection.execute(query).one()
            for query in (counts, counts.where(coils.c.machine_id.in_(RETIRED_MACHINES)))
        )
    return Coverage(count_machines(database, scope), every[0] - retired[0], every[1] - retired[1])


def count_machines(database: Database, scope: Scope = EVERYTHING) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(machines).where(_in_fleet(scope))) or 0


def list_machines(
    database: Database, now: float, scope: Scope = EVERYTHING, limit: int | None = None, offset: int = 0
) -> list[MachineRow]:
    page = (
        select(machines)
        .where(_in_fleet(scope))
        .order_by(machines.c.name)
        .limit(limit)
        .offset(offset)
        .subquery()
    )
    described = [page.c.name, page.c.site, page.c.route, page.c.model, page.c.service_until]
    has_incident = select(incidents.c.id).where(incidents.c.coil_id == coils.c.id, IS_UNRESOLVED).exists()
    query = (
        select(
            *described,
            func.count(coils.c.id),
            func.count().filter(coils.c.seen_at >= seen_since(now)),
            func.count().filter(coils.c.risky, has_incident),
            func.count().filter(coils.c.risky, ~has_incident),
            func.max(coils.c.seen_at),
        )
        .select_from(page.outerjoin(coils, (coils.c.machine_id == page.c.id) & coils.c.retired_at.is_(None)))
        .group_by(*described)
        .order_by(page.c.name)
    )
    blind = health_at(now).in_(("silent", "unknown")) | units.c.camera_fault.is_not(None)
    with database.read() as connection:
        unwatched = set(
            connection.scalars(
                select(page.c.name).join(units, units.c.machine_id == page.c.id).where(IS_LISTED, blind)
            )
        )
        return [
            MachineRow(name, site, route, model, (service_until or 0) > now, name in unwatched, *counts)
            for name, site, route, model, service_until, *counts in connection.execute(query)
        ]


def machine_sites(database: Database, scope: Scope = EVERYTHING) -> dict[str, str | None]:
    """The site of each machine, in order of name."""
    query = select(machines.c.name, machines.c.site).where(_in_fleet(scope)).order_by(machines.c.name)
    with database.read() as connection:
        return dict(connection.execute(query).all())


def _in_fleet(scope: Scope) -> ColumnElement[bool]:
    return scope.holds() & machines.c.retired_at.is_(None)


def _incidents_by_machine(now: float) -> Subquery:
    facts = incidents.c.state, is_overdue(now).label("overdue"), OPENED_AT.label("opened_at")
    unresolved = (
        select(ITS_MACHINE_ID.label("machine_id"), *facts)
        .where(IS_UNRESOLVED)
        .cte()
        .prefix_with("MATERIALIZED")  # or SQLite looks up each one's machine twice
    )
    return (
        select(
            unresolved.c.machine_id,
            func.count().label("risky"),
            func.count().filter(unresolved.c.state == "open").label("new"),
            func.count().filter(unresolved.c.overdue).label("late"),
            func.min(unresolved.c.opened_at).label("since"),
        )
        .group_by(unresolved.c.machine_id)
        .subquery()
    )
