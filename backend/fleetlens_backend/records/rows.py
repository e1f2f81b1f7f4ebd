"""Incidents and coils as the exports and the API give them. Times are Unix seconds."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal

from sqlalchemy import ColumnElement, Connection, select

from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incident_queries import INCIDENTS, OPENED_AT, State
from fleetlens_backend.vending.machines import seen_since
from fleetlens_backend.vending.rules import IS_RETIRED
from fleetlens_core.vocabulary import Side, degrees_apart

ROWS_AT_ONCE = 2000


@dataclass(slots=True)
class IncidentRow:
    machine: str
    slot: str
    side: Side
    state: State
    id: int
    label: str
    tip_degrees: float | None
    site: str | None
    route: str | None
    product: str | None
    acknowledged_by: str | None
    resolved_by: str | None
    resolution: str | None
    opened_at: float
    alerted_at: float | None
    escalated_at: float | None
    acknowledged_at: float | None
    resolved_at: float | None
    opened_by: str | None


@dataclass(slots=True)
class CoilRow:
    machine: str
    slot: str
    side: Side
    state: Literal["fine", "risky", "unknown"]
    label: str | None
    tip_degrees: float | None
    home_degrees: float | None
    degrees_from_home: float | None
    seen_at: float | None
    age_seconds: int | None
    pusher_fitted: bool
    approved_by: str | None
    approved_at: float | None
    product: str | None
    tray: str | None
    site: str | None
    route: str | None
    model: str | None


def incident_rows(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> Iterator[IncidentRow]:
    """In the order of their ids. Conditions may name incidents, coils and machines."""
    columns = {**machines.c, **coils.c, **incidents.c, "machine": machines.c.name, "opened_at": OPENED_AT}
    query = select(*(columns[each.name] for each in fields(IncidentRow))).select_from(INCIDENTS)
    query = query.where(*conditions).order_by(incidents.c.id).limit(limit)
    return (IncidentRow(*row) for row in connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE)))


def coil_rows(connection: Connection, now: float, *conditions: ColumnElement[bool]) -> Iterator[CoilRow]:
    """Those that are not retired, by machine and slot. Conditions may name coils and machines."""
    query = select(
        machines.c.name,
        *coils.c["slot", "side", "risky", "label", "tip_degrees", "home_degrees", "seen_at", "pusher_fitted"],
        *coils.c["approved_by", "approved_at", "product", "tray"],
        *machines.c["site", "route", "model"],
    ).join_from(machines, coils)
    query = query.where(~IS_RETIRED, *conditions).order_by(machines.c.name, coils.c.slot, coils.c.side)
    rows, stale = connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE)), seen_since(now)
    for machine, slot, side, risky, label, tip, home, seen_at, *rest in rows:
        state: Literal["fine", "risky", "unknown"]
        state = "risky" if risky else "unknown" if seen_at is None or seen_at < stale else "fine"
        apart = None if tip is None or home is None else round(degrees_apart(tip, home), 1)
        age = None if seen_at is None else max(round(now - seen_at), 0)
        yield CoilRow(machine, slot, side, state, label, tip, home, apart, seen_at, age, *rest)
