"""The one record of an incident, and the ways to find it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, Select, and_, case, func, or_, select

from fleetlens_backend.fleet.names import known_id
from fleetlens_backend.fleet.scope import EVERYTHING, Scope
from fleetlens_backend.fleet.sites import known_site
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.errors import FleetlensError
from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import Side, coil_name

OVERDUE_SECONDS = 86_400
RECORD_DAYS = 30

State = Literal["open", "acknowledged", "resolved"]
STATES: tuple[State, ...] = get_args(State)
UNRESOLVED = STATES[:2]
Which = Literal["open", "overdue", "resolved"]

IS_UNRESOLVED = incidents.c.state.in_(UNRESOLVED)
INCIDENTS = incidents.join(coils).join(machines)
CLOCKLESS_BEFORE = 1e9  # a unit with no clock dates its readings from 1970
OPENED_AT = case(
    (incidents.c.opened_at > CLOCKLESS_BEFORE, incidents.c.opened_at), else_=incidents.c.raised_at
)
# Looked up for each incident. Given a join, PostgreSQL would read every coil of the fleet.
ITS_MACHINE_ID = (
    select(coils.c.machine_id).where(coils.c.id == incidents.c.coil_id).correlate(incidents).scalar_subquery()
)


@dataclass(frozen=True)
class Incident:
    id: int
    state: State
    machine_id: int
    machine: str
    site: str | None
    route: str | None
    slot: str
    side: Side
    product: str | None
    label: str  # as last seen while unresolved, so that the turn advice is current
    tip_degrees: float | None
    opened_at: float  # when the server learnt of it, if the unit had no clock
    acknowledged_by: str | None
    resolved_at: float | None
    resolved_by: str | None
    resolution: str | None
    overdue: bool
    opened_by: str | None = None  # the person whose phone scan showed it
    rule: CoilRule = CoilRule()  # its coil's, as it stands now

    @property
    def coil(self) -> str:
        return coil_name(self.slot, self.side)

    @property
    def home_degrees(self) -> float | None:
        return self.rule.home

    @property
    def turn(self) -> int:
        """To a safe rest. With no angle, it is from the middle of the placement."""
        return self.rule.turn(self.label, self.side, self.tip_degrees)


def is_overdue(now: float) -> ColumnElement[bool]:
    """Escalated and still not acknowledged, or not fixed a day after the server learnt of it."""
    ignored = and_(incidents.c.state == "open", incidents.c.escalated_at.is_not(None))
    return or_(ignored, incidents.c.raised_at < now - OVERDUE_SECONDS)


def count_incidents(database: Database, now: float, which: Which, scope: Scope = EVERYTHING) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.count()).where(is_listed_as(which, now), is_within(scope))) or 0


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
    page = select(incidents.c.id).where(is_listed_as(which, now), is_within(scope)).order_by(*order)
    chosen = incidents.c.id.in_(page.limit(limit).offset(offset).correlate(None))
    with database.read() as connection:
        return read_incidents(connection, incident_query(now).where(chosen).order_by(*order))


def newest_incidents(
    database: Database,
    states: tuple[State, ...] = UNRESOLVED,
    *,
    machine: str | None = None,
    site: str | None = None,
    limit: int | None = None,
) -> list[Incident]:
    query = incident_query(time.time()).where(incidents.c.state.in_(states))
    with database.read() as connection:
        if machine is not None:
            query = query.where(machines.c.id == known_id(connection, machines, machine))
        if site is not None:
            query = query.where(machines.c.site == known_site(connection, site))
        return read_incidents(connection, query.order_by(incidents.c.id.desc()).limit(limit))


def find_incident(database: Database, now: float, incident_id: int) -> Incident | None:
    if not 0 < incident_id < 2**31:
        return None
    with database.read() as connection:
        found = read_incidents(connection, incident_query(now).where(incidents.c.id == incident_id))
    return found[0] if found else None


def get_incident(database: Database, incident_id: int) -> Incident:
    if incident := find_incident(database, time.time(), incident_id):
        return incident
    raise no_such_incident(incident_id)


def no_such_incident(incident_id: int) -> FleetlensError:
    return FleetlensError(f"there is no incident {incident_id}: see `fleetlens incident list`")


def incident_query(now: float) -> Select[*tuple[Any, ...]]:
    """For `read_incidents`."""
    unresolved = incidents.c.state != "resolved"
    return select(
        *incidents.c["id", "state"],
        coils.c.machine_id,
        *machines.c["name", "site", "route"],
        *coils.c["slot", "side", "product"],
        *(
            case((unresolved & coils.c.risky, coils.c[name]), else_=incidents.c[name])
            for name in ("label", "tip_degrees")
        ),
        OPENED_AT,
        *incidents.c["acknowledged_by", "resolved_at", "resolved_by", "resolution"],
        unresolved & is_overdue(now),
        incidents.c.opened_by,
        *(machines.c.model, coils.c.home_degrees),
    ).select_from(INCIDENTS)


def read_incidents(
    connection: Connection, query: Select[*tuple[Any, ...]], parameters: Mapping[str, object] | None = None
) -> list[Incident]:
    rules = Rules.load(connection)
    return [
        Incident(*facts, rule=rules.for_coil(model, facts[6], home))  # type: ignore[misc]
        for *facts, model, home in connection.execute(query, parameters)
    ]


def is_listed_as(which: Which, now: float) -> ColumnElement[bool]:
    if which == "resolved":
        return incidents.c.resolved_at >= now - RECORD_DAYS * 86_400
    return and_(IS_UNRESOLVED, is_overdue(now)) if which == "overdue" else IS_UNRESOLVED


def is_within(scope: Scope) -> ColumnElement[bool]:
    if scope.is_everything:
        return scope.holds()
    if not scope.search.strip():
        return incidents.c.coil_id.in_(
            select(coils.c.id).where(scope.holds_id(coils.c.machine_id)).correlate(None)
        )
    # A search may match the whole fleet, which has far more coils than incidents.
    return scope.holds_id(ITS_MACHINE_ID)
