"""Passing on what has not been sent yet, when routes, technicians or addresses change."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from fleetlens_backend.alerts.due_incidents import machine_topic
from fleetlens_backend.alerts.due_troubles import STANDING_TROUBLES, route_of, topic_of
from fleetlens_backend.alerts.queueing import AFTER_SERVICE, Due, queue
from fleetlens_backend.alerts.recipients import Address, Directory
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.alerts import notices, technicians
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import troubles
from fleetlens_backend.vending.incident_queries import INCIDENTS, IS_UNRESOLVED

ANYWAY_SECONDS = 60

_NOTICE = notices.c["id", "address_id", "recipient", "channel", "state", "escalation", "reason"]
_other = notices.alias()
_UNSENT = select(_other.c.id).where(_other.c.state != "sent")
_OF_INCIDENTS = (
    select(*_NOTICE, notices.c.incident_id, incidents.c.opened_by, coils.c.machine_id, machines.c.route)
    .select_from(INCIDENTS.join(notices, notices.c.incident_id == incidents.c.id))
    .where(IS_UNRESOLVED, _UNSENT.where(_other.c.incident_id == incidents.c.id).exists())
    .where((incidents.c.state == "open") | (notices.c.reason == AFTER_SERVICE))
)
_OF_TROUBLES = (
    STANDING_TROUBLES.add_columns(*_NOTICE)
    .join(notices, notices.c.trouble_id == troubles.c.id)
    .where(_UNSENT.where(_other.c.trouble_id == troubles.c.id).exists())
)

Notice = Row[*tuple[Any, ...]]


class Handovers(NamedTuple):
    stale: list[int]  # waiting notices that are no longer their addresses' business
    owed: list[Due]


class HandoverWatch:
    """Thousands of notices can wait all night, so it goes through them only when routing may have changed."""

    def __init__(self) -> None:
        self._settled: object = None  # the routing under which there was nothing to hand over

    def look(self, connection: Connection) -> Handovers | None:
        routing = (
            Directory(connection).by_id,
            connection.scalars(select(technicians.c.supervisor)).all(),
            connection.scalars(select(machines.c.route).order_by(machines.c.id)).all(),
            connection.scalar(select(server.c.revision)),
            connection.scalar(select(func.count()).where(notices.c.state == "withdrawn")),
            time.monotonic() // ANYWAY_SECONDS,  # a unit can name another route itself
        )
        if routing == self._settled:
            return None
        found = handovers(connection)
        self._settled = None if found else routing
        return found


def hand_over(connection: Connection, found: Handovers, now: float) -> None:
    withdrawn = [(each, "withdrawn", now) for each in found.stale]
    Rows(notices, "id state ended_at").update(connection, withdrawn, where="state = 'waiting'")
    queue(connection, found.owed, now)


def handovers(connection: Connection) -> Handovers | None:
    """An alert that never got to its addressee is owed to whoever has its route, for as long as it stands."""
    alerts: defaultdict[Due, list[Notice]] = defaultdict(list)
    for alert, notice in _unfinished(connection):
        alerts[alert].append(notice)
    if not alerts:
        return None
    directory, stale, owed = Directory(connection), [], []
    for alert, its in alerts.items():
        if all(notice.state == "sent" for notice in its):
            continue
        recipients = alert.recipients(directory)
        ids = {address.id for address in recipients}
        stale += [notice.id for notice in its if notice.state == "waiting" and notice.address_id not in ids]
        owed += [replace(alert, to=to) for to in recipients if not any(_covers(each, to) for each in its)]
    return Handovers(stale, owed) if stale or owed else None


def _covers(notice: Notice, address: Address) -> bool:
    if notice.state == "sent":
        return bool(notice.recipient == address.recipient or notice.channel == address.channel)
    is_theirs = (notice.address_id, notice.channel) == (address.id, address.channel)
    return is_theirs and notice.state != "withdrawn"


def _unfinished(connection: Connection) -> Iterator[tuple[Due, Notice]]:
    """Every notice of each standing incident or trouble that has one unsent."""
    for row in connection.execute(_OF_INCIDENTS):
        alert = Due(
            machine_topic(row.machine_id), row.route, row.incident_id, None, row.escalation, row.reason
        )
        is_first_word = not row.escalation and row.reason != AFTER_SERVICE
        yield replace(alert, scanned_by=row.opened_by) if row.opened_by and is_first_word else alert, row
    for row in connection.execute(_OF_TROUBLES):
        yield Due(topic_of(row), route_of(row), trouble_id=row.trouble_id, reason=row.reason), row
