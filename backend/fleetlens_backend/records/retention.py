"""Pruning old readings and pictures, a few at a time. Tallies, incidents and stored ranges stay."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select

from fleetlens_backend.store.database import Database, DatabaseUnavailable, DiskFull
from fleetlens_backend.store.space import bytes_on_disk, release_room, set_room_aside, shrink_some
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.readings import readings
from fleetlens_core.errors import FleetlensError

READINGS_AT_ONCE, PICTURES_AT_ONCE = 5000, 50

_NO_MORE = 2**62  # beyond every id


def check_keep_days(keep_days: float | None, *, whole_day: bool = False) -> None:
    """None keeps everything."""
    if keep_days is not None and not (keep_days >= 1 if whole_day else keep_days > 0):
        least = "at least 1" if whole_day else "more than 0"
        raise FleetlensError(f"--keep-days must be {least}; leave it out to keep everything")


@dataclass(frozen=True)
class Pruned:
    readings: int
    pictures: int
    freed_bytes: int


def prune_some(database: Database, keep_days: float) -> bool:
    """Delete one small batch, for a running server. Returns whether there may be more.

    New readings fill the space that it frees, so the file shrinks only if it has filled its disk.
    """
    try:
        return any(prune_batch(database, keep_days))
    except DiskFull:
        release_room(database.url)
        return prune(database, keep_days).freed_bytes > 0


def prune(database: Database, keep_days: float) -> Pruned:
    """Delete all that is old, and give its space back to the disk as it goes."""
    size, gone_readings, gone_pictures = bytes_on_disk(database), 0, 0
    with suppress(DatabaseUnavailable):
        database.checkpoint()  # on a full disk, the journal has had nowhere to go
    after, more = 0, True
    while more:
        reading_ids, picture_ids = prune_batch(database, keep_days, after)
        gone_readings, gone_pictures = gone_readings + len(reading_ids), gone_pictures + len(picture_ids)
        after, more = reading_ids[-1] if reading_ids else _NO_MORE, bool(reading_ids or picture_ids)
        while shrink_some(database):
            pass
    if not database.is_sqlite:
        with database.explained(), database.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(
                "VACUUM readings, pictures"
            )
    elif not database.is_served():
        with suppress(DiskFull):
            database.make_shrinkable()
    set_room_aside(database.url)
    return Pruned(gone_readings, gone_pictures, max(size - bytes_on_disk(database), 0))


def prune_batch(database: Database, keep_days: float, after: int = 0) -> tuple[Sequence[int], Sequence[int]]:
    """Returns the ids of the readings and pictures that went. Readings up to `after` are not looked at."""
    check_keep_days(keep_days)
    cutoff = time.time() - keep_days * 86_400
    is_old = (readings.c.at < cutoff) & (readings.c.id > after)
    in_use = select(incidents.c.id).where(
        incidents.c.coil_id == pictures.c.coil_id, incidents.c.state != "resolved"
    )
    # People's verdicts make pictures into training data.
    is_spare = (
        (pictures.c.at < cutoff)
        & pictures.c.verdict.is_(None)
        & pictures.c.marked_at.is_(None)
        & ~in_use.exists()
    )

    # The search can be long, as nothing is indexed by time, so it is kept out of the write.
    with database.read() as connection:
        # A reading from a unit without a clock only looks old: it goes with those that arrived around it.
        oldest = select(readings.c.id).where(is_old, ~readings.c.time_unsure).order_by(readings.c.id)
        reading_ids = connection.scalars(oldest.limit(READINGS_AT_ONCE)).all()
        if reading_ids:
            up_to_them = select(readings.c.id).where(is_old, readings.c.id <= reading_ids[-1])
            reading_ids = connection.scalars(up_to_them.order_by(readings.c.id).limit(READINGS_AT_ONCE)).all()
        spare = select(pictures.c.id).where(is_spare).order_by(pictures.c.id).limit(PICTURES_AT_ONCE)
        picture_ids = connection.scalars(spare).all()
    if reading_ids or picture_ids:
        with database.write() as connection:
            connection.execute(readings.delete().where(readings.c.id.in_(reading_ids)))
            connection.execute(pictures.delete().where(pictures.c.id.in_(picture_ids), is_spare))
    return reading_ids, picture_ids
