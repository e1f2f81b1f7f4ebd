"""Turning what is due into a notice for each address that should hear of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, and_, bindparam, func, select

from fleetlens_backend.access.accounts import name_key
from fleetlens_backend.alerts.recipients import Address, Directory
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.alerts import notices
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.store.tables.dashboard import accounts
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.units import troubles

FIRST_SIGHT, AFTER_SERVICE = "first sight", "after service"  # the reasons for a notice that is not ordinary
OWN_SCAN_SECONDS = 1800  # for whoever scanned a machine to put it right before they too are told

# Building a query takes far longer than running it, and ingest shares the interpreter. So those that run
# in every round are built once, with this in the place of the time.
NOW: Any = bindparam("now", type_=Double)
NOTICED_AT = func.coalesce(notices.c.ended_at, notices.c.queued_at)

_COLUMNS = "address_id recipient channel topic incident_id trouble_id escalation reason not_before"
_NOTICES = Rows(notices, f"{_COLUMNS} state queued_at attempts")


@dataclass(frozen=True)
class Due:
    """An incident, a trouble or a day's round that someone should now hear of."""

    topic: str  # those that share one go out as one message
    route: str | None = None
    incident_id: int | None = None
    trouble_id: int | None = None
    escalation: bool = False
    reason: str | None = None
    scanned_by: str | None = None
    to: Address | None = None  # where it is for this address alone

    def recipients(self, directory: Directory) -> list[Address]:
        if self.to:
            return [self.to]
        return (directory.next_in_line if self.escalation else directory.owners)(self.route)


def queue(connection: Connection, due: list[Due], now: float) -> None:
    """Write a notice for each address that should hear, and take the subjects off the queue."""
    if not due:
        return
    directory, technician_of = Directory(connection), _technicians(connection, due)
    rows = []
    for each in due:
        about = (each.topic, each.incident_id, each.trouble_id, each.escalation, each.reason)
        # An address that was chosen earlier may have been removed since.
        for to in (to for to in each.recipients(directory) if to.id in directory.by_id):
            saw_it = each.scanned_by and directory.is_only_for(to, each.route, technician_of[each.scanned_by])
            not_before = now + OWN_SCAN_SECONDS if saw_it else None
            rows.append((to.id, to.recipient, to.channel, *about, not_before, "waiting", now, 0))
    _NOTICES.insert(connection, rows)
    for table, mark, ids in (
        (incidents, "alerted_at", [each.incident_id for each in due if not each.escalation]),
        (incidents, "escalated_at", [each.incident_id for each in due if each.escalation]),
        (troubles, "alerted_at", [each.trouble_id for each in due]),
    ):
        marks = [(each, now) for each in set(ids) if each]
        Rows(table, f"id {mark}").update(connection, marks, where=f"{mark} IS NULL")


def is_noticed(subject: ColumnElement[bool], since: float | ColumnElement[float]) -> ColumnElement[bool]:
    """Whether a notice that meets this condition has been queued or sent since then."""
    return (
        select(1)
        .select_from(notices)
        .where(subject, notices.c.state != "withdrawn", since <= NOTICED_AT)
        .correlate_except(notices)
        .exists()
    )


def has_outlasted_service(
    subject: ColumnElement[bool], known_at: ColumnElement[float]
) -> ColumnElement[bool]:
    """Whether its machine's service mode has ended since `known_at`, and nobody has heard of it since."""
    ended_at = machines.c.service_until
    return and_(known_at < ended_at, ended_at <= NOW, ~is_noticed(subject, ended_at))


def _technicians(connection: Connection, due: Iterable[Due]) -> dict[str, str]:
    """The technician behind each name that scanned: an account's, or else its namesake."""
    if not (names := {each.scanned_by for each in due if each.scanned_by}):
        return {}
    linked = {name_key(row.name): row.technician for row in connection.execute(select(accounts))}
    return {name: linked.get(name_key(name)) or name for name in names}
