"""One machine: its coils, and what has happened to them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, func, select

from fleetlens_backend.fleet.names import id_if_known
from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.vending.homes import why_not_approvable
from fleetlens_backend.vending.incident_queries import IS_UNRESOLVED, Incident, incident_query, read_incidents
from fleetlens_backend.vending.layouts import in_order
from fleetlens_backend.vending.machines import seen_since
from fleetlens_backend.vending.rules import JUDGED, Rules
from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import PLACEMENTS, coil_name

# "accepted" rests at risk, and a person has closed its incident without teaching it anything.
CoilState = Literal["fine", "risky", "accepted", "pusher", "retired", "unknown"]

# Not by `state`, whose index would have SQLite walk the whole fleet's incidents.
_ENDED = incidents.c.resolved_at + 0


@dataclass(frozen=True)
class Coil:
    id: int
    slot: str
    side: str
    product: str | None
    state: CoilState
    label: str | None
    tip_degrees: float | None
    confidence: float | None
    seen_at: float | None
    tray: str | None
    position: int | None
    approved_by: str | None
    approved_at: float | None
    rule: CoilRule
    not_approvable: str | None  # why

    @property
    def name(self) -> str:
        return coil_name(self.slot, self.side)

    @property
    def home_degrees(self) -> float | None:
        return self.rule.home

    @property
    def risky_at(self) -> tuple[str, ...]:
        """The placements that its rule calls risky."""
        return tuple(placement for placement in PLACEMENTS if placement in self.rule.risky)

    @property
    def turn(self) -> int:
        return self.rule.turn(self.label, self.side, self.tip_degrees) if self.label else 0


@dataclass(frozen=True)
class Machine:
    id: int
    name: str
    site: str | None
    route: str | None
    model: str | None
    retired_at: float | None
    returned_at: float | None
    service_until: float | None  # only while it lasts
    units: list[str]  # those mounted in it
    coils: list[Coil]  # as one reads a page
    retired_coils: dict[str, bool]  # by name: whether it has been seen since
    unresolved: list[Incident]
    history: list[Incident]  # resolved, newest first


@dataclass(frozen=True)
class Unapproved:
    """A machine with incidents on coils that have no home."""

    name: str
    site: str | None
    model: str | None
    coils: list[Coil]


def find_machine(database: Database, now: float, name: str, history: int | None = 20) -> Machine | None:
    """By its name in any letter case, or by one that it had before."""
    with database.read() as connection:
        if (machine_id := id_if_known(connection, machines, name)) is None:
            return None
        machine = connection.execute(select(machines).filter_by(id=machine_id)).one()
        its = incident_query(now).where(coils.c.machine_id == machine_id)
        mounted = select(units.c.name).filter_by(machine_id=machine_id, retired_at=None)
        return Machine(
            machine_id,
            machine.name,
            machine.site,
            machine.route,
            machine.model,
            machine.retired_at,
            machine.returned_at,
            machine.service_until if (machine.service_until or 0) > now else None,
            list(connection.scalars(mounted.order_by(units.c.name))),
            _coils_of(connection, [machine_id], now)[machine_id],
            _retired_coils(connection, machine_id),
            read_incidents(connection, its.where(_ENDED.is_(None)).order_by(incidents.c.id)),
            read_incidents(connection, its.where(_ENDED.is_not(None)).order_by(_ENDED.desc()).limit(history)),
        )


def count_unapproved(database: Database, scope: Scope) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(_unapproved(scope).subquery())) or 0


def list_unapproved(
    database: Database, now: float, scope: Scope, limit: int, offset: int
) -> list[Unapproved]:
    """Those with the most such incidents first."""
    query = _unapproved(scope).order_by(func.count().desc(), machines.c.name).limit(limit).offset(offset)
    with database.read() as connection:
        rows = connection.execute(query).all()
        theirs = _coils_of(connection, [row.id for row in rows], now)
    return [Unapproved(row.name, row.site, row.model, theirs[row.id]) for row in rows]


def _unapproved(scope: Scope) -> Select[*tuple[Any, ...]]:
    # Looked up for each incident. Given a join, PostgreSQL would read every coil of the fleet.
    homeless = select(coils.c.machine_id).filter_by(id=incidents.c.coil_id, home_degrees=None)
    troubled = (
        select(homeless.scalar_subquery().label("machine_id"))
        .select_from(incidents)
        .where(IS_UNRESOLVED)
        .cte()
        .prefix_with("MATERIALIZED")
    )
    return (
        select(*machines.c["id", "name", "site", "model"])
        .join_from(troubled, machines, troubled.c.machine_id == machines.c.id)
        .where(scope.holds())
        .group_by(machines.c.id)
    )


def _coils_of(connection: Connection, machine_ids: list[int], now: float) -> dict[int, list[Coil]]:
    troubled = select(incidents.c.id).where(incidents.c.coil_id == coils.c.id, _ENDED.is_(None)).exists()
    query = JUDGED.add_columns(troubled.label("troubled"))
    rows = connection.execute(query.where(coils.c.machine_id.in_(machine_ids), coils.c.retired_at.is_(None)))
    rules, found = Rules.load(connection), defaultdict(list)
    for row in in_order(rows):
        seen = row.label, row.tip_degrees, row.confidence, row.seen_at
        known = row.tray, row.position, row.approved_by, row.approved_at
        state, rule = _state(row, now), rules.of(row)
        found[row.machine_id].append(
            Coil(
                row.id,
                row.slot,
                row.side,
                row.product,
                state,
                *seen,
                *known,
                rule,
                why_not_approvable(row, now),
            )
        )
    return found


def _retired_coils(connection: Connection, machine_id: int) -> dict[str, bool]:
    query = select(coils).filter_by(machine_id=machine_id).where(coils.c.retired_at.is_not(None))
    rows = in_order(connection.execute(query))
    return {coil_name(row.slot, row.side): (row.seen_at or 0) > row.retired_at for row in rows}


def _state(row: Row[*tuple[Any, ...]], now: float) -> CoilState:
    if row.retired:
        return "retired"
    if row.troubled:
        return "risky"
    if row.pusher_fitted:
        return "pusher"
    if row.seen_at is None or row.seen_at < seen_since(now):
        return "unknown"
    return "accepted" if row.risky else "fine"
