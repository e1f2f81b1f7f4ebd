"""Opening the database, and the two kinds of transaction on it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from fleetlens_backend.store import migrate
from fleetlens_backend.store.engines import WAIT_SECONDS, describe, open_engine, parse_url
from fleetlens_backend.store.tables.readings import server
from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import make_private_file

SQLITE_FILE = "fleetlens.db"
LONG_JOURNAL_PAGES = 8192
LEASE_KEY = 2  # among PostgreSQL's advisory locks; writers take number 1

# PostgreSQL ends a writer that pauses for this long, as one does after Ctrl-Z or on a sleeping laptop.
LONGEST_PAUSE = 5.0

_DENIED, _LOCK_TIMEOUT, _DISK_FULL = "42501", "55P03", "53100"  # PostgreSQL's codes
# A writer that froze in mid-statement is not idle, so no timeout of its own can end it.
_END_FROZEN_WRITER = """
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND locktype = 'advisory' AND objid = 1 AND granted
    AND state = 'active' AND wait_event_type = 'Client' AND query_start < now() - interval '1 s' * %s
"""
_ADVICE = {
    "SQLITE_NOTADB": "the file is damaged or is no database, so bring back a backup with `fleetlens restore`",
    "SQLITE_CORRUPT": "the file is damaged, so bring back a backup with `fleetlens restore`",
    "SQLITE_CANTOPEN": "check that it is a file that you may read and write",
    "SQLITE_READONLY": "check that you may write to it and to its folder",
}


class DatabaseUnavailable(FleetlensError, SQLAlchemyError):  # noqa: N818
    """The database is out of reach, full, locked or damaged. The same work may succeed later."""


class DiskFull(DatabaseUnavailable):
    """The database's disk has no room."""


class Database:
    """SQLite or PostgreSQL, at the current schema. Safe to share between threads."""

    def __init__(self, url: str | URL) -> None:
        self.url = parse_url(url)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.engine = open_engine(self.url)
        if self.is_sqlite:
            self._next_in_line = self.lock_file("queue")
            self._writing = self.lock_file("write")
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(url_of(folder))

    def __str__(self) -> str:
        return describe(self.url)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One moment's view of the database. It waits for nobody."""
        with self.explained(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(
        self, *, foreign_keys: bool = True, dry_run: bool = False, may_pause: bool = False
    ) -> Iterator[Connection]:
        """A transaction that commits when the block ends. Writers take turns, on either database.

        With `dry_run` it is rolled back instead, so that a preview is the edit itself.
        `may_pause` is for work that no running server waits for, such as a restore.
        """
        if self.is_sqlite:
            with self.explained(), self._turn(), self.engine.begin() as connection:
                if not foreign_keys:
                    connection.detach()  # so that the pool never lends it again
                    connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                if dry_run:
                    connection.rollback()
        else:
            pause = 0 if may_pause else LONGEST_PAUSE
            with self.explained(), self._ending_frozen_writer(), self.engine.begin() as connection:
                connection.exec_driver_sql(
                    f"SET LOCAL lock_timeout = {WAIT_SECONDS * 1000};"
                    f"SET LOCAL idle_in_transaction_session_timeout = {pause * 1000:.0f};"
                    "SELECT pg_advisory_xact_lock(1)"
                )
                yield connection
                if dry_run:
                    connection.rollback()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the driver's reports of a failing database into one line for people."""
        driver = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (DBAPIError, driver.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            failing = isinstance(
                cause, driver.OperationalError | driver.InterfaceError | driver.InternalError
            )
            misconfigured = getattr(cause, "sqlstate", None) == _DENIED or "connection option" in str(cause)
            if not (failing or misconfigured or type(cause) is driver.DatabaseError):
                raise
            reason = str(cause).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
            code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
            if code in ("SQLITE_FULL", _DISK_FULL) or (
                code.startswith("SQLITE_IOERR") and self._has_no_room()
            ):
                raise DiskFull(
                    f"the disk of the database {self} is full: free some space, or run"
                    " `fleetlens prune --keep-days N`"
                ) from error
            advice = _ADVICE.get(code)
            if not self.is_sqlite:
                advice = "check that the server runs, and the host, name and account in --database"
            message = f"cannot use the database {self} ({reason})"
            raise DatabaseUnavailable(f"{message}: {advice}" if advice else message) from error

    def checkpoint(self) -> None:
        """Copy SQLite's journal into its file, which would otherwise hold up a commit now and then."""
        with self.explained(), self.engine.connect() as connection:

            def copy() -> int:
                return int(connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()[1])

            if copy() > LONG_JOURNAL_PAGES:
                copy()
                # The journal starts over only once all of it is copied, so writers wait for the last bit.
                with self._turn():
                    copy()

    def copy_to(self, path: Path) -> None:
        """A snapshot of a SQLite database, in a new file."""
        with self.explained(), self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(make_private_file(path)),))

    def make_shrinkable(self) -> None:
        """Rewrite a SQLite file from release 0.1.0, which could only grow. Writers wait meanwhile."""
        with self.explained(), self.engine.connect() as connection:
            if not connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
                with self._turn():
                    for step in (
                        "PRAGMA auto_vacuum=INCREMENTAL",
                        "VACUUM",
                        "PRAGMA wal_checkpoint(TRUNCATE)",
                    ):
                        connection.exec_driver_sql(step).close()

    def is_served(self) -> bool:
        """Whether a backend holds the lease."""
        if self.is_sqlite:
            try:
                with self.lock_file("serve").acquire(0.05, poll_interval=0.01):
                    return False
            except Timeout:
                return True
        with self.read() as connection:
            holders = connection.exec_driver_sql(
                "SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database WHERE granted"
                f" AND datname = current_database() AND locktype = 'advisory' AND objid = {LEASE_KEY}"
            )
            return bool(holders.scalar())

    def lock_file(self, purpose: str) -> FileLock:
        """A lock beside a SQLite database, which the system frees when its process dies."""
        return lock_beside(Path(str(self.url.database)), purpose)

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _has_no_room(self) -> bool:
        return shutil.disk_usage(Path(str(self.url.database)).parent).free < 2**20

    @contextmanager
    def _ending_frozen_writer(self) -> Iterator[None]:
        """After waiting in vain for a turn, clear the way for the next try."""
        try:
            yield
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) == _LOCK_TIMEOUT:
                with suppress(DBAPIError), self.engine.connect() as connection:
                    connection.exec_driver_sql(_END_FROZEN_WRITER, (LONGEST_PAUSE,))
            raise

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite keeps no queue of writers, so a busy one could starve the rest.

        Whoever waits holds the one place in line, which the busy writer needs before it can go again.
        """
        try:
            with self._next_in_line.acquire(WAIT_SECONDS, poll_interval=0.002):
                self._writing.acquire(WAIT_SECONDS, poll_interval=0.001)
        except Timeout:
            raise DatabaseUnavailable(
                f"another program has been writing to {self} for over {WAIT_SECONDS} s: try again later"
            ) from None
        except OSError as error:
            raise DatabaseUnavailable(f"cannot write beside {self} ({error.strerror})") from None
        try:
            yield
        finally:
            self._writing.release()

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            if migrate.revision_of(connection, str(self)) == migrate.revisions()[-1]:
                return
        # With foreign keys on, Alembic's way of altering a SQLite table would delete rows that refer to it.
        with self.write(foreign_keys=False, may_pause=True) as connection:
            found = migrate.revision_of(connection, str(self))  # another process may have been quicker
            if found != migrate.revisions()[-1]:
                if found and self.is_served():
                    raise FleetlensError(
                        f"an earlier Fleetlens is serving {self}: stop it, so that this one can upgrade it"
                    )
                if found and self.is_sqlite:
                    self._keep_copy(Path(f"{self.url.database}.before-upgrade-{found}"))
                migrate.upgrade(connection, str(self))
                connection.execute(upsert(connection, server).values(id=1).on_conflict_do_nothing())
        if self.is_sqlite:
            with suppress(DatabaseUnavailable):  # it takes room, and `prune` tries again
                self.make_shrinkable()

    def _keep_copy(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        try:
            self.copy_to(path)
        except BaseException:
            path.unlink(missing_ok=True)  # half a copy would pass for a backup
            raise


def url_of(folder: Path, url: str | None = None) -> URL:
    """The database that is named, or else SQLite in the data folder."""
    return parse_url(url or URL.create("sqlite", database=str(folder / SQLITE_FILE)))


def lock_beside(file: Path, purpose: str) -> FileLock:
    return FileLock(make_private_file(Path(f"{file}.{purpose}-lock")), mode=0o600)


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes `on_conflict_do_update` or `on_conflict_do_nothing`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def announce_change(connection: Connection) -> None:
    """Tell the server that machines, rules, lots or what units should run have changed."""
    connection.execute(server.update().values(revision=server.c.revision + 1))
