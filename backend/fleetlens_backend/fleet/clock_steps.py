"""Bringing stored times back to the present, after the server's clock ran ahead and was put right."""

from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, case, func, select

from fleetlens_backend.store.tables.alerts import addresses, notices, receivers
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.units import gaps, troubles, units

SLACK_SECONDS = 5.0  # between this clock and that of another computer on the same database

_PICTURES_AT_ONCE = 200


class Stamp(NamedTuple):
    """A column that was set to "now", and a deadline that was reckoned from it."""

    column: Column[Any]
    deadline: Column[Any] | None = None


UNIT_STAMPS = [*map(Stamp, units.c["heard_at", "last_reading_at", "retired_at"])]
_STAMPS = [
    *UNIT_STAMPS,
    *map(Stamp, incidents.c["raised_at", "alerted_at", "escalated_at", "acknowledged_at"]),
    *map(Stamp, troubles.c["raised_at", "alerted_at", "cleared_at"]),
    Stamp(notices.c.queued_at, notices.c.not_before),
    Stamp(notices.c.ended_at),
    Stamp(addresses.c.failing_since),
    Stamp(receivers.c.failing_since),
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
    """The alerter and the responder each call it on seeing the step, in either order."""
    _pull_back_reports(connection, now)
    for column, deadline in stamps:
        values: dict[Column[Any], object] = {column: now}
        if deadline is not None:
            values[deadline] = deadline - column + now
        connection.execute(column.table.update().where(column > now + SLACK_SECONDS).values(values))


def _pull_back_reports(connection: Connection, now: float) -> None:
    """What units reported keeps its spacing: it moves by as much as the latest heartbeat lies ahead."""
    soon = now + SLACK_SECONDS
    latest = connection.scalar(select(func.max(units.c.heard_at))) or 0
    if latest <= soon:
        return
    step = latest - now

    def moved(time: Column[float]) -> ColumnElement[float]:
        return case((time > latest, now), (time > soon, time - step), else_=time)

    times = {time: moved(time) for time in units.c["heard_at", "synced_until", "last_reading_at"]}
    connection.execute(
        units.update()
        .where(units.c.heard_at > soon)
        .values({**times, units.c.silent_at: units.c.silent_at - step})
    )
    span = {time: moved(time) for time in gaps.c["started_at", "ended_at"]}
    connection.execute(gaps.update().where(gaps.c.ended_at > soon).values(span))
    # Their times have no index, but those from the future are among the last to have come.
    last = connection.scalar(select(func.max(pictures.c.id))) or 0
    for newest in range(last, 0, -_PICTURES_AT_ONCE):
        ahead = pictures.c.id.between(newest - _PICTURES_AT_ONCE + 1, newest) & (pictures.c.at > soon)
        if not connection.execute(pictures.update().where(ahead).values(at=moved(pictures.c.at))).rowcount:
            break
