"""Backups: one zip file with the records as a SQLite database, the broker's secrets and the settings.

Records from PostgreSQL take the same form, so any backup can be restored to either database.
"""

import json
import os
import re
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout
from sqlalchemy import URL

from fleetlens_backend.alerts.event_log import note_restore
from fleetlens_backend.records.copying import Progress, copy_rows, is_empty
from fleetlens_backend.records.restoring_access import SECRETS, keep_people, restore_units
from fleetlens_backend.store.database import SQLITE_FILE, Database, lock_beside, url_of
from fleetlens_backend.store.lease import AlreadyServing, serving
from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import give_to_folder_owner, make_private_folder, write_atomically

FORMAT = 1
SETTINGS_FILE = "fleetlens.toml"

_MANIFEST = "backup.json"


@dataclass(frozen=True)
class Restored:
    kept: Path | None  # the folder that holds what was replaced
    notes: list[str]


def backup(database: Database, folder: Path, out: Path, progress: Progress = lambda _: None) -> None:
    """Write a backup that only its owner can read. The server may be running."""
    if out.exists():
        raise FleetlensError(f"{out} already exists: name a new file")
    if not out.parent.is_dir():
        raise FleetlensError(f"there is no folder {out.parent}")
    with _scratch(out.parent) as scratch:
        _snapshot(database, scratch, progress)
        draft = scratch / "backup.zip"
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "made_at": time.time()}))
                archive.write(scratch / SQLITE_FILE, SQLITE_FILE)
                for name in (*SECRETS, SETTINGS_FILE):
                    if (folder / name).is_file():
                        archive.write(folder / name, name)
            file.flush()
            os.fsync(file.fileno())
        give_to_folder_owner(draft.replace(out))


def restore(
    file: Path, folder: Path, url: str | None = None, progress: Progress = lambda _: None
) -> Restored:
    """Replace the records with a backup's, and keep the old ones. The database may be damaged or absent."""
    target = url_of(folder, url)
    make_private_folder(folder)
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("before-restore-%Y%m%d-%H%M%S-"), dir=folder))
    give_to_folder_owner(kept)
    try:
        replace = _restore_sqlite if target.drivername == "sqlite" else _restore_postgres
        small_files, people = replace(file, target, kept, progress)
        notes = [*restore_units(small_files, folder, kept), people, *_restore_settings(small_files, folder)]
    finally:
        if not any(kept.iterdir()):
            kept.rmdir()
    return Restored(kept if kept.exists() else None, list(filter(None, notes)))


def _restore_sqlite(file: Path, url: URL, kept: Path, _: Progress) -> tuple[dict[str, bytes], str | None]:
    path = Path(str(url.database))
    make_private_folder(path.parent)
    try:
        # The lock that `serving` takes, which would first have to open the database.
        lease = lock_beside(path, "serve").acquire(0.5)
    except Timeout:
        raise AlreadyServing(f"a Fleetlens server is running on {path}: stop it first") from None
    with lease, _scratch(path.parent) as scratch:
        small_files = _unpack(file, scratch)
        with Database.in_folder(scratch) as saved:  # refuses a later release's, and upgrades an earlier one's
            people = _prepare(saved, url)
        for suffix in ("", "-wal", "-shm"):
            if (old := Path(f"{path}{suffix}")).exists():
                shutil.move(old, kept / f"{SQLITE_FILE}{suffix}")
        give_to_folder_owner((scratch / SQLITE_FILE).replace(path))
    return small_files, people


def _restore_postgres(
    file: Path, url: URL, kept: Path, progress: Progress
) -> tuple[dict[str, bytes], str | None]:
    with Database(url) as database, serving(database), _scratch(kept.parent) as scratch:
        small_files = _unpack(file, scratch)
        with Database.in_folder(scratch) as saved, database.write(may_pause=True) as target:
            people = _prepare(saved, url)
            if not is_empty(target):
                backup(database, kept.parent, kept / "backup.zip", progress)
            with saved.read() as source:
                copy_rows(source, target, progress)
    return small_files, people


def _prepare(saved: Database, present: URL) -> str | None:
    """Fit the unpacked backup to take the place of the present database. Returns a note for the operator."""
    with saved.write() as connection:
        note_restore(connection, time.time())
    return keep_people(present, saved)


def _restore_settings(saved: dict[str, bytes], folder: Path) -> Iterator[str]:
    path, content = folder / SETTINGS_FILE, saved.get(SETTINGS_FILE)
    if content is None or (path.exists() and path.read_bytes() == content):
        return
    # Settings that name a database would lead the server away from the one just restored.
    if path.exists() or re.search(rb"(?im)^\W*database\b", content):
        path = path.with_suffix(".from-backup.toml")
    write_atomically(path, content)
    yield f"The backup's settings are in {path}."


def _snapshot(database: Database, scratch: Path, progress: Progress) -> None:
    if database.is_sqlite:
        database.copy_to(scratch / SQLITE_FILE)
    else:
        with Database.in_folder(scratch) as copy, copy.write() as target, database.read() as source:
            copy_rows(source, target, progress)


def _unpack(file: Path, scratch: Path) -> dict[str, bytes]:
    """Put the database in `scratch`, and return the other files. Reading checks each one's checksum."""
    try:
        with zipfile.ZipFile(file) as archive:
            if json.loads(archive.read(_MANIFEST))["format"] > FORMAT:
                raise FleetlensError(f"{file} was made by a newer Fleetlens: upgrade Fleetlens")
            (scratch / SQLITE_FILE).touch(mode=0o600)
            with archive.open(SQLITE_FILE) as source, (scratch / SQLITE_FILE).open("wb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
                copy.flush()
                os.fsync(copy.fileno())
            return {
                name: archive.read(name) for name in (*SECRETS, SETTINGS_FILE) if name in archive.namelist()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError) as error:
        raise FleetlensError(
            f"{file} is damaged, or is not a file from `fleetlens backup`; nothing was changed"
        ) from error


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A private folder on the disk where its files will end up."""
    with tempfile.TemporaryDirectory(prefix=".fleetlens-", dir=parent) as folder:
        yield Path(folder)
