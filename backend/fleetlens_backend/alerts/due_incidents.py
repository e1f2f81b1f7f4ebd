"""When an incident is told: after the wait, after service mode, and when nobody answers."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, case, func, select

from fleetlens_backend.alerts.first_sight import IS_FROM_FIRST_ROUND, first_rounds
from fleetlens_backend.alerts.queueing import (
    AFTER_SERVICE,
    FIRST_SIGHT,
    Due,
    has_outlasted_service,
    is_noticed,
)
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.store.tables.alerts import notices
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incident_queries import INCIDENTS, IS_UNRESOLVED
from fleetlens_backend.vending.incident_writes import FIXED
from fleetlens_backend.vending.machines import is_not_in_service

MOST_AT_ONCE = 2000  # keeps each transaction short, as ingest waits behind it

_ITS = notices.c.incident_id == incidents.c.id
_IS_OPEN = incidents.c.state == "open"
_IS_NEW = _IS_OPEN & incidents.c.alerted_at.is_(None)

Rows = list[Row[*tuple[Any, ...]]]


def machine_topic(machine_id: int) -> str:
    return f"machine {machine_id}"


def new_incidents(connection: Connection, settings: AlertSettings, now: float) -> Iterator[Due]:
    is_ripe = (incidents.c.raised_at <= now - settings.wait) & ~_is_too_soon(now - settings.update_every)
    found = _by_machine(connection, _IS_NEW, is_ripe | _is_service_over(now), now)
    newcomers = [machine for machine, rows in found.items() if any(row.from_first_round for row in rows)]
    rounds, room = first_rounds(connection, newcomers, settings.wait, now), MOST_AT_ONCE
    for machine_id, rows in found.items():
        first = rounds.get(machine_id)
        if room > 0 and not (first and first.is_under_way):
            room -= len(rows)
            for row in rows:
                reason = FIRST_SIGHT if first and first.is_mostly_risky and row.from_first_round else None
                yield Due(
                    machine_topic(machine_id), row.route, row.id, reason=reason, scanned_by=row.opened_by
                )


def incidents_after_service(connection: Connection, now: float) -> Iterator[Due]:
    """Those that were told, or taken in hand, before the service ended."""
    known_at = func.coalesce(incidents.c.acknowledged_at, incidents.c.alerted_at)
    is_due = IS_UNRESOLVED & has_outlasted_service(_ITS, known_at, now)
    query = select(incidents.c.id, coils.c.machine_id, machines.c.route).select_from(INCIDENTS).where(is_due)
    for row in connection.execute(query.order_by(coils.c.machine_id).limit(MOST_AT_ONCE)):
        yield Due(machine_topic(row.machine_id), row.route, row.id, reason=AFTER_SERVICE)


def unanswered_incidents(connection: Connection, settings: AlertSettings, now: float) -> Iterator[Due]:
    """A machine that merely rests as it was found needs an approval, not a supervisor."""
    if not settings.escalate_after:
        return
    long_ago = now - settings.escalate_after
    at_first_sight = select(1).select_from(notices).where(_ITS, notices.c.reason == FIRST_SIGHT)
    is_unanswered = and_(
        _IS_OPEN,
        incidents.c.alerted_at.is_not(None),
        incidents.c.escalated_at.is_(None),
        is_not_in_service(long_ago),
        ~at_first_sight.correlate(incidents).exists(),
    )
    room = MOST_AT_ONCE
    for machine_id, rows in _by_machine(
        connection, is_unanswered, incidents.c.alerted_at <= long_ago, now
    ).items():
        if room > 0:
            room -= len(rows)
            yield from (Due(machine_topic(machine_id), row.route, row.id, escalation=True) for row in rows)


def _by_machine(
    connection: Connection, is_candidate: ColumnElement[bool], is_ripe: ColumnElement[bool], now: float
) -> dict[int, Rows]:
    """One ripe incident takes the rest of its machine along."""
    is_candidate &= is_not_in_service(now)
    ripe = select(machines.c.id).select_from(INCIDENTS).where(is_candidate, is_ripe)
    if not (machine_ids := connection.scalars(ripe.distinct().limit(MOST_AT_ONCE // 2)).all()):
        return {}
    query = (
        select(*incidents.c["id", "opened_by"], coils.c.machine_id, machines.c.route)
        .add_columns(IS_FROM_FIRST_ROUND.label("from_first_round"))
        .select_from(INCIDENTS)
        .where(is_candidate, coils.c.machine_id.in_(machine_ids))
        .order_by(coils.c.machine_id, incidents.c.id)
    )
    return {key: list(rows) for key, rows in groupby(connection.execute(query), lambda row: row.machine_id)}


def _is_service_over(now: float) -> ColumnElement[bool]:
    return (incidents.c.raised_at < machines.c.service_until) & (machines.c.service_until <= now)


def _is_too_soon(since: float) -> ColumnElement[bool]:
    """Its machine has a standing incident that was told lately, or it is its own coil's, come back."""
    earlier, its_coil = incidents.alias(), coils.alias()
    update = (
        select(earlier.c.id)
        .join(its_coil, earlier.c.coil_id == its_coil.c.id)
        .where(
            its_coil.c.machine_id == machines.c.id,
            case((earlier.c.state != "resolved", earlier.c.alerted_at)) > since,
        )
    )
    relapse = select(earlier.c.id).where(
        earlier.c.coil_id == incidents.c.coil_id,
        earlier.c.resolution == FIXED,
        is_noticed(notices.c.incident_id == earlier.c.id, since),
    )
    return update.exists() | relapse.exists()
