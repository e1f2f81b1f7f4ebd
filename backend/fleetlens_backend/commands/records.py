"""`fleetlens import` and `fleetlens export`."""

import gc
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import progress_bar

if TYPE_CHECKING:
    from fleetlens_backend.records.selection import Selection
    from fleetlens_backend.store.database import Database


@Parameter(name="*")
@dataclass(frozen=True)
class Reading:
    """How to read a list.

    Parameters
    ----------
    dry_run
        Check the file and say what would change, without changing it.
    sheet
        The sheet to read, in a workbook with several lists.
    """

    dry_run: bool = False
    sheet: str | None = None


@Parameter(name="*")
@dataclass(frozen=True)
class Span:
    """A stretch of time.

    Parameters
    ----------
    since
        From this time: 2027-01-31, '2027-01-31 14:30', today, or an age such as 12h. In the site's zone.
    until
        Up to this time, or to the end of this day.
    """

    since: str | None = None
    until: str | None = None


DEFAULT_READING, ALL_TIME = Reading(), Span()
GC_THRESHOLD = 200_000  # rows hold no cycles, and looking for some would take a third of the time


def import_machines(file: Path, *, how: Reading = DEFAULT_READING, store: DataOptions = DEFAULT_DATA) -> None:
    """Add and update machines and their coils: all of the file, or none of it.

    Parameters
    ----------
    file
        CSV or xlsx, with the column machine and optionally site, route, model, slot, side and product.
    """
    from fleetlens_backend.records import importing

    _import(importing.import_machines, file, how, store)


def import_technicians(
    file: Path, *, how: Reading = DEFAULT_READING, store: DataOptions = DEFAULT_DATA
) -> None:
    """Add and update technicians: all of the file, or none of it.

    Parameters
    ----------
    file
        CSV or xlsx, with the column name and optionally routes, addresses, quiet hours, timezone, supervisor.
    """
    from fleetlens_backend.records import importing

    _import(importing.import_technicians, file, how, store)


def export_readings(
    *,
    span: Span = ALL_TIME,
    site: str | None = None,
    line: str | None = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Write the readings as CSV, in order of arrival.

    Parameters
    ----------
    site
        Only those of the machines and lines at this site.
    line
        Only those of this line.
    """
    from fleetlens_backend.records.readings_csv import readings_csv

    database, selection = _select(store, span, site, line)
    with progress_bar("Exporting", shown=not sys.stdout.isatty()) as progress:
        _write(readings_csv(database, selection, progress))


def export_incidents(
    *, span: Span = ALL_TIME, site: str | None = None, store: DataOptions = DEFAULT_DATA
) -> None:
    """Write the incidents as CSV, oldest first.

    Parameters
    ----------
    site
        Only those at this site.
    """
    from fleetlens_backend.records import exporting

    _write(exporting.incidents(*_select(store, span, site)))


def export_machines(*, site: str | None = None, store: DataOptions = DEFAULT_DATA) -> None:
    """Write the machines and their coils as CSV, which `import machines` reads back.

    Parameters
    ----------
    site
        Only those at this site.
    """
    from fleetlens_backend.records import exporting

    _write(exporting.machines(*_select(store, ALL_TIME, site)))


def export_lots(
    *,
    span: Span = ALL_TIME,
    site: str | None = None,
    line: str | None = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Write each lot's counts by grade as CSV.

    Parameters
    ----------
    site
        Only those of the lines at this site.
    line
        Only those of this line.
    """
    from fleetlens_backend.records import exporting

    _write(exporting.lots(*_select(store, span, site, line)))


def _import(run: Callable[..., object], file: Path, how: Reading, store: DataOptions) -> None:
    from fleetlens_core.lists.sheet import MAX_BYTES

    with file.open("rb") as opened:
        content = opened.read(MAX_BYTES + 1)
    gc.set_threshold(GC_THRESHOLD)
    with progress_bar("Importing"):
        report = run(store.open(), content, str(file), how.dry_run, sheet=how.sheet)
    print(report)


def _select(
    store: DataOptions, span: Span, site: str | None, line: str | None = None
) -> "tuple[Database, Selection]":
    from fleetlens_backend.records.selection import Selection

    database = store.open()
    with database.read() as connection:
        return database, Selection.parse(connection, span.since, span.until, site, line)


def _write(pieces: Iterable[str]) -> None:
    """As UTF-8, whatever the locale."""
    gc.set_threshold(GC_THRESHOLD)
    sys.stdout.buffer.writelines(map(str.encode, pieces))
    sys.stdout.buffer.flush()
