"""Disk space. Deleting rows takes room before it gives any, so some is set aside for a full disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL

from fleetlens_backend.store.database import Database
from fleetlens_core.files import make_private_file

RESERVE_BYTES = 16 * 2**20
PAGES_AT_ONCE = 500


def set_room_aside(url: URL) -> None:
    """Beside a SQLite database, if the disk can spare it."""
    if url.drivername != "sqlite" or (reserve := _reserve(url)).exists():
        return
    with suppress(OSError):
        if shutil.disk_usage(reserve.parent).free > RESERVE_BYTES + 2**20:
            make_private_file(reserve).write_bytes(os.urandom(RESERVE_BYTES))  # which no disk can compress


def release_room(url: URL) -> None:
    if url.drivername == "sqlite":
        _reserve(url).unlink(missing_ok=True)


def shrink_some(database: Database) -> bool:
    """Give a few of SQLite's empty pages back to the disk. Returns whether there were any."""
    if not database.is_sqlite:
        return False
    with database.read() as connection:
        shrinkable = connection.exec_driver_sql("PRAGMA auto_vacuum").scalar()
        empty = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one() if shrinkable else 0
    if empty:
        with database.write() as connection:
            cursor = connection.connection.cursor()
            for _ in range(min(empty, PAGES_AT_ONCE)):
                cursor.execute("PRAGMA incremental_vacuum(1)")  # Python would stop a larger one after a page
            cursor.close()
    database.checkpoint()
    return bool(empty)


def bytes_on_disk(database: Database) -> int:
    with database.read() as connection:
        if database.is_sqlite:
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        else:
            size = "SELECT pg_database_size(current_database())"
        return int(connection.exec_driver_sql(size).scalar_one())


def _reserve(url: URL) -> Path:
    return Path(f"{url.database}.reserve")
