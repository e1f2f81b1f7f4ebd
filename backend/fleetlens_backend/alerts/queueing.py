"""Deciding when new incidents and troubles are due, and turning them into notices."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, case, func, select

from fleetlens_backend.alerts.recipients import Directory
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.watch import more_may_fall_silent
from fleetlens_backend.fleet.troubles import (
    TROUBLES,
    is_standing,
)
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.alerts import notices
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import troubles, unit_settings, units
from fleetlens_backend.vending.incident_queries import INCIDENTS
from fleetlens_backend.vending.machines import is_not_in_service

GATHER_SILENT_SECONDS = 120  # the longest that one silent unit waits for others lost with it
MOST_AT_ONCE = 2000  # keeps each transaction short, as ingest waits behind it


@dataclass(frozen=True)
class Due:
    """An incident or a trouble that someone should now hear of."""

    topic: str  # those that share one go out as one message
    route: str | None
    incident_id: int | None = None
    trouble_id: int | None = None
    escalation: bool = False


def find_due(connection: Connection, settings: AlertSettings, now: float) -> list[Due]:
    return [*_due_incidents(connection, settings, now), *_due_troubles(connection, settings, now)]


def queue(connection: Connection, due: list[Due], now: float) -> None:
    """Write a notice for each address that should hear, and take the subjects off the queue."""
    if not due:
        return
    directory = Directory(connection)
    rows = [
        (to.id, to.recipient, to.channel, each.topic, each.incident_id, each.trouble_id, each.escalation)
        for each in due
        for to in (directory.next_in_line if each.escalation else directory.owners)(each.route)
    ]
    columns = "address_id recipient channel topic incident_id trouble_id escalation state queued_at attempts"
    Rows(notices, columns).insert(connection, [(*row, "waiting", now, 0) for row in rows])
    for table, mark, ids in (
        (incidents, "alerted_at", [each.incident_id for each in due if not each.escalation]),
        (incidents, "escalated_at", [each.incident_id for each in due if each.escalation]),
        (troubles, "alerted_at", [each.trouble_id for each in due]),
    ):
        Rows(table, f"id {mark}").update(connection, [(each, now) for each in ids if each])


def _due_incidents(connection: Connection, settings: AlertSettings, now: float) -> Iterator[Due]:
    is_new = incidents.c.alerted_at.is_(None)
    is_waiting = (incidents.c.state == "open") & is_not_in_service(now)
    # Only an incident that still stands makes the next one a mere update.
    earlier, its_coil = incidents.alias(), coils.alias()
    told_lately = (
        select(earlier.c.id)
        .join(its_coil, earlier.c.coil_id == its_coil.c.id)
        .where(
            its_coil.c.machine_id == machines.c.id,
            case((earlier.c.state != "resolved", earlier.c.alerted_at)) > now - settings.update_every,
        )
        .exists()
    )
    kinds: list[tuple[bool, ColumnElement[bool], ColumnElement[bool]]]
    kinds = [(False, is_new, (incidents.c.raised_at <= now - settings.wait) & ~told_lately)]
    if settings.escalate_after:
        is_unanswered = ~is_new & incidents.c.escalated_at.is_(None)
        kinds.append((True, is_unanswered, incidents.c.alerted_at <= now - settings.escalate_after))

    for escalation, is_candidate, is_ripe in kinds:
        # One ripe incident takes the rest of its machine along.
        ripe = select(machines.c.id).select_from(INCIDENTS).where(is_waiting, is_candidate, is_ripe)
        if machine_ids := set(connection.scalars(ripe.limit(MOST_AT_ONCE))):
            query = select(incidents.c.id, coils.c.machine_id, machines.c.route).select_from(INCIDENTS)
            query = query.where(is_waiting, is_candidate, coils.c.machine_id.in_(machine_ids))
            for row in connection.execute(query.order_by(incidents.c.id)):
                yield Due(f"machine {row.machine_id}", row.route, incident_id=row.id, escalation=escalation)


def _due_troubles(connection: Connection, settings: AlertSettings, now: float) -> Iterator[Due]:
    route = func.coalesce(machines.c.route, lines.c.name, unit_settings.c.route)
    standing = (
        select(troubles, route.label("route"), units.c.heartbeat)
        .select_from(TROUBLES.outerjoin(unit_settings, unit_settings.c.unit == units.c.name))
        .where(is_standing(), is_not_in_service(now))
        .where(func.coalesce(troubles.c.alerted_at, now) > now - settings.update_every - 1)
    )
    new: defaultdict[str, list[Row[Any]]] = defaultdict(list)
    told_lately = set()
    for row in connection.execute(standing.order_by(troubles.c.id)):
        topic = "silent" if row.kind == "silent" else f"{row.kind} {row.unit_id or row.line_id or 0}"
        if row.alerted_at is None:
            new[topic].append(row)
        elif row.kind != "silent" and row.alerted_at > now - settings.update_every:
            told_lately.add(topic)
    for topic, rows in new.items():
        waited = now - min(row.raised_at for row in rows)
        if topic in told_lately or waited < settings.wait:
            continue
        if topic == "silent" and waited < GATHER_SILENT_SECONDS and more_may_fall_silent(connection, now):
            continue
        for row in rows:
            yield Due(topic, row.route or _own_route(row.heartbeat), trouble_id=row.id)


def _own_route(heartbeat: str | None) -> str | None:
    """A handheld belongs to no machine, and names its route itself."""
    return msgspec.json.decode(heartbeat).get("route") if heartbeat else None
