"""Incidents as people meet them: listing, acknowledging, closing, and what happened when."""

import time
from dataclasses import dataclass
from typing import Any, Literal, get_args

from sqlalchemy import Connection, Row, Select, select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.store.tables.units import units
from fleetlens_broker.errors import FleetlensError
from fleetlens_broker.readings import check_name
from fleetlens_broker.vocabulary import coil_name

State = Literal["open", "acknowledged", "resolved"]

STATES: tuple[State, ...] = get_args(State)
UNRESOLVED = STATES[:2]
CLOSE_REASONS = ("pusher fitted", "wrong coil", "fine as it is")


@dataclass(frozen=True)
class Incident:
    id: int
    state: State
    site: str | None
    machine: str
    slot: str
    side: str
    product: str | None
    label: str  # while unresolved, this and the angle follow the coil's newest reading
    tip_degrees: float | None
    opened_at: float
    acknowledged_by: str | None
    resolution: str | None

    @property
    def coil(self) -> str:
        return coil_name(self.slot, self.side)


@dataclass(frozen=True)
class Event:
    at: float
    what: Literal["opened", "alerted", "escalated", "acknowledged", "resolved", "closed"]
    by: str | None = None  # a unit or a person
    detail: str | None = None


def list_incidents(
    database: Database,
    states: tuple[State, ...] = UNRESOLVED,
    *,
    machine: str | None = None,
    site: str | None = None,
    limit: int | None = None,
) -> list[Incident]:
    """The newest first."""
    query = _details().where(incidents.c.state.in_(states)).order_by(incidents.c.id.desc()).limit(limit)
    with database.read() as connection:
        for what, column, name in (("machine", machines.c.name, machine), ("site", machines.c.site, site)):
            if name is not None:
                if connection.scalar(select(column).where(column == name).limit(1)) is None:
                    raise FleetlensError(f"there is no {what} {name!r}: see `fleetlens export machines`")
                query = query.where(column == name)
        return [_incident(row) for row in connection.execute(query)]


def get_incident(database: Database, incident_id: int) -> Incident:
    with database.read() as connection:
        return _incident(_row(connection, incident_id))


def acknowledge(database: Database, incident_id: int, by: str) -> None:
    """Take an incident in hand, so that it does not escalate. Whoever does so first keeps it."""
    by = check_name(by, "the name of who acknowledges")
    with database.write() as connection:
        if _unresolved(connection, incident_id).state == "open":
            _update(
                connection, incident_id, state="acknowledged", acknowledged_at=time.time(), acknowledged_by=by
            )


def close(database: Database, incident_id: int, by: str, reason: str) -> None:
    """End an incident without a good reading. Its coil opens no other until one has been seen."""
    by = check_name(by, "the name of who closes")
    words = " ".join(reason.lower().replace("-", " ").replace("_", " ").split())
    if words not in CLOSE_REASONS:
        raise FleetlensError(
            f"{reason!r} is no reason for closing: give {', '.join(map(repr, CLOSE_REASONS))}"
        )
    with database.write() as connection:
        _unresolved(connection, incident_id)
        _update(
            connection,
            incident_id,
            state="resolved",
            resolved_at=time.time(),
            resolved_by=by,
            resolution=words,
        )


def history(database: Database, incident_id: int) -> list[Event]:
    with database.read() as connection:
        row = _row(connection, incident_id)
        unit = connection.scalar(select(units.c.name).join(runs).where(runs.c.id == row.opened_run_id))
    seen = row.label if row.tip_degrees is None else f"{row.label}, at {row.tip_degrees:.0f} degrees"
    between = [
        Event(row.alerted_at, "alerted"),
        Event(row.escalated_at, "escalated"),
        Event(row.acknowledged_at, "acknowledged", row.acknowledged_by),
    ]
    # The two ends keep their places: they go by units' clocks, and a backlog can arrive late.
    events = [Event(row.opened_at, "opened", unit, seen)]
    events += sorted((event for event in between if event.at is not None), key=lambda event: event.at)
    if row.resolved_at is not None:
        ending: Any = "closed" if row.resolution in CLOSE_REASONS else "resolved"
        events.append(Event(row.resolved_at, ending, row.resolved_by, row.resolution))
    return events


def _details() -> Select[*tuple[Any, ...]]:
    return select(
        incidents,
        machines.c.site,
        machines.c.name.label("machine"),
        coils.c.slot,
        coils.c.side,
        coils.c.product,
        coils.c.label.label("label_now"),
        coils.c.tip_degrees.label("tip_now"),
    ).select_from(incidents.join(coils).join(machines))


def _incident(row: Row[*tuple[Any, ...]]) -> Incident:
    seen = (row.label, row.tip_degrees) if row.state == "resolved" else (row.label_now, row.tip_now)
    where = (row.site, row.machine, row.slot, row.side, row.product)
    return Incident(row.id, row.state, *where, *seen, row.opened_at, row.acknowledged_by, row.resolution)


def _row(connection: Connection, incident_id: int) -> Row[*tuple[Any, ...]]:
    if 0 < incident_id < 2**31 and (
        row := connection.execute(_details().where(incidents.c.id == incident_id)).first()
    ):
        return row
    raise FleetlensError(f"there is no incident {incident_id}: see `fleetlens incident list`")


def _unresolved(connection: Connection, incident_id: int) -> Row[*tuple[Any, ...]]:
    row = _row(connection, incident_id)
    if row.state == "resolved":
        raise FleetlensError(f"incident {incident_id} is already resolved ({row.resolution})")
    return row


def _update(connection: Connection, incident_id: int, **values: object) -> None:
    connection.execute(incidents.update().where(incidents.c.id == incident_id).values(values))
