"""One machine: its trays of coils, and what has happened to them."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.vending.incident_queries import Incident, incident_query, read_incidents
from fleetlens_backend.vending.machines import seen_since
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.vocabulary import PLACEMENTS, coil_name

# "accepted" rests at a risky placement, and a person has closed its incident.
CoilState = Literal["fine", "risky", "accepted", "unknown"]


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
    risky_at: tuple[str, ...]  # the placements that its rule calls risky

    @property
    def name(self) -> str:
        return coil_name(self.slot, self.side)


@dataclass(frozen=True)
class Machine:
    name: str
    site: str | None
    route: str | None
    model: str | None
    service_until: float | None  # only while it lasts
    units: list[str]  # those mounted in it
    coils: list[Coil]
    unresolved: list[Incident]
    history: list[Incident]  # resolved, newest first


def find_machine(database: Database, now: float, name: str, history: int | None = 20) -> Machine | None:
    with database.read() as connection:
        machine = connection.execute(select(machines).where(machines.c.name == name)).first()
        if machine is None:
            return None
        its = incident_query(now).where(coils.c.machine_id == machine.id)
        # Not by `state`, whose index would have SQLite walk the whole fleet's incidents.
        ended = incidents.c.resolved_at + 0
        unresolved = read_incidents(connection, its.where(ended.is_(None)).order_by(incidents.c.id))
        resolved = its.where(ended.is_not(None)).order_by(ended.desc()).limit(history)
        rules, troubled = Rules.load(connection), {incident.coil for incident in unresolved}
        found = []
        for row in connection.execute(select(coils).where(coils.c.machine_id == machine.id)):
            state: CoilState = "accepted" if row.risky else "fine"
            if coil_name(row.slot, row.side) in troubled:
                state = "risky"
            elif row.seen_at is None or row.seen_at < seen_since(now):
                state = "unknown"
            risky = rules.risky_for(machine.model, row.slot)
            seen = row.label, row.tip_degrees, row.confidence, row.seen_at
            risky_at = tuple(placement for placement in PLACEMENTS if placement in risky)
            found.append(Coil(row.id, row.slot, row.side, row.product, state, *seen, risky_at))
        mounted = select(units.c.name).where(units.c.machine_id == machine.id, units.c.retired_at.is_(None))
        return Machine(
            machine.name,
            machine.site,
            machine.route,
            machine.model,
            machine.service_until if (machine.service_until or 0) > now else None,
            list(connection.scalars(mounted.order_by(units.c.name))),
            found,
            unresolved,
            read_incidents(connection, resolved),
        )
