"""The changes that an incident goes through, and the history that they leave."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, select

from fleetlens_backend.store.bulk import NULL, Rows
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import IS_UNRESOLVED, incidents
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.vending.incident_queries import no_such_incident
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name

CLOSE_REASONS = ("pusher fitted", "wrong coil", "fine as it is")


FIXED, RULE_CHANGED = "fixed", "rule changed"

Beginning = tuple[int, str | None, float | None, float, int | None, int]  # coil, label, tip, time, run, seq
Ending = tuple[str, float, str | None, str, int | None, int | None]  # state, time, by, resolution, run, seq

STILL_OPEN: Ending = ("open", NULL, NULL, NULL, NULL, NULL)
_ENDING = "state resolved_at resolved_by resolution resolved_run_id resolved_seq"
_ENDED = Rows(incidents, f"coil_id {_ENDING}")
_BEGUN = Rows(incidents, f"raised_at coil_id label tip_degrees opened_at opened_run_id opened_seq {_ENDING}")


@dataclass(frozen=True)
class Event:
    at: float
    what: Literal["opened", "alerted", "escalated", "acknowledged", "resolved", "closed"]
    by: str | None = None  # a unit or a person
    detail: str | None = None


def open_incidents(connection: Connection, begun: Iterable[tuple[Beginning, Ending]], now: float) -> None:
    """One may be over already, where a backlog holds both of its ends."""
    _BEGUN.insert(connection, [(now, *beginning, *ending) for beginning, ending in begun])


def resolve_incidents(connection: Connection, ended: Iterable[tuple[int, Ending]]) -> int:
    """End the unresolved incident of each coil that has one. Returns how many did."""
    return _ENDED.update(connection, [(coil_id, *ending) for coil_id, ending in ended], where=IS_UNRESOLVED)


def acknowledge(database: Database, incident_id: int, by: str) -> None:
    """Take an incident in hand, so that it does not escalate. Whoever does so first keeps it."""
    by = check_name(by, "the name of who acknowledges")
    with database.write() as connection:
        if _unresolved(connection, incident_id).state == "open":
            taken = {"state": "acknowledged", "acknowledged_at": time.time(), "acknowledged_by": by}
            connection.execute(incidents.update().filter_by(id=incident_id).values(taken))


def close(database: Database, incident_id: int, by: str, reason: str) -> None:
    """End an incident without a good reading. Its coil opens no other until one has been seen."""
    by = check_name(by, "the name of who closes")
    words = " ".join(reason.lower().replace("-", " ").replace("_", " ").split())
    if words not in CLOSE_REASONS:
        raise FleetlensError(
            f"{reason!r} is no reason for closing: give {', '.join(map(repr, CLOSE_REASONS))}"
        )
    with database.write() as connection:
        coil_id = _unresolved(connection, incident_id).coil_id
        resolve_incidents(connection, [(coil_id, ("resolved", time.time(), by, words, None, None))])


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


def _row(connection: Connection, incident_id: int) -> Row[*tuple[Any, ...]]:
    if 0 < incident_id < 2**31 and (
        row := connection.execute(select(incidents).filter_by(id=incident_id)).first()
    ):
        return row
    raise no_such_incident(incident_id)


def _unresolved(connection: Connection, incident_id: int) -> Row[*tuple[Any, ...]]:
    row = _row(connection, incident_id)
    if row.state == "resolved":
        raise FleetlensError(f"incident {incident_id} is already resolved ({row.resolution})")
    return row
