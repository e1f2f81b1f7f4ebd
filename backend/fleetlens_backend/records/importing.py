"""Importing lists of machines and technicians: all of a file or none of it.

An import adds and changes, and never removes. An empty cell leaves what is known as it is.
"""

from dataclasses import dataclass

from fleetlens_backend.records.machine_list import MachineList
from fleetlens_backend.records.sheets import read_sheet
from fleetlens_backend.records.technician_list import TechnicianList
from fleetlens_backend.store.database import Database
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import counted

MOST_PROBLEMS_SHOWN = 20


class BadRowsError(FleetlensError):
    """Nothing was imported. `problems` says what is wrong with each bad row, by its number."""

    def __init__(self, filename: str, problems: dict[int, str]) -> None:
        self.problems = dict(sorted(problems.items()))
        lines = [f"row {number}: {why}" for number, why in list(self.problems.items())[:MOST_PROBLEMS_SHOWN]]
        if len(problems) > len(lines):
            lines.append(f"and {len(problems) - len(lines):,} more")
        count = counted(len(problems), "bad row")
        super().__init__("\n  ".join([f"{filename} has {count}, so nothing was imported:", *lines]))


@dataclass(frozen=True)
class ImportReport:
    """Counts by kind of thing: machine, coil or technician."""

    rows: int
    added: dict[str, int]
    changed: dict[str, int]
    ignored_columns: list[str]
    skipped_rows: list[int]
    dry_run: bool

    def __str__(self) -> str:
        verbs = ("would add", "would change") if self.dry_run else ("added", "changed")
        deeds = [
            f"{verb} {' and '.join(counted(count, what) for what, count in counts.items() if count)}"
            for verb, counts in zip(verbs, (self.added, self.changed), strict=True)
            if any(counts.values())
        ]
        sentences = [f"Read {counted(self.rows, 'row')}: {'; '.join(deeds) or 'nothing new'}."]
        if self.ignored_columns:
            sentences.append(f"Ignored columns: {', '.join(map(repr, self.ignored_columns))}.")
        if self.skipped_rows:
            sentences.append(f"Skipped as totals or headings: row {', '.join(map(str, self.skipped_rows))}.")
        return " ".join(sentences)


def import_machines(
    database: Database, content: bytes, filename: str, dry_run: bool = False, *, sheet: str | None = None
) -> ImportReport:
    return _import(database, MachineList, content, filename, dry_run, sheet)


def import_technicians(
    database: Database, content: bytes, filename: str, dry_run: bool = False, *, sheet: str | None = None
) -> ImportReport:
    return _import(database, TechnicianList, content, filename, dry_run, sheet)


def _import(
    database: Database,
    kind: type[MachineList | TechnicianList],
    content: bytes,
    filename: str,
    dry_run: bool,
    sheet_name: str | None,
) -> ImportReport:
    try:
        sheet = read_sheet(content, kind.headings, sheet_name)
        listed = kind(sheet)
    except FleetlensError as error:
        raise FleetlensError(f"cannot import {filename}: {error}") from error
    if sheet.problems:
        raise BadRowsError(filename, sheet.problems)
    with database.read() if dry_run else database.write() as connection:
        added, changed = listed.merge(connection, dry_run)
    return ImportReport(len(sheet.numbers), added, changed, sheet.ignored, sheet.skipped, dry_run)
