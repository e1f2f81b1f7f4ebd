"""Opening and resolving incidents, for whatever cause: a reading, a rule or a person."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from fleetlens_backend.fleet.events import NewEvent, record_events
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.coils import IS_UNRESOLVED, incidents

FIXED, RULE_CHANGED, APPROVED, RETIRED, MERGED = "fixed", "rule changed", "approved", "retired", "merged"

# The coil, its label and tip, and the reading's time, run, seq and person.
Beginning = tuple[int, str | None, float | None, float, int | None, int, str | None]
Ending = tuple[float, str | None, str, int | None, int | None]  # time, by, resolution, run, seq

_ENDING = "state resolved_at resolved_by resolution resolved_run_id resolved_seq"
_ENDED = Rows(incidents, f"coil_id {_ENDING}")
_BEGUN = Rows(
    incidents, f"raised_at coil_id label tip_degrees opened_at opened_run_id opened_seq opened_by {_ENDING}"
)
_STILL_OPEN = ("open", None, None, None, None, None)
_OPENED = {"state": "open"}


def open_incidents(
    connection: Connection, begun: Sequence[tuple[Beginning, Ending | None]], now: float
) -> None:
    """One may be over already, where a backlog holds both of its ends."""
    rows = [(now, *start, *(("resolved", *end) if end else _STILL_OPEN)) for start, end in begun]
    ids = _BEGUN.append(connection, _BEGUN.prepare(connection.dialect, rows))
    events = []
    for incident_id, (_, ending) in zip(ids, begun, strict=True):
        events.append(NewEvent("incident.opened", _OPENED, incident_id))
        if ending:
            events.append(_resolved(incident_id, ending))
    record_events(connection, events, now)


def resolve_incidents(connection: Connection, ended: Iterable[tuple[int, Ending]], now: float) -> int:
    """End the unresolved incident of each coil that has one. Returns how many did."""
    endings = dict(ended)
    rows = [(coil_id, "resolved", *ending) for coil_id, ending in endings.items()]
    found = _ENDED.update_returning(connection, rows, IS_UNRESOLVED, "id coil_id")
    record_events(connection, [_resolved(each, endings[coil_id]) for each, coil_id in sorted(found)], now)
    return len(found)


def _resolved(incident_id: int, ending: Ending) -> NewEvent:
    facts = {"state": "resolved", "resolved_at": ending[0], "resolved_by": ending[1], "resolution": ending[2]}
    return NewEvent("incident.resolved", facts, incident_id)
