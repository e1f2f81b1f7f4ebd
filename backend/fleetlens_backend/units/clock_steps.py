"""Putting right what was stored about units while the server's clock ran ahead."""

from sqlalchemy import Column, ColumnElement, Connection, case, func, select

from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.units import gaps, units

SLACK_SECONDS = 5.0  # a smaller step back does no harm
PICTURES_AT_ONCE = 200


def pull_back(connection: Connection, now: float) -> None:
    """Move times that lie in the future back, by as much as the latest heartbeat lies ahead."""
    soon = now + SLACK_SECONDS
    connection.execute(units.update().where(units.c.retired_at > soon).values(retired_at=now))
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
    for newest in range(last, 0, -PICTURES_AT_ONCE):
        ahead = pictures.c.id.between(newest - PICTURES_AT_ONCE + 1, newest) & (pictures.c.at > soon)
        if not connection.execute(pictures.update().where(ahead).values(at=moved(pictures.c.at))).rowcount:
            break
