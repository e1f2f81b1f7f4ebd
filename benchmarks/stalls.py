"""How long a command keeps ingest waiting, on each kind of database."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import Figure
from fleetlens_backend.store.database import Database
from support.command import fleetlens
from support.servers import Postgres

LONGEST_WAIT = 0.5


class Stall(NamedTuple):
    seconds: float  # of the whole command
    wait: float  # the longest that one commit of ingest took meanwhile


Stalls = Iterator[tuple[str, Stall]]


def on_both_databases(run: Callable[[Database, Path], Stalls]) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder, Database.in_folder(Path(folder)) as database:
        on_sqlite = dict(run(database, Path(folder)))
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as server,
        Database(server.new_database()) as database,
    ):
        on_postgres = dict(run(database, Path(folder)))
    figures = []
    for what in on_sqlite:
        both = on_sqlite[what], on_postgres[what]
        measured = "; ".join(f"{wait:.2f} s of {seconds:.1f}" for seconds, wait in both)
        figures.append(
            Figure(what, measured, f"{LONGEST_WAIT} s", max(wait for _, wait in both) <= LONGEST_WAIT)
        )
    return figures


def beside(ingest: Callable[[], object], database: Database, folder: Path, *words: object) -> Stall:
    """Run a command while `ingest` stores a reading every 10 ms."""
    done, waits = threading.Event(), []

    def keep_ingesting() -> None:
        while not done.wait(0.01):
            started = time.perf_counter()
            ingest()
            waits.append(time.perf_counter() - started)

    thread, started = threading.Thread(target=keep_ingesting), time.perf_counter()
    thread.start()
    try:
        fleetlens(*words, "--data", folder, "--database", database.url.render_as_string(hide_password=False))
    finally:
        done.set()
        thread.join()
    return Stall(time.perf_counter() - started, max(waits))


def settle(database: Database) -> None:
    """Leave a freshly filled database as one that grew over months would be."""
    if database.is_sqlite:
        database.checkpoint()
        return
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")
        connection.exec_driver_sql("CHECKPOINT")
