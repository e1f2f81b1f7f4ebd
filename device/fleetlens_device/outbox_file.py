"""The SQLite file under the outbox: opening it, writing to it, and getting over its damage."""

import contextlib
import logging
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fleetlens_core.errors import FleetlensError

log = logging.getLogger(__name__)

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (id INTEGER PRIMARY KEY, name TEXT, boot TEXT, offset REAL, sure INTEGER);
CREATE TABLE readings (run INTEGER, seq INTEGER, body BLOB, PRIMARY KEY (run, seq)) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, body BLOB) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# Readings are read from both ends, which saves all but the damaged stretch.
_SALVAGE = (
    ("SELECT * FROM runs", "runs VALUES (?, ?, ?, ?, ?)"),
    ("SELECT * FROM notes", "notes VALUES (?, ?)"),
    ("SELECT * FROM readings ORDER BY run, seq", "readings VALUES (?, ?, ?)"),
    ("SELECT * FROM readings ORDER BY run DESC, seq DESC", "readings VALUES (?, ?, ?)"),
)

Change = tuple[str, Sequence[Sequence[Any]]]  # a statement, and the rows to run it with
Result = TypeVar("Result")


class DiskError(FleetlensError):
    """The disk is full or failing."""

    def __init__(self, path: Path, error: sqlite3.Error) -> None:
        self.full = _code_of(error) == sqlite3.SQLITE_FULL
        super().__init__(f"{path}: {'the disk is full' if self.full else error}")


class OutboxFile:
    """One connection, locked against other programs. Its owner keeps threads apart."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged: Path | None = None  # where a damaged file was put; the owner clears this
        self._recovering = path.with_name("recovering.db")
        emptied = path.exists() and not path.stat().st_size and not self._recovering.exists()
        self.connection = _connect(path)
        self._attempt(self._replace if emptied else self._prepare)

    def read(self, query: str, *values: object) -> list[Any]:
        return self._attempt(lambda: self.connection.execute(query, values).fetchall())

    def write(self, *changes: Change, durable: bool = False) -> None:
        """Make all the changes or none. Any write outlives the program; a durable one, a power cut."""

        def transact() -> None:
            self.connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self.connection:
                for statement, rows in changes:
                    self.connection.executemany(statement, rows)

        self._attempt(transact)

    def close(self) -> None:
        self.connection.close()

    def _attempt(self, action: Callable[[], Result]) -> Result:
        try:
            try:
                return action()
            except sqlite3.Error as error:
                if _code_of(error) not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
            self._replace()
            return action()
        except sqlite3.Error as error:
            if _code_of(error) == sqlite3.SQLITE_BUSY:
                raise FleetlensError(
                    f"another unit is running on {self.path.parent}: stop it, or choose another `state`"
                ) from None
            raise DiskError(self.path, error) from error

    def _prepare(self) -> None:
        # An exclusive lock also spares SQLite its shared-memory file, which a full disk would deny it.
        self.connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        self.connection.execute("PRAGMA journal_mode = WAL")
        self.connection.execute("PRAGMA secure_delete = OFF")  # zeroing sent readings only wears the card
        (version,) = self.connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise FleetlensError(f"{self.path} was made by a newer Fleetlens; upgrade this one")
        if not version:
            self.connection.executescript(_SCHEMA)
        if self._recovering.exists():
            self._salvage()

    def _replace(self) -> None:
        """Set the file aside, and start another with what can still be read from it."""
        log.error("%s is damaged; recovering what can be read", self.path)
        self.connection.close()
        if self._recovering.exists():
            self._shelve()
        _move(self.path, self._recovering)
        self.connection = _connect(self.path)
        self._prepare()

    def _salvage(self) -> None:
        """Safe to repeat, since the power may go again before it is done."""
        with contextlib.closing(_connect(self._recovering)) as old:
            old.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that was cut short
            for query, target in _SALVAGE:
                # On a full disk the rest stays in the damaged file, which is kept.
                with contextlib.suppress(sqlite3.OperationalError), self.connection:
                    self.connection.executemany(f"INSERT OR IGNORE INTO {target}", _readable(old, query))
        self._shelve()

    def _shelve(self) -> None:
        self.damaged = self.path.with_name(f"damaged-{secrets.token_hex(4)}.db")
        _move(self._recovering, self.damaged)


def _move(database: Path, to: Path) -> None:
    for ending in ("-wal", ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{database}{ending}").rename(f"{to}{ending}")


def _connect(path: Path) -> sqlite3.Connection:
    try:
        return sqlite3.connect(path, timeout=1, check_same_thread=False)
    except sqlite3.Error as error:
        raise DiskError(path, error) from error


def _readable(connection: sqlite3.Connection, query: str) -> Iterator[Any]:
    with contextlib.suppress(sqlite3.Error):
        yield from connection.execute(query)


def _code_of(error: sqlite3.Error) -> int:
    # Python's own complaints, such as text that is not UTF-8, carry no code and mean damage too.
    misuse = isinstance(error, sqlite3.ProgrammingError)
    return (
        getattr(error, "sqlite_errorcode", sqlite3.SQLITE_MISUSE if misuse else sqlite3.SQLITE_CORRUPT) & 0xFF
    )
