"""Finishing the large edits that a command began and did not end."""

import threading
import time
from contextlib import suppress

from sqlalchemy import func, select

from fleetlens_backend.editing.merging import finish_merge
from fleetlens_backend.fleet.unfinished import end_work
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_backend.store.tables.logs import unfinished
from fleetlens_backend.vending.rules import rejudge_fleet

PATIENCE_SECONDS = 60.0  # the command may still be at it, and doing the work twice is only wasteful
LOOK_EVERY = 10.0


def finish_interrupted(database: Database, now: float) -> None:
    query = select(unfinished).where(func.abs(unfinished.c.begun_at - now) > PATIENCE_SECONDS)
    with database.read() as connection:
        waiting = connection.execute(query.order_by(unfinished.c.id)).all()
    for work in waiting:
        if work.kind == "merge":
            finish_merge(database, work.subject_id)
        else:
            rejudge_fleet(database)
        end_work(database, work.id)


def watch_for_interrupted(database: Database, stop: threading.Event) -> None:
    while not stop.is_set():
        with suppress(DatabaseUnavailable):  # ingest reports it
            finish_interrupted(database, time.time())
        stop.wait(LOOK_EVERY)
