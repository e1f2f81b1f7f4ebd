"""Bringing stored times back to the present, after the server's clock ran ahead and was put right."""

from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, select

from fleetlens_backend.store.tables.alerts import addresses, notices, receivers
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.units import troubles, units

SLACK_SECONDS = 5.0  # between this clock and that of another computer on the same database


class Stamp(NamedTuple):
    """A column that was set to "now", and a deadline that was reckoned from it."""

    column: Column[Any]
    deadline: Column[Any] | None = None


_STAMPS = [
    *map(Stamp, incidents.c["raised_at", "alerted_at", "escalated_at", "acknowledged_at"]),
    *map(Stamp, troubles.c["raised_at", "alerted_at", "cleared_at"]),
    Stamp(notices.c.queued_at, notices.c.not_before),
    Stamp(notices.c.ended_at),
    Stamp(addresses.c.failing_since),
    Stamp(receivers.c.failing_since),
    Stamp(units.c.heard_at, units.c.silent_at),
    Stamp(units.c.last_reading_at),
    Stamp(machines.c.service_from, machines.c.service_until),
    Stamp(machines.c.first_seen_at),
]


def stamps_ahead(connection: Connection, now: float) -> list[Stamp]:
    """Few of these columns have an index, so the search is kept out of the write."""
    return [
        stamp
        for stamp in _STAMPS
        if connection.scalar(select(stamp.column).where(stamp.column > now + SLACK_SECONDS).limit(1))
    ]


def pull_back(connection: Connection, stamps: list[Stamp], now: float) -> None:
    for column, deadline in stamps:
        values: dict[Column[Any], object] = {column: now}
        if deadline is not None:
            values[deadline] = deadline - column + now
        connection.execute(column.table.update().where(column > now + SLACK_SECONDS).values(values))
