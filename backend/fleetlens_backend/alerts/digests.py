"""Gathering an address's waiting notices into messages, and recording what became of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, case, func, select

from fleetlens_backend.alerts.channels import Message
from fleetlens_backend.alerts.wording import Trouble, about_coils, about_troubles
from fleetlens_backend.fleet.troubles import (
    TROUBLES,
    is_standing,
)
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.alerts import addresses, notices
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_backend.vending.incident_queries import INCIDENTS, Incident, incident_query, read_incidents

TRIES_WITH_PICTURE = 3  # in case the picture is what the service refuses


@dataclass(frozen=True)
class Digest:
    """The waiting notices of one address on one topic."""

    message: Message | None  # None where all of it has been dealt with meanwhile
    told: list[int]
    outdated: list[int]


def _is_ready() -> ColumnElement[bool]:
    """Waiting, and not for the end of service mode."""
    unserviced = machines.c.service_until > bindparam("now")
    held_incident = (
        select(1).select_from(INCIDENTS).where(incidents.c.id == notices.c.incident_id, unserviced)
    )
    held_trouble = select(1).select_from(TROUBLES).where(troubles.c.id == notices.c.trouble_id, unserviced)
    is_held = held_incident.correlate(notices).exists() | held_trouble.correlate(notices).exists()
    return (notices.c.state == "waiting") & ~is_held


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
_FAULTS = (
    incident_query(now=0)  # no message says whether one is overdue
    .where(coils.c.machine_id.in_(bindparam("machines", expanding=True)), incidents.c.state != "resolved")
    .order_by(coils.c.slot, coils.c.side)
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
        notices.c.id,
        troubles.c.kind,
        troubles.c.detail,
        units.c.name,
        machines.c.name,
        lines.c.name,
        func.coalesce(machines.c.site, lines.c.site),
        case((troubles.c.kind == "silent", units.c.heard_at), else_=troubles.c.raised_at),
    )
    .select_from(TROUBLES.join(notices, notices.c.trouble_id == troubles.c.id))
    .where(_READY, _THEIRS, notices.c.topic == bindparam("topic"), is_standing())
    .order_by(units.c.name, troubles.c.id)
)
_ONE_ADDRESS = addresses.update().where(addresses.c.id == bindparam("address"))
_WORKS = _ONE_ADDRESS.where(addresses.c.error.is_not(None)).values(error=None, failing_since=None)
_FAILS = _ONE_ADDRESS.values(
    error=bindparam("why"), failing_since=func.coalesce(addresses.c.failing_since, bindparam("now"))
)


def backlogs(connection: Connection, now: float) -> dict[int, int]:
    """How many notices are ready for each address that has any."""
    return {row[0]: row[1] for row in connection.execute(_BACKLOGS, {"now": now})}


def next_digests(
    connection: Connection, address_id: int, most: int, public_url: str | None, now: float
) -> list[Digest]:
    """Up to `most` digests, worded from the state of things now."""
    theirs = {"address": address_id, "now": now}
    topics = list(set(connection.scalars(_NEXT_TOPICS, theirs | {"most": most})))
    if not topics:
        return []
    of_machine: defaultdict[int, list[Row[Any]]] = defaultdict(list)
    of_trouble: defaultdict[str, list[int]] = defaultdict(list)
    for notice in connection.execute(_NOTICES, theirs | {"topics": topics}):
        if notice.incident_id is None:
            of_trouble[notice.topic].append(notice.id)
        else:
            of_machine[int(notice.topic.removeprefix("machine "))].append(notice)

    digests = _coil_digests(connection, of_machine, public_url, now) if of_machine else []
    for topic, ids in of_trouble.items():
        standing = {
            row[0]: Trouble(*row[1:]) for row in connection.execute(_TROUBLES, theirs | {"topic": topic})
        }
        message = about_troubles(list(standing.values()), now, public_url) if standing else None
        digests.append(Digest(message, list(standing), [each for each in ids if each not in standing]))
    return digests


def _coil_digests(
    connection: Connection, of_machine: dict[int, list[Row[Any]]], public_url: str | None, now: float
) -> list[Digest]:
    faults: defaultdict[int, list[Incident]] = defaultdict(list)
    unanswered = set()
    for fault in read_incidents(connection, _FAULTS, {"machines": list(of_machine)}):
        faults[fault.machine_id].append(fault)
        if fault.state == "open":
            unanswered.add(fault.id)
    jpegs = {row.id: row.jpeg for row in connection.execute(_PICTURES, {"incidents": list(unanswered)})}

    digests = []
    for machine_id, waiting in of_machine.items():
        news, message = [notice for notice in waiting if notice.incident_id in unanswered], None
        if news:
            escalation = any(notice.escalation for notice in news)
            new_ids = {notice.incident_id for notice in news}
            new_first = sorted(faults[machine_id], key=lambda fault: fault.id not in new_ids)
            message = about_coils(new_first, now, public_url, escalation=escalation)
            if min(notice.attempts for notice in news) < TRIES_WITH_PICTURE:
                message = replace(message, jpeg=jpegs.get(new_first[0].id))
        outdated = [notice.id for notice in waiting if notice.incident_id not in unanswered]
        digests.append(Digest(message, [notice.id for notice in news], outdated))
    return digests


def record(
    connection: Connection, address_id: int, outcomes: Sequence[tuple[Digest, str | None]], now: float
) -> None:
    """Note each digest as sent, or with its error as failed."""
    ended = [(each, "withdrawn", now) for digest, _ in outcomes for each in digest.outdated]
    ended += [(each, "sent", now) for digest, error in outcomes if not error for each in digest.told]
    Rows(notices, "id state ended_at").update(connection, ended)
    if failed := [{"notice": each} for digest, error in outcomes if error for each in digest.told]:
        one_notice = notices.update().where(notices.c.id == bindparam("notice"))
        connection.execute(one_notice.values(attempts=notices.c.attempts + 1), failed)
    if errors := [error for digest, error in outcomes if digest.message]:
        record_health(connection, address_id, next(filter(None, errors), None), now)


def record_health(connection: Connection, address_id: int, error: str | None, now: float) -> None:
    if error:
        connection.execute(_FAILS, {"address": address_id, "why": error, "now": now})
    else:
        connection.execute(_WORKS, {"address": address_id})
