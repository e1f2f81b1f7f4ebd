"""`fleetlens backup`, `restore`, `move` and `prune`."""

import time
from pathlib import Path

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import progress_bar
from fleetlens_core.errors import FleetlensError


def backup(file: Path | None = None, /, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Write the records, the units' accounts and the settings to one file. The server may be running.

    Parameters
    ----------
    file
        A new file, or a folder to hold one named after the time. Default: the current folder.
    """
    from fleetlens_backend.records import backup as backups

    _require_records(store)
    file = file or Path()
    if file.is_dir():
        file /= time.strftime("fleetlens-%Y%m%d-%H%M%S.zip")
    with store.open() as database, progress_bar("Backing up") as progress:
        backups.backup(database, store.folder, file, progress)
    print(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB). It holds passwords, so keep it private.")


def restore(file: Path, /, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Replace the records with a backup's, and keep the old ones. Stop the server first.

    Parameters
    ----------
    file
        A file from `fleetlens backup`, of either kind of database.
    """
    from fleetlens_backend.records import backup as backups

    with progress_bar("Restoring") as progress:
        restored = backups.restore(file, store.folder, store.database, progress)
    print(f"Restored {file}.", *restored.notes, sep="\n")
    if restored.kept:
        print(f"What it replaced is in {restored.kept}.")


def move(to: str, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Move the records to an empty PostgreSQL database, and use that from now on. Stop the server first.

    Parameters
    ----------
    to
        Such as postgresql://USER:PASSWORD@HOST/NAME.
    """
    import tomlkit

    from fleetlens_backend.records import copying
    from fleetlens_backend.records.backup import SETTINGS_FILE
    from fleetlens_backend.store.database import Database
    from fleetlens_core.files import write_atomically

    _require_records(store)
    with store.open() as source, Database(to) as target, progress_bar("Moving") as progress:
        rows = copying.move(source, target, progress)
    print(f"Copied {rows:,} rows to {target}. {source} is left as it was.")
    if store.database:
        print("Change your --database to the new one.")
        return
    path = store.folder / SETTINGS_FILE
    settings = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    settings["database"] = to
    write_atomically(path, tomlkit.dumps(settings).encode())
    print(f"{path} now names the new database, so every command will use it.")


def prune(*, keep_days: float, store: DataOptions = DEFAULT_DATA) -> None:
    """Delete old raw readings and pictures now. Tallies, incidents and reviewed pictures stay.

    Parameters
    ----------
    keep_days
        Delete what is older than this many days.
    """
    from fleetlens_backend.records import retention
    from fleetlens_backend.store.database import url_of
    from fleetlens_backend.store.space import release_room

    retention.check_keep_days(keep_days)
    _require_records(store)
    release_room(url_of(store.folder, store.database))  # on a full disk, even opening takes room
    with store.open() as database, progress_bar("Pruning"):
        gone = retention.prune(database, keep_days)
    print(
        f"Deleted {gone.readings:,} readings and {gone.pictures:,} pictures,"
        f" and gave {gone.freed_bytes / 1e6:,.1f} MB back to the disk."
    )


def _require_records(store: DataOptions) -> None:
    """A mistyped --data would otherwise be created, and copied empty without a word."""
    from fleetlens_backend.store.database import SQLITE_FILE

    if not store.database and not (store.folder / SQLITE_FILE).exists():
        raise FleetlensError(f"there is no database in {store.folder}: name the data folder with --data")
