"""`fleetlens import` and `fleetlens export`."""

import gc
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_backend.commands.printing import print_outcome, print_table, progress_bar
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json

if TYPE_CHECKING:
    from fleetlens_backend.records.importing import ListFile
    from fleetlens_backend.records.report import ImportReport
    from fleetlens_backend.records.selection import Selection
    from fleetlens_backend.store.database import Database


@Parameter(name="*")
@dataclass(frozen=True)
class Reading:
    """How to read a list.

    Parameters
    ----------
    sheet
        The sheet to read, in a workbook with several lists.
    encoding
        That of a CSV file in neither Unicode nor Windows-1252, such as Windows-1250.
    """

    dry_run: DryRun = False
    sheet: str | None = None
    encoding: str | None = None
    by: By = None
    as_json: AsJson = False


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
CHANGES_SHOWN = 100
GC_THRESHOLD = 200_000  # rows hold no cycles, and looking for some would take a third of the time


def import_machines(
    file: Path,
    *,
    replace: Annotated[bool, Parameter(negative=())] = False,
    yes: Annotated[bool, Parameter(negative=())] = False,
    how: Reading = DEFAULT_READING,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Add and update machines and their coils. A file with a bad row changes nothing.

    Parameters
    ----------
    file
        CSV or a workbook, with the column machine and optionally site, route, model, slot, side, product
        and tray.
    replace
        Also retire the machines and slots that the list does not have, after showing them.
    yes
        Retire them without asking.
    """
    from fleetlens_backend.records import importing

    run = _importer(partial(importing.import_machines, replace=replace), file, how, store)
    if replace and not (yes or how.dry_run) and (preview := run(True)).count("retired"):
        _show(preview, how.as_json)
        if not sys.stdin.isatty():
            raise FleetlensError("nothing was changed; add --yes to go ahead")
        if input("Go ahead? [y/N] ").strip().lower() not in ("y", "yes"):
            raise FleetlensError("nothing was changed")
    _show(run(how.dry_run), how.as_json)


def import_technicians(
    file: Path, *, how: Reading = DEFAULT_READING, store: DataOptions = DEFAULT_DATA
) -> None:
    """Add technicians, and routes and addresses to those there are. A file with a bad row changes nothing.

    Parameters
    ----------
    file
        CSV or a workbook, with the column name and optionally routes, addresses, quiet hours, timezone,
        supervisor and morning.
    """
    from fleetlens_backend.records import importing

    _show(_importer(importing.import_technicians, file, how, store)(how.dry_run), how.as_json)


def import_vends(
    file: Path,
    *,
    dates: Literal["dmy", "mdy"] | None = None,
    timezone: str | None = None,
    result: list[str] | None = None,
    how: Reading = DEFAULT_READING,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Add vends or refunds, for `rule evidence`. Those that are already stored are not added again.

    Parameters
    ----------
    file
        CSV or a workbook, with the columns machine, slot and time, and optionally date and result.
        With no result, every row is a failure.
    dates
        Whether the day or the month comes first, if the file's dates do not show it.
    timezone
        That of the file's times. Default: each machine's site's.
    result
        What a word in the result column means: WORD=failed, WORD=sold or WORD=other. Repeat it for more.
    """
    from fleetlens_backend.records import importing
    from fleetlens_backend.records.vend_list import Spelling

    meanings = {
        word: meaning.strip().lower() for word, _, meaning in (each.rpartition("=") for each in result or ())
    }
    run = partial(importing.import_vends, spelling=Spelling(dates, timezone, meanings))
    _show(_importer(run, file, how, store)(how.dry_run), how.as_json)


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


def export_coils(*, site: str | None = None, store: DataOptions = DEFAULT_DATA) -> None:
    """Write each coil's state, angle, home and age as CSV.

    Parameters
    ----------
    site
        Only those at this site.
    """
    from fleetlens_backend.records import exporting

    _write(exporting.coils(*_select(store, ALL_TIME, site)))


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


def read_list_file(file: Path, sheet: str | None, encoding: str | None) -> "ListFile":
    """Enough of it to tell that it is too large."""
    from fleetlens_backend.records.importing import ListFile
    from fleetlens_core.lists.sheet import MAX_BYTES

    with file.open("rb") as opened:
        return ListFile(opened.read(MAX_BYTES + 1), str(file), sheet, encoding)


def _importer(
    importing: "Callable[..., ImportReport]", file: Path, how: Reading, store: DataOptions
) -> "Callable[[bool], ImportReport]":
    """A function that takes whether it is a dry run."""
    listed, database = read_list_file(file, how.sheet, how.encoding), store.open()
    gc.set_threshold(GC_THRESHOLD)

    def run(dry_run: bool) -> "ImportReport":
        with progress_bar("Reading" if dry_run else "Importing"):
            return importing(database, listed, dry_run, by=who(how.by))

    return run


def _show(report: "ImportReport", as_json: bool) -> None:
    if as_json:
        print_json([report.as_json()])
        return
    print_outcome(report, dry_run=False)
    if report.dry_run and report.changes:
        changes = report.weightiest(CHANGES_SHOWN)
        rows = ([each.row, each.action, each.kind, each.name, each.details] for each in changes)
        print_table(["Row", "Would be", "Kind", "Name", "Details"], rows, "")
        if len(report.changes) > len(changes):
            print(f"And {len(report.changes) - len(changes):,} more, which --json lists.")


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
