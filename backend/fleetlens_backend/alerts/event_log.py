"""Reading events as other programs get them, and letting the oldest go."""

from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.logs import events
from fleetlens_backend.vending.incident_queries import OPENED_AT

KEPT_DAYS, MOST_KEPT = 30, 1_000_000
PRUNED_AT_ONCE = 20_000

_PLACE = (
    events.c.incident_id.label("id"),
    machines.c.name.label("machine"),
    *machines.c["site", "route"],
    *coils.c["slot", "side", "product"],
    *incidents.c["label", "tip_degrees"],
    OPENED_AT.label("opened_at"),
)
_PLACE_NAMES = [column.name for column in _PLACE]


@dataclass(frozen=True)
class Event:
    id: int
    type: str
    at: float
    data: dict[str, Any]


def events_after(connection: Connection, after: int, limit: int, kind: str | None = None) -> list[Event]:
    """Writers take turns, so no event can later appear behind one that has been read."""
    query = (
        select(*events.c["id", "type", "at", "data"], *_PLACE)
        .outerjoin(incidents, incidents.c.id == events.c.incident_id)
        .outerjoin(coils, coils.c.id == incidents.c.coil_id)
        .outerjoin(machines, machines.c.id == coils.c.machine_id)
        .where(events.c.id > after, *[events.c.type == kind] * (kind is not None))
    )
    found = []
    for number, name, at, data, *place in connection.execute(query.order_by(events.c.id).limit(limit)):
        about = dict(zip(_PLACE_NAMES, place, strict=True)) if place[0] else {}
        found.append(Event(number, name, at, about | msgspec.json.decode(data)))
    return found


def kept_ids(connection: Connection) -> tuple[int, int]:
    """Of the oldest event and the newest; 0 for both while there is none."""
    first, last = (connection.scalar(select(end(events.c.id))) or 0 for end in (func.min, func.max))
    return first, last


def expired_through(connection: Connection, now: float) -> int | None:
    """The last event of the next batch to delete. The newest stays, so that a copy numbers on from it."""
    first, last = kept_ids(connection)
    surplus = 0
    if last - first >= MOST_KEPT:
        newest = select(events.c.id).order_by(events.c.id.desc())
        surplus = connection.scalar(newest.offset(MOST_KEPT).limit(1)) or 0
    oldest = select(events.c.id, events.c.at).order_by(events.c.id).limit(PRUNED_AT_ONCE).subquery()
    is_spent = (oldest.c.id <= surplus) | (oldest.c.at < now - KEPT_DAYS * 86_400)
    through: int | None = connection.scalar(select(func.max(oldest.c.id)).where(is_spent, oldest.c.id < last))
    return through


def note_restore(connection: Connection, now: float) -> None:
    """Number on from far ahead: receivers would take the ids after the backup's for repeats."""
    number = max(kept_ids(connection)[1] + 1, int(now * 1000))
    connection.execute(events.insert().values(id=number, type="server.restored", at=now, data="{}"))
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.setval(func.pg_get_serial_sequence(events.name, "id"), number)))
