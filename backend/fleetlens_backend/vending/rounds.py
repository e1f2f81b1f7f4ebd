"""The day's round: where a route's technician should go, and what to do there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incident_queries import IS_UNRESOLVED, Incident, incident_query, read_incidents
from fleetlens_backend.vending.incident_writes import FIXED
from fleetlens_backend.vending.incidents import CLOSE_REASONS
from fleetlens_core.names import natural


@dataclass(frozen=True)
class MachineVisit:
    machine: str
    route: str | None
    coils: list[Incident]  # the latest of each coil, in order of slot; a resolved one is ticked off

    @property
    def left(self) -> list[Incident]:
        return [coil for coil in self.coils if coil.state != "resolved"]

    @property
    def done(self) -> bool:
        return not self.left

    @property
    def overdue(self) -> bool:
        return any(coil.overdue for coil in self.coils)


@dataclass(frozen=True)
class SiteVisit:
    site: str | None
    machines: list[MachineVisit]


def day_round(
    database: Database, now: float, routes: Sequence[str | None] | None, since: float
) -> list[SiteVisit]:
    """Machines by site, the most urgent first. What was fixed or closed after `since` stays, ticked off.

    `routes` match in any letter case. None among them is the machines with no route; None alone is all.
    """
    with database.read() as connection:
        return read_round(connection, now, routes, since)


def read_round(
    connection: Connection, now: float, routes: Sequence[str | None] | None, since: float
) -> list[SiteVisit]:
    # An approval or a new rule resolves many at once, and is no work done on the round.
    is_ticked = (incidents.c.resolved_at > since) & incidents.c.resolution.in_((FIXED, *CLOSE_REASONS))
    query = incident_query(now).where(IS_UNRESOLVED | is_ticked)
    if routes is not None:
        wanted = {route.casefold() for route in routes if route}
        known = connection.scalars(select(machines.c.route).distinct())
        on_them = machines.c.route.in_([route for route in known if route and route.casefold() in wanted])
        query = query.where(on_them | machines.c.route.is_(None) if None in routes else on_them)
    latest: defaultdict[tuple[str | None, str, str | None], dict[str, Incident]] = defaultdict(dict)
    found = read_incidents(connection, query.where(machines.c.retired_at.is_(None)))
    for incident in sorted(found, key=lambda each: (each.state != "resolved", each.id)):
        latest[incident.site, incident.machine, incident.route][incident.coil] = incident

    visits = [
        (site, MachineVisit(machine, route, [coils[name] for name in sorted(coils, key=natural)]))
        for (site, machine, route), coils in latest.items()
    ]
    sites: defaultdict[str | None, list[MachineVisit]] = defaultdict(list)
    for site, visit in sorted(visits, key=lambda each: _urgency(each[1])):
        sites[site].append(visit)
    return [SiteVisit(site, its) for site, its in sites.items()]


def _urgency(visit: MachineVisit) -> tuple[object, ...]:
    """Ticked coils count too, so that a machine keeps its place while someone works through it."""
    oldest = min(coil.opened_at for coil in visit.coils)
    return visit.done, not visit.overdue, -len(visit.coils), oldest, natural(visit.machine)
