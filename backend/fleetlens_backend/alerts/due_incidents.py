"""When an incident is told: after the wait, after service mode, and when nobody answers."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, Row, and_, bindparam, case, func, select

from fleetlens_backend.alerts.first_sight import IS_FROM_FIRST_ROUND, first_rounds
from fleetlens_backend.alerts.queueing import (
    AFTER_SERVICE,
    FIRST_SIGHT,
    NOW,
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
_LONG_AGO: Any = bindparam("long_ago", type_=Double)  # what happened before this has waited enough
_LATELY: Any = bindparam("lately", type_=Double)

Found = list[Row[*tuple[Any, ...]]]


class _Search:
    """Incidents by machine. One that is ripe takes its machine's other candidates along."""

    def __init__(self, is_candidate: ColumnElement[bool], is_ripe: ColumnElement[bool]) -> None:
        is_candidate &= (incidents.c.state == "open") & is_not_in_service(NOW)
        ripe = select(machines.c.id).select_from(INCIDENTS).where(is_candidate, is_ripe)
        self._ripe = ripe.distinct().limit(MOST_AT_ONCE // 2)
        self._theirs = (
            select(*incidents.c["id", "opened_by"], coils.c.machine_id, machines.c.route)
            .add_columns(IS_FROM_FIRST_ROUND.label("from_first_round"))
            .select_from(INCIDENTS)
            .where(is_candidate, coils.c.machine_id.in_(bindparam("machines", expanding=True)))
            .order_by(coils.c.machine_id, incidents.c.id)
        )

    def run(self, connection: Connection, **times: float) -> dict[int, Found]:
        if not (ripe := connection.scalars(self._ripe, times).all()):
            return {}
        found = connection.execute(self._theirs, {**times, "machines": ripe})
        return {key: list(rows) for key, rows in groupby(found, lambda row: row.machine_id)}


def _is_too_soon() -> ColumnElement[bool]:
    """Its machine has a standing incident that was told lately, or it is its own coil's, come back."""
    earlier, its_coil = incidents.alias(), coils.alias()
    update = (
        select(earlier.c.id)
        .join(its_coil, earlier.c.coil_id == its_coil.c.id)
        .where(
            its_coil.c.machine_id == machines.c.id,
            case((earlier.c.state != "resolved", earlier.c.alerted_at)) > _LATELY,
        )
    )
    relapse = select(earlier.c.id).where(
        earlier.c.coil_id == incidents.c.coil_id,
        earlier.c.resolution == FIXED,
        is_noticed(notices.c.incident_id == earlier.c.id, _LATELY),
    )
    return update.exists() | relapse.exists()


_WAS_HELD = incidents.c.raised_at < machines.c.service_until
_NEW = _Search(
    incidents.c.alerted_at.is_(None), _WAS_HELD | ((incidents.c.raised_at <= _LONG_AGO) & ~_is_too_soon())
)
# A machine that merely rests as it was found needs an approval, not a supervisor.
_AT_FIRST_SIGHT = (
    select(1).select_from(notices).where(_ITS, notices.c.reason == FIRST_SIGHT).correlate(incidents)
)
_UNANSWERED = _Search(
    and_(
        incidents.c.alerted_at.is_not(None),
        incidents.c.escalated_at.is_(None),
        is_not_in_service(_LONG_AGO),
        ~_AT_FIRST_SIGHT.exists(),
    ),
    incidents.c.alerted_at <= _LONG_AGO,
)
_AFTER_SERVICE = (
    select(incidents.c.id, coils.c.machine_id, machines.c.route)
    .select_from(INCIDENTS)
    .where(
        IS_UNRESOLVED,
        has_outlasted_service(_ITS, func.coalesce(*incidents.c["acknowledged_at", "alerted_at"])),
    )
    .limit(MOST_AT_ONCE)
)


def machine_topic(machine_id: int) -> str:
    return f"machine {machine_id}"


def new_incidents(connection: Connection, settings: AlertSettings, now: float) -> Iterator[Due]:
    found = _NEW.run(connection, now=now, long_ago=now - settings.wait, lately=now - settings.update_every)
    newcomers = [machine for machine, rows in found.items() if any(row.from_first_round for row in rows)]
    rounds = first_rounds(connection, newcomers, settings.wait, now)
    under_way = {machine for machine, first in rounds.items() if first.is_under_way}
    for row in _some(rows for machine, rows in found.items() if machine not in under_way):
        at_first_sight = row.from_first_round and rounds[row.machine_id].is_mostly_risky
        reason = FIRST_SIGHT if at_first_sight else None
        yield Due(machine_topic(row.machine_id), row.route, row.id, reason=reason, scanned_by=row.opened_by)


def incidents_after_service(connection: Connection, now: float) -> Iterator[Due]:
    """Those that were told, or taken in hand, before the service ended."""
    for row in connection.execute(_AFTER_SERVICE, {"now": now}):
        yield Due(machine_topic(row.machine_id), row.route, row.id, reason=AFTER_SERVICE)


def unanswered_incidents(connection: Connection, settings: AlertSettings, now: float) -> Iterator[Due]:
    if settings.escalate_after:
        for row in _some(
            _UNANSWERED.run(connection, now=now, long_ago=now - settings.escalate_after).values()
        ):
            yield Due(machine_topic(row.machine_id), row.route, row.id, escalation=True)


def _some(by_machine: Iterable[Found]) -> Found:
    """Whole machines, until there is enough for one transaction."""
    taken: Found = []
    for rows in by_machine:
        if len(taken) < MOST_AT_ONCE:
            taken += rows
    return taken
