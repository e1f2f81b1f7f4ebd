"""Writing events for other programs, in the transaction that causes them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from fleetlens_backend.store.bulk import NULL, Rows
from fleetlens_backend.store.tables.logs import events

_EVENTS = Rows(events, "type at incident_id data")
_encode = msgspec.json.Encoder().encode


class NewEvent(NamedTuple):
    """An incident's event holds only the fields that may later change, since ingest writes it."""

    type: str
    data: Mapping[str, object]
    incident_id: int | None = None


def record_events(connection: Connection, new: Iterable[NewEvent], now: float) -> None:
    rows = [(kind, now, incident_id or NULL, _encode(data).decode()) for kind, data, incident_id in new]
    _EVENTS.insert(connection, rows)
