"""What has been sent, what waits and what fails. Nothing here holds a whole address."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, true

from fleetlens_backend.alerts.channels import channel_name
from fleetlens_backend.alerts.recipients import CATCH_ALL, Directory
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.alerts import addresses, notices, technicians
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_core.vocabulary import coil_name


@dataclass(frozen=True)
class Notice:
    """One address being told of one incident or trouble."""

    about: str
    recipient: str
    channel: str
    state: str  # waiting, failing, sent, or withdrawn (no longer needed)
    at: float  # when it was sent or withdrawn, or else queued
    escalation: bool
    attempts: int  # that failed
    error: str | None


@dataclass(frozen=True)
class Failure:
    """An address whose last message did not go."""

    recipient: str
    channel: str
    since: float
    error: str
    waiting: int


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
    with database.read() as connection:
        return [
            Failure(row.name or CATCH_ALL, channel_name(row.url), row.failing_since, row.error, row.waiting)
            for row in connection.execute(query)
        ]


def nobody_is_told(database: Database) -> bool:
    """Whether no address would hear of anything, so that every alert goes only to the server's log."""
    with database.read() as connection:
        return Directory(connection).tells_nobody()


def _notices(database: Database, which: ColumnElement[bool], limit: int | None) -> list[Notice]:
    query = (
        select(
            notices,
            addresses.c.error,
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
        .outerjoin(lines, troubles.c.line_id == lines.c.id)
        .where(which)
        .order_by(notices.c.id.desc())
        .limit(limit)
    )
    with database.read() as connection:
        return [
            Notice(
                about=f"{row.name}: {row.kind or coil_name(row.slot, row.side)}",
                recipient=row.recipient,
                channel=row.channel,
                state="failing" if row.state == "waiting" and row.error else row.state,
                at=row.ended_at or row.queued_at,
                escalation=row.escalation,
                attempts=row.attempts,
                error=row.error if row.state == "waiting" else None,
            )
            for row in connection.execute(query)
        ]
