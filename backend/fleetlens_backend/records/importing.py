"""Importing lists of machines, technicians, units and vends. A file with a bad row changes nothing.

An import adds and changes, and removes only when told to replace. An empty cell leaves what is known.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.records import machine_list, technician_list, unit_list, vend_list
from fleetlens_backend.records.machine_import import merge_machines
from fleetlens_backend.records.report import BadRowsError, ImportReport
from fleetlens_backend.records.sheets import read_sheet
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.names import find_ids
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.units.enrolment import Enroller, KeepFiles
from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.sheet import Sheet
from fleetlens_core.names import check_name


class ListFile(NamedTuple):
    content: bytes
    name: str
    sheet: str | None = None  # in a workbook with several lists
    encoding: str | None = None

    def read(self, headings: Headings, times: Collection[str] = ()) -> Sheet:
        return read_sheet(self.content, headings, self.sheet, self.encoding, times=times)


def import_machines(
    database: Database, file: ListFile, dry_run: bool = False, *, by: str = "Operator", replace: bool = False
) -> ImportReport:
    """With `replace`, the machines and slots that the list lacks are retired."""
    with naming(file.name):
        rows = file.read(machine_list.HEADINGS)
        with database.read() as connection:
            known = find_ids(connection, machines, rows.columns["machine"])
        listed = machine_list.listed_machines(rows, known)
        if replace and not rows.numbers:
            raise FleetlensError("it lists no machine, and would retire them all")
    with _reporting(database, rows, file.name, dry_run, by) as report:
        merge_machines(database, listed, report, by, replace=replace)
    return report


def import_technicians(
    database: Database, file: ListFile, dry_run: bool = False, *, by: str = "Operator"
) -> ImportReport:
    with naming(file.name):
        rows = file.read(technician_list.HEADINGS, times=("morning",))
        listed = technician_list.TechnicianList(rows)
    with _reporting(database, rows, file.name, dry_run, by) as report:
        listed.merge(database, report)
    return report


def import_units(
    database: Database,
    file: ListFile,
    dry_run: bool = False,
    *,
    by: str = "Operator",
    data: Path,
    keep: KeepFiles,
) -> ImportReport:
    """Enrol those that have no account in the folder `data`, and hand their files to `keep`."""
    enroller = Enroller(database, data)
    with naming(file.name):
        rows = file.read(unit_list.HEADINGS)
        listed = unit_list.UnitList(enroller, rows)
    listed.describe(report := _start_report(rows, file.name, dry_run, by))
    if not dry_run:
        enroller.enrol(listed.new.values(), by, keep)
    return report


def import_vends(
    database: Database,
    file: ListFile,
    dry_run: bool = False,
    *,
    by: str = "Operator",
    spelling: vend_list.Spelling = vend_list.USUAL_SPELLING,
) -> ImportReport:
    with naming(file.name):
        rows = file.read(vend_list.HEADINGS, times=("time", "date"))
        listed = vend_list.VendList(database, rows, spelling)
    with _reporting(database, rows, file.name, dry_run, by) as report:
        listed.merge(database, report)
    return report


@contextmanager
def naming(filename: str) -> Iterator[None]:
    try:
        yield
    except FleetlensError as error:
        raise FleetlensError(f"cannot import {filename}: {error}") from error


@contextmanager
def _reporting(
    database: Database, rows: Sheet, filename: str, dry_run: bool, by: str
) -> Iterator[ImportReport]:
    yield (report := _start_report(rows, filename, dry_run, by))
    if report.counts.total() and not dry_run:
        with database.write() as connection:
            note_edit(connection, by, "list", None, "imported", f"{filename!r}. {report.summary}")


def _start_report(rows: Sheet, filename: str, dry_run: bool, by: str) -> ImportReport:
    if rows.problems:
        raise BadRowsError(filename, rows.problems)
    check_name(by, "the name of who imports")
    return ImportReport(len(rows.numbers), dry_run, rows.ignored, rows.skipped)
