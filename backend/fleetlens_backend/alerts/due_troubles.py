"""When a trouble is told, and whose it is."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, func, select

from fleetlens_backend.alerts.queueing import AFTER_SERVICE, NOW, Due, has_outlasted_service, is_noticed
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.watch import more_may_fall_silent
from fleetlens_backend.fleet.silence import is_silent
from fleetlens_backend.fleet.troubles import IS_WORTH_TELLING, TROUBLES, is_standing
from fleetlens_backend.store.tables.alerts import notices
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import troubles, unit_settings, units
from fleetlens_backend.vending.machines import is_not_in_service

GATHER_SILENT_SECONDS = 120  # the longest that one silent unit waits for others lost with it

_ITS = notices.c.trouble_id == troubles.c.id
_SUBJECT = troubles.c["kind", "unit_id", "line_id"]
_ROUTE = func.coalesce(machines.c.route, lines.c.name, unit_settings.c.route).label("route")
STANDING_TROUBLES = (  # for `topic_of` and `route_of`
    select(troubles.c.id.label("trouble_id"), *_SUBJECT, troubles.c.raised_at, _ROUTE, units.c.heartbeat)
    .select_from(TROUBLES.outerjoin(unit_settings, unit_settings.c.unit == units.c.name))
    .where(IS_WORTH_TELLING)
)
# A unit may have fallen silent just before the server found that its broker was gone.
_IS_SURE = (troubles.c.kind != "silent") | is_silent(NOW)
_TELLABLE = STANDING_TROUBLES.where(is_not_in_service(NOW), _IS_SURE)
_NEW = _TELLABLE.where(troubles.c.alerted_at.is_(None))
_AFTER_SERVICE = _TELLABLE.where(has_outlasted_service(_ITS, troubles.c.alerted_at))

Found = Row[*tuple[Any, ...]]


def new_troubles(connection: Connection, settings: AlertSettings, now: float) -> Iterator[Due]:
    if not (rows := connection.execute(_NEW, {"now": now}).all()):
        return
    # A fault that comes and goes is told no more often than one that stays.
    since = now - settings.update_every
    lately = select(*_SUBJECT).where(is_standing() | (troubles.c.cleared_at > since), is_noticed(_ITS, since))
    told_lately = {tuple(row) for row in connection.execute(lately)}
    by_topic: defaultdict[str, list[Found]] = defaultdict(list)
    for row in rows:
        if (row.kind, row.unit_id, row.line_id) not in told_lately:
            by_topic[topic_of(row)].append(row)
    for topic, its in by_topic.items():
        waited = now - min(row.raised_at for row in its)
        if waited < settings.wait:
            continue
        if topic == "silent" and waited < GATHER_SILENT_SECONDS and more_may_fall_silent(connection, now):
            continue
        yield from (Due(topic, route_of(row), trouble_id=row.trouble_id) for row in its)


def troubles_after_service(connection: Connection, now: float) -> Iterator[Due]:
    for row in connection.execute(_AFTER_SERVICE, {"now": now}):
        yield Due(topic_of(row), route_of(row), trouble_id=row.trouble_id, reason=AFTER_SERVICE)


def topic_of(trouble: Found) -> str:
    if trouble.kind == "silent":
        return "silent"
    return f"{trouble.kind} {trouble.unit_id or trouble.line_id or 0}"


def route_of(trouble: Found) -> str | None:
    """A handheld belongs to no machine, and names its route itself."""
    route: str | None = trouble.route or msgspec.json.decode(trouble.heartbeat or "{}").get("route")
    return route
