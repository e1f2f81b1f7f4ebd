"""Gathering an address's waiting notices into messages."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, case, func, select

from fleetlens_backend.alerts.fitting import Message
from fleetlens_backend.alerts.mornings import round_message
from fleetlens_backend.alerts.queueing import AFTER_SERVICE, FIRST_SIGHT, OWN_SCAN_SECONDS
from fleetlens_backend.alerts.recipients import Address
from fleetlens_backend.alerts.wording import Trouble, about_coils, about_first_sight, about_troubles
from fleetlens_backend.fleet.troubles import IS_WORTH_TELLING, TROUBLES
from fleetlens_backend.store.tables.alerts import notices
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_backend.vending.incident_queries import INCIDENTS, Incident, incident_query, read_incidents
from fleetlens_core.names import natural

TRIES_WITH_PICTURE = 3  # in case the picture is what the service refuses


@dataclass(frozen=True)
class Digest:
    """The waiting notices of one address on one topic."""

    message: Message | None  # None where all of it has been dealt with meanwhile
    told: list[Row[Any]]
    outdated: list[int]

    @property
    def reached(self) -> frozenset[str]:
        """The recipients that have had all of it."""
        return frozenset.intersection(*(frozenset(notice.reached.split()) for notice in self.told))


def _is_ready() -> ColumnElement[bool]:
    """Waiting, and neither for its time nor for the end of service mode."""
    unserviced = machines.c.service_until > bindparam("now")
    held_incident = (
        select(1).select_from(INCIDENTS).where(incidents.c.id == notices.c.incident_id, unserviced)
    )
    held_trouble = select(1).select_from(TROUBLES).where(troubles.c.id == notices.c.trouble_id, unserviced)
    is_held = held_incident.correlate(notices).exists() | held_trouble.correlate(notices).exists()
    # A wait longer than any that is ever set was set by a clock that has since been put right.
    is_early = (func.coalesce(notices.c.not_before, 0) - bindparam("now")).between(
        0.001, OWN_SCAN_SECONDS + 1
    )
    return (notices.c.state == "waiting") & ~is_early & ~is_held


# Built once: a burst runs each of these hundreds of times a second.
_READY = _is_ready()
_THEIRS = notices.c.address_id == bindparam("address")
_BACKLOGS = select(notices.c.address_id, func.count()).where(_READY).group_by(notices.c.address_id)
# What has failed goes last, so that one message which a service refuses cannot block the others.
_NEXT_TOPICS = (
    select(notices.c.topic)
    .where(_READY, _THEIRS)
    .order_by(notices.c.attempts, notices.c.id)
    .limit(bindparam("most"))
)
_NOTICES = select(notices).where(_READY, _THEIRS, notices.c.topic.in_(bindparam("topics", expanding=True)))
_FAULTS = incident_query(now=0).where(  # no message says whether one is overdue
    coils.c.machine_id.in_(bindparam("machines", expanding=True)), incidents.c.state != "resolved"
)
_PICTURES = (
    select(incidents.c.id, pictures.c.jpeg)
    .join(
        pictures,
        (pictures.c.run_id == incidents.c.opened_run_id) & (pictures.c.seq == incidents.c.opened_seq),
    )
    .where(incidents.c.id.in_(bindparam("incidents", expanding=True)))
)
_TROUBLES = (
    select(
        troubles.c.id,
        troubles.c.kind,
        troubles.c.detail,
        units.c.name,
        machines.c.name,
        lines.c.name,
        func.coalesce(machines.c.site, lines.c.site),
        case((troubles.c.kind == "silent", units.c.heard_at), else_=troubles.c.raised_at),
    )
    .select_from(TROUBLES.join(notices, notices.c.trouble_id == troubles.c.id))
    .where(_READY, _THEIRS, notices.c.topic == bindparam("topic"), IS_WORTH_TELLING)
    .order_by(units.c.name, troubles.c.id)
)
_COILS_SEEN = select(func.count(coils.c.seen_at)).where(
    coils.c.machine_id == bindparam("machine"), coils.c.retired_at.is_(None)
)


def backlogs(connection: Connection, now: float) -> dict[int, int]:
    """How many notices are ready for each address that has any."""
    return {row[0]: row[1] for row in connection.execute(_BACKLOGS, {"now": now})}


def next_digests(
    connection: Connection, address: Address, most: int, public_url: str | None, now: float
) -> list[Digest]:
    """Up to `most` digests, worded from the state of things now."""
    theirs = {"address": address.id, "now": now}
    topics = list(set(connection.scalars(_NEXT_TOPICS, theirs | {"most": most})))
    of_machine: defaultdict[int, list[Row[Any]]] = defaultdict(list)
    others: defaultdict[str, list[Row[Any]]] = defaultdict(list)
    for notice in connection.execute(_NOTICES, theirs | {"topics": topics}):
        if notice.incident_id is None:
            others[notice.topic].append(notice)
        else:
            of_machine[int(notice.topic.removeprefix("machine "))].append(notice)

    digests = _coil_digests(connection, of_machine, public_url, now) if of_machine else []
    for topic, waiting in others.items():
        if waiting[0].trouble_id is None:
            message = round_message(connection, address, topic, public_url, now)
            news = waiting if message else []
        else:
            found = connection.execute(_TROUBLES, theirs | {"topic": topic})
            standing = {row[0]: Trouble(*row[1:]) for row in found}
            message = about_troubles(list(standing.values()), now, public_url) if standing else None
            news = [notice for notice in waiting if notice.trouble_id in standing]
        digests.append(_digest(message, news, waiting))
    return digests


def _coil_digests(
    connection: Connection, of_machine: dict[int, list[Row[Any]]], public_url: str | None, now: float
) -> list[Digest]:
    faults: defaultdict[int, list[Incident]] = defaultdict(list)
    for fault in read_incidents(connection, _FAULTS, {"machines": list(of_machine)}):
        faults[fault.machine_id].append(fault)
    noticed = [notice.incident_id for waiting in of_machine.values() for notice in waiting]
    jpegs = {row.id: row.jpeg for row in connection.execute(_PICTURES, {"incidents": noticed})}

    digests = []
    for machine_id, waiting in of_machine.items():
        states = {fault.id: fault.state for fault in faults[machine_id]}
        news, message = [each for each in waiting if _is_news(each, states.get(each.incident_id))], None
        new_ids, reasons = {notice.incident_id for notice in news}, {notice.reason for notice in news}
        escalation = any(notice.escalation for notice in news)
        new_first = sorted(
            faults[machine_id], key=lambda fault: (fault.id not in new_ids, natural(fault.coil))
        )
        if FIRST_SIGHT in reasons and not escalation:
            seen = connection.scalar(_COILS_SEEN, {"machine": machine_id}) or 0
            message = about_first_sight(new_first, seen, now, public_url)
        elif news:
            serviced = AFTER_SERVICE in reasons
            message = about_coils(new_first, now, public_url, escalation=escalation, serviced=serviced)
            if min(notice.attempts for notice in news) < TRIES_WITH_PICTURE:
                message = replace(message, jpeg=jpegs.get(new_first[0].id))
        digests.append(_digest(message, news, waiting))
    return digests


def _is_news(notice: Row[Any], state: str | None) -> bool:
    return state == "open" or (state == "acknowledged" and notice.reason == AFTER_SERVICE)


def _digest(message: Message | None, news: list[Row[Any]], waiting: list[Row[Any]]) -> Digest:
    told = {notice.id for notice in news}
    return Digest(message, news, [notice.id for notice in waiting if notice.id not in told])
