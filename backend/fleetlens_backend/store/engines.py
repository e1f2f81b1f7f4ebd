"""From a URL to an engine with safe settings."""

import sqlite3
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import make_private_file, make_private_folder

WAIT_SECONDS = 30  # for a turn to write
OLDEST_SQLITE = (3, 35)  # the first with RETURNING

_DRIVERS = {
    **dict.fromkeys(("sqlite", "sqlite+pysqlite"), "sqlite"),
    **dict.fromkeys(("postgres", "postgresql", "postgresql+psycopg"), "postgresql"),
}
# Without these, a server that vanishes holds its client for a quarter of an hour. The URL may override them.
_POSTGRES_OPTIONS = {
    "application_name": "fleetlens",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}
_SQLITE_PRAGMAS = (
    f"busy_timeout={WAIT_SECONDS * 1000}",
    "journal_mode=WAL",
    "synchronous=FULL",  # a receipt follows each commit
    "foreign_keys=ON",
    "cache_size=-8192",  # KiB
    "wal_autocheckpoint=32768",  # pages; a backend does it sooner, and outside its commits
    f"journal_size_limit={64 * 2**20}",
)


def parse_url(text: str | URL) -> URL:
    # The URL may hold a password, so no message repeats it.
    problem = FleetlensError(
        "a database URL looks like postgresql://USER:PASSWORD@HOST:PORT/NAME (write any @ in the password"
        " as %40) or sqlite:///FILE"
    )
    try:
        url = make_url(text.strip() if isinstance(text, str) else text)
    except (ArgumentError, ValueError):
        raise problem from None
    if url.drivername.lower() not in _DRIVERS:
        raise problem
    url = url.set(drivername=_DRIVERS[url.drivername.lower()])
    if url.drivername == "postgresql":
        if "@" in f"{url.host}{url.database}{list(url.query)}":
            raise problem
        return url
    if not url.database or url.database == ":memory:" or url.host or url.username or url.query:
        raise problem
    return url.set(database=str(Path(url.database).expanduser().resolve()))


def describe(url: URL) -> str:
    """The database's place without its account, safe to show."""
    if url.drivername == "sqlite":
        return str(url.database)
    return URL.create(url.drivername, host=url.host, port=url.port, database=url.database).render_as_string()


def open_engine(url: URL) -> Engine:
    if url.drivername == "sqlite":
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise FleetlensError(
                f"Fleetlens needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or newer, and this Python has"
                f" {sqlite3.sqlite_version}: upgrade the system, or use PostgreSQL with --database"
            )
        _create_private_file(Path(str(url.database)))
        # Lending the connection that came back last keeps one page cache warm, and the others small.
        engine = create_engine(url, max_overflow=-1, pool_use_lifo=True, hide_parameters=True)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    try:
        return create_engine(
            url.set(query={**_POSTGRES_OPTIONS, **url.query}),
            pool_pre_ping=True,
            pool_use_lifo=True,
            max_overflow=25,
            hide_parameters=True,
        )
    except ImportError:
        raise FleetlensError("PostgreSQL needs its driver: pip install 'fleetlens[postgres]'") from None


def _create_private_file(path: Path) -> None:
    """SQLite would let everyone read a new file. Its journals copy the file's mode."""
    try:
        make_private_folder(path.parent)
        make_private_file(path)
    except OSError as error:
        reason = f"{path.parent} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise FleetlensError(f"cannot create {path} ({reason}): choose another folder with --data") from None


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # the driver would begin no transaction for reads or DDL
    if not connection.execute("PRAGMA page_count").fetchone()[0]:
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")  # so that pruning can shrink the file
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
