"""What people do to an incident, what that teaches its coil, and the history that it leaves."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, select

from fleetlens_backend.fleet.edits import last_replaced, list_edits, note_edit
from fleetlens_backend.fleet.events import NewEvent, record_events
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.vending.homes import HOME_COLUMNS
from fleetlens_backend.vending.incident_queries import IS_UNRESOLVED, OPENED_AT, no_such_incident
from fleetlens_backend.vending.incident_writes import APPROVED, resolve_incidents
from fleetlens_backend.vending.rules import JUDGED, Rules, rejudge
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name
from fleetlens_core.vocabulary import seen_angle

# Each reason for closing, and what it teaches.
CLOSE_REASONS = {
    "pusher fitted": "The coil is never risky from now on.",
    "wrong coil": "The reading is forgotten, and the coil's next risky one opens an incident.",
    "fine as it is": "Where the coil rests is its home from now on.",
}

_STATE_COLUMNS = ("label", "tip_degrees", "confidence", "seen_at", "run_id", "seq", "risky_run_id")
_NOT_RESOLVED = dict.fromkeys(("resolved_at", "resolved_by", "resolution"))


@dataclass(frozen=True)
class Event:
    at: float
    what: Literal["opened", "alerted", "escalated", "acknowledged", "resolved", "closed", "reopened"]
    by: str | None = None  # a unit or a person
    detail: str | None = None


def acknowledge(database: Database, incident_id: int, by: str) -> None:
    """Take an incident in hand, so that it does not escalate. Whoever does so first keeps it."""
    by, now = check_name(by, "the name of who acknowledges"), time.time()
    with database.write() as connection:
        if _unresolved(connection, incident_id).state == "open":
            taken = {"state": "acknowledged", "acknowledged_at": now, "acknowledged_by": by}
            connection.execute(incidents.update().filter_by(id=incident_id).values(taken))
            record_events(connection, [NewEvent("incident.acknowledged", taken, incident_id)], now)


def close(database: Database, incident_id: int, by: str, reason: str) -> str:
    """End an incident without a good reading. Returns what its coil has learnt, in words."""
    by, now = check_name(by, "the name of who closes"), time.time()
    words = " ".join(reason.lower().replace("-", " ").replace("_", " ").split())
    if words not in CLOSE_REASONS:
        raise FleetlensError(
            f"{reason!r} is no reason for closing: give {', '.join(map(repr, CLOSE_REASONS))}"
        )
    with database.write() as connection:
        coil = _coil(connection, _unresolved(connection, incident_id))
        resolve_incidents(connection, [(coil.id, (now, by, words, None, None))], now)
        taught = _taught_by(words, coil, by, now)
        connection.execute(coils.update().filter_by(id=coil.id).values(taught))
        replaced = {"before": {name: getattr(coil, name) for name in taught}, "after": taught}
        note_edit(connection, by, "incident", incident_id, "closed", words, replaced)
        rejudge(connection, [coil.machine_id])
    return CLOSE_REASONS[words]


def reopen(database: Database, incident_id: int, by: str, *, dry_run: bool = False) -> str:
    """Undo a close or an approval, and what it taught, unless that has changed since."""
    with database.write(dry_run=dry_run) as connection:
        incident = _row(connection, incident_id)
        if incident.resolution not in (*CLOSE_REASONS, APPROVED):
            state = f"ended as {incident.resolution}" if incident.resolution else "is not closed"
            raise FleetlensError(f"incident {incident_id} {state}; only what a person closed can be reopened")
        _unteach(connection, incident)
        coil = _coil(connection, incident)
        other = connection.scalar(select(incidents.c.id).filter_by(coil_id=coil.id).where(IS_UNRESOLVED))
        if other:
            outcome = f"stays closed, since its coil has incident {other}; what the close taught is undone"
        elif coil.label and Rules.load(connection).of(coil).is_risky(coil.label, coil.tip_degrees):
            outcome = "is open again, and what the close taught is undone"
            reopened = {"state": "acknowledged" if incident.acknowledged_at else "open"}
            connection.execute(incidents.update().filter_by(id=incident_id).values(reopened | _NOT_RESOLVED))
            connection.execute(coils.update().filter_by(id=coil.id).values(risky=True))
            record_events(connection, [NewEvent("incident.reopened", reopened, incident_id)], time.time())
        else:
            outcome = "stays closed, since its coil is not at risk now; what the close taught is undone"
        note_edit(connection, by, "incident", incident_id, "reopened", f"It {outcome}.")
        rejudge(connection, [coil.machine_id])
    return f"Incident {incident_id} {outcome}."


def history(database: Database, incident_id: int) -> list[Event]:
    with database.read() as connection:
        row = _row(connection, incident_id)
        unit = connection.scalar(select(units.c.name).join(runs).where(runs.c.id == row.opened_run_id))
    seen = row.label if row.tip_degrees is None else f"{row.label}, at {row.tip_degrees:.0f} degrees"
    edits: list[Any] = list_edits(database, "incident", incident_id, None)
    between = [
        Event(row.alerted_at, "alerted"),
        Event(row.escalated_at, "escalated"),
        Event(row.acknowledged_at, "acknowledged", row.acknowledged_by),
        *(Event(edit.at, edit.action, edit.by, edit.detail) for edit in edits),
    ]
    # The two ends keep their places: they go by units' clocks, and a backlog can arrive late.
    events = [Event(row.began_at, "opened", row.opened_by or unit, seen)]
    events += sorted((event for event in between if event.at is not None), key=lambda event: event.at)
    if row.resolved_at is not None and not (edits and row.resolution in CLOSE_REASONS):
        ending: Any = "closed" if row.resolution in CLOSE_REASONS else "resolved"
        events.append(Event(row.resolved_at, ending, row.resolved_by, row.resolution))
    return events


def _taught_by(reason: str, coil: Row[*tuple[Any, ...]], by: str, now: float) -> dict[str, Any]:
    if reason == "pusher fitted":
        return {"pusher_fitted": True}
    if reason == "wrong coil":
        return {"risky": False, **dict.fromkeys(_STATE_COLUMNS)}
    return dict(
        zip(HOME_COLUMNS, (seen_angle(coil.label, coil.side, coil.tip_degrees), by, now), strict=True)
    )


def _unteach(connection: Connection, incident: Row[*tuple[Any, ...]]) -> None:
    if incident.resolution == APPROVED:
        moved = last_replaced(connection, "coil", incident.coil_id, "home moved")
        before = (
            moved["before"] if moved and moved["at"] == incident.resolved_at else dict.fromkeys(HOME_COLUMNS)
        )
        change = {"before": before, "after": {"approved_at": incident.resolved_at}}
    else:
        change = last_replaced(connection, "incident", incident.id, "closed")
    if change:
        unchanged = coils.update().filter_by(id=incident.coil_id, **change["after"])
        connection.execute(unchanged.values(change["before"]))


def _coil(connection: Connection, incident: Row[*tuple[Any, ...]]) -> Row[*tuple[Any, ...]]:
    return connection.execute(JUDGED.where(coils.c.id == incident.coil_id)).one()


def _row(connection: Connection, incident_id: int) -> Row[*tuple[Any, ...]]:
    query = select(incidents, OPENED_AT.label("began_at")).where(incidents.c.id == incident_id)
    if 0 < incident_id < 2**31 and (row := connection.execute(query).first()):
        return row
    raise no_such_incident(incident_id)


def _unresolved(connection: Connection, incident_id: int) -> Row[*tuple[Any, ...]]:
    row = _row(connection, incident_id)
    if row.state == "resolved":
        raise FleetlensError(f"incident {incident_id} is already resolved ({row.resolution})")
    return row
