"""What has been sent, what waits and what fails. Nothing here holds a whole address."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, func, literal, select, true

from fleetlens_backend.alerts.channels import channel_name
from fleetlens_backend.alerts.receivers import RECEIVER
from fleetlens_backend.alerts.recipients import CATCH_ALL, LOG, Directory
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.alerts import addresses, notices, receivers, technicians
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.logs import events
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_core.names import natural
from fleetlens_core.vocabulary import coil_name

AlertState = Literal["sent", "waiting", "failing", "nobody"]

_BEST_FIRST: tuple[AlertState, ...] = ("sent", "failing", "waiting", "nobody")


@dataclass(frozen=True)
class Notice:
    """One address being told of one incident or trouble."""

    about: str
    recipient: str
    channel: str
    state: str  # waiting, failing, sent, unconfirmed (it may have arrived) or withdrawn (no longer needed)
    at: float  # when it was sent or withdrawn, or else queued
    escalation: bool
    attempts: int  # that failed
    error: str | None
    waits_for: str | None = None  # quiet hours, service mode or their own scan


@dataclass(frozen=True)
class Failure:
    """An address whose last message did not go, or a receiver whose last event did not."""

    recipient: str
    channel: str
    since: float
    error: str
    waiting: int


@dataclass(frozen=True)
class Untold:
    """A route or a line whose alerts reach nobody."""

    kind: Literal["route", "line"]
    name: str | None  # None for the machines with no route
    machines: int
    why: Literal["no address", "failing"]


def alert_states(database: Database, incident_ids: Collection[int]) -> dict[int, AlertState]:
    """How far each incident's alert has got: sent, if anyone has it. One that is not due yet is left out."""
    query = (
        select(*notices.c["incident_id", "address_id", "state"], addresses.c.error)
        .outerjoin(addresses, notices.c.address_id == addresses.c.id)
        .where(notices.c.incident_id.in_(incident_ids), notices.c.state != "withdrawn")
    )
    states: dict[int, AlertState] = {}
    with database.read() as connection:
        for row in connection.execute(query):
            incident_id, address_id, state, error = tuple[Any, ...](row)
            if address_id == LOG.id:
                state = "nobody"
            elif state == "unconfirmed" or (state == "waiting" and error):
                state = "failing"
            states[incident_id] = min(state, states.get(incident_id, state), key=_BEST_FIRST.index)
    return states


def untold(database: Database) -> list[Untold]:
    """The routes and lines that no alert can leave."""
    routes = select(machines.c.route, func.count()).where(machines.c.retired_at.is_(None))
    with database.read() as connection:
        directory = Directory(connection)
        failing = set(connection.scalars(select(addresses.c.id).where(addresses.c.error.is_not(None))))
        places: list[tuple[Any, str | None, int]] = [
            *(("route", *row) for row in connection.execute(routes.group_by(machines.c.route))),
            *(
                ("line", name, 0)
                for name in connection.scalars(select(lines.c.name).filter_by(retired_at=None))
            ),
        ]
    found = []
    for kind, name, count in sorted(places, key=lambda place: natural(place[1] or "")):
        owners = {address.id for address in directory.owners(name)}
        if LOG.id in owners or owners <= failing:
            found.append(Untold(kind, name, count, "no address" if LOG.id in owners else "failing"))
    return found


def told_about(database: Database, incident_id: int) -> list[Notice]:
    """Oldest first."""
    return _notices(database, notices.c.incident_id == incident_id, None)[::-1]


def recent_notices(database: Database, limit: int = 50) -> list[Notice]:
    """Newest first."""
    return _notices(database, true(), limit)


def failures(database: Database) -> list[Failure]:
    waiting = select(func.count()).where(notices.c.state == "waiting", notices.c.address_id == addresses.c.id)
    query = (
        select(technicians.c.name, addresses, waiting.scalar_subquery().label("waiting"))
        .select_from(addresses.outerjoin(technicians))
        .where(addresses.c.error.is_not(None))
        .order_by(addresses.c.failing_since)
    )
    untaken = select(func.count()).where(events.c.id > receivers.c.sent_through).scalar_subquery()
    failing = select(literal(RECEIVER).label("name"), receivers, untaken.label("waiting"))
    failing = failing.where(receivers.c.error.is_not(None))
    with database.read() as connection:
        return [
            Failure(row.name or CATCH_ALL, channel_name(row.url), row.failing_since, row.error, row.waiting)
            for row in (*connection.execute(query), *connection.execute(failing))
        ]


def nobody_is_told(database: Database) -> bool:
    """Whether no address would hear of anything, so that every alert goes only to the server's log."""
    with database.read() as connection:
        return Directory(connection).tells_nobody()


def _notices(database: Database, which: ColumnElement[bool], limit: int | None) -> list[Notice]:
    now, its_machine = time.time(), machines.alias()
    query = (
        select(
            notices,
            addresses.c.error,
            func.coalesce(machines.c.service_until, its_machine.c.service_until).label("service_until"),
            coils.c.slot,
            coils.c.side,
            troubles.c.kind,
            func.coalesce(machines.c.name, units.c.name, lines.c.name, "server").label("name"),
        )
        .outerjoin(addresses, notices.c.address_id == addresses.c.id)
        .outerjoin(incidents, notices.c.incident_id == incidents.c.id)
        .outerjoin(coils, incidents.c.coil_id == coils.c.id)
        .outerjoin(machines, coils.c.machine_id == machines.c.id)
        .outerjoin(troubles, notices.c.trouble_id == troubles.c.id)
        .outerjoin(units, troubles.c.unit_id == units.c.id)
        .outerjoin(its_machine, units.c.machine_id == its_machine.c.id)
        .outerjoin(lines, troubles.c.line_id == lines.c.id)
        .where(which)
        .order_by(notices.c.id.desc())
        .limit(limit)
    )
    with database.read() as connection:
        quiet = {each.id for each in Directory(connection).by_id.values() if each.is_quiet(now)}
        return [
            Notice(
                about=_about(row),
                recipient=row.recipient,
                channel=row.channel,
                state="failing" if row.state == "waiting" and row.error else row.state,
                at=row.ended_at or row.queued_at,
                escalation=row.escalation,
                attempts=row.attempts,
                error=row.error if row.state == "waiting" else None,
                waits_for=_waits_for(row, quiet, now) if row.state == "waiting" else None,
            )
            for row in connection.execute(query)
        ]


def _about(notice: Row[*tuple[Any, ...]]) -> str:
    if notice.kind or notice.slot:
        return f"{notice.name}: {notice.kind or coil_name(notice.slot, notice.side)}"
    return "The day's round"


def _waits_for(notice: Row[*tuple[Any, ...]], quiet: set[int], now: float) -> str | None:
    if (notice.service_until or 0) > now:
        return "service mode"
    if (notice.not_before or 0) > now and not notice.attempts:
        return "their own scan"
    return "quiet hours" if notice.address_id in quiet else None
