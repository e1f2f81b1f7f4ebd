"""Incidents, and what can be done to them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from fleetlens_backend.api.answers import Page, answer, page
from fleetlens_backend.api.errors import refusing
from fleetlens_backend.api.parameters import (
    ABSENT,
    LAST_ID,
    Caller,
    IdInPath,
    InSpan,
    Name,
    Signed,
    Store,
    coil_conditions,
    machine_conditions,
    selection_of,
)
from fleetlens_backend.records.rows import IncidentRow, incident_rows
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.vending import incidents as actions
from fleetlens_backend.vending.incident_queries import OPENED_AT, UNRESOLVED, State, no_such_incident

router = APIRouter()


class IncidentFilters(InSpan):
    state: Literal[State, "unresolved"] = ABSENT
    machine: Name = ABSENT
    slot: Name = ABSENT
    route: Name = ABSENT


class Closing(Signed):
    reason: Literal[*actions.CLOSE_REASONS]  # type: ignore[valid-type]


@router.get("/incidents", response_model=Page[IncidentRow])
def list_incidents(database: Store, asked: Annotated[IncidentFilters, Query()]) -> Response:
    """Oldest first. `since` and `until` are about the opening."""
    with database.read() as connection:
        conditions = [
            incidents.c.id > min(asked.cursor, LAST_ID),
            *selection_of(connection, asked).covers(OPENED_AT),
            *coil_conditions(connection, machine=asked.machine, slot=asked.slot),
            *machine_conditions(connection, asked.site, asked.route),
        ]
        if asked.state:
            conditions.append(
                incidents.c.state.in_(UNRESOLVED if asked.state == "unresolved" else [asked.state])
            )
        found = incident_rows(connection, *conditions, limit=asked.limit + 1)
        return page([(each.id, each) for each in found], asked.limit)


@router.get("/incidents/{id}", response_model=IncidentRow)
def get_incident(database: Store, incident: IdInPath) -> Response:
    with refusing(404), database.read() as connection:
        if found := list(incident_rows(connection, incidents.c.id == incident)):
            return answer(found[0])
        raise no_such_incident(incident)


@router.post("/incidents/{id}/acknowledge", response_model=IncidentRow)
def acknowledge_incident(
    database: Store, caller: Caller, incident: IdInPath, signed: Signed | None = None
) -> Response:
    """Take it in hand, so that it does not escalate. Whoever does so first keeps it."""
    get_incident(database, incident)
    actions.acknowledge(database, incident, (signed and signed.by) or caller)
    return get_incident(database, incident)


@router.post("/incidents/{id}/close", response_model=IncidentRow)
def close_incident(database: Store, caller: Caller, incident: IdInPath, closing: Closing) -> Response:
    """End it without a good reading. Its coil learns from the reason."""
    get_incident(database, incident)
    actions.close(database, incident, closing.by or caller, closing.reason)
    return get_incident(database, incident)


@router.post("/incidents/{id}/reopen", response_model=IncidentRow)
def reopen_incident(
    database: Store, caller: Caller, incident: IdInPath, signed: Signed | None = None
) -> Response:
    """Undo a close, and what it taught. It stays resolved if its coil is no longer at risk."""
    get_incident(database, incident)
    actions.reopen(database, incident, (signed and signed.by) or caller)
    return get_incident(database, incident)
