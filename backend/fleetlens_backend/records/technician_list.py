"""A list of technicians, checked and merged into the index."""

import re
from dataclasses import dataclass, field
from typing import Any

from fleetlens_backend.alerts.channels import check_address
from fleetlens_backend.alerts.technicians import Technician, TechnicianIndex, checked_columns
from fleetlens_backend.records.report import MOST_SHOWN, Change, ImportReport, some
from fleetlens_backend.store.database import Database
from fleetlens_core.batching import batched
from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.cells import keyword
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.sheet import Sheet
from fleetlens_core.names import check_name

MAX_ROWS = 10_000
TECHNICIANS_AT_ONCE = 100  # in one transaction

HEADINGS: Headings = {
    "name": ("technician, technician name",),
    "routes": ("route",),
    "addresses": ("address, notify",),
    "quiet hours": ("quiet",),
    "timezone": ("zone",),
    "supervisor": (),
    "morning": ("morning message",),
}
_FACTS = tuple(HEADINGS)[1:]
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)
_BEFORE_ADDRESS = re.compile(r"[\s,;|](?=[A-Za-z][A-Za-z0-9]*://)")


@dataclass
class _Entry:
    row: int
    name: str
    routes: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)


class TechnicianList:
    """Several rows for one technician add up. Notes each bad row in the sheet's problems."""

    def __init__(self, sheet: Sheet) -> None:
        if len(sheet.numbers) > MAX_ROWS:
            raise FleetlensError(f"it has more than {MAX_ROWS:,} rows; split it")
        self._entries: dict[str, _Entry] = {}
        for number, *cells in sheet.rows():
            try:
                self._note(number, *cells)
            except FleetlensError as error:
                sheet.problems[number] = str(error)

    def _note(
        self,
        row: int,
        name: str,
        routes: str,
        addresses: str,
        quiet: str,
        timezone: str,
        supervisor: str,
        morning: str,
    ) -> None:
        name = check_name(name, "a technician's name")
        if supervisor and keyword(supervisor) not in _YES_OR_NO:
            raise FleetlensError("the supervisor cell should say yes or no")
        columns = checked_columns(
            None, quiet or None, timezone or None, _YES_OR_NO.get(keyword(supervisor)), morning or None
        )
        urls = [url for each in _BEFORE_ADDRESS.split(addresses) if (url := each.strip(" ,;|"))]
        for url in urls:
            check_address(url)
        entry = self._entries.setdefault(name.casefold(), _Entry(row, name))
        for column, value in columns.items():
            if entry.columns.setdefault(column, value) != value:
                raise FleetlensError(f"an earlier row for {name} differs in its {column.replace('_', ' ')}")
        entry.routes += [check_name(each, "a route") for each in re.split("[,;|]", routes) if each.strip()]
        entry.urls += urls

    def merge(self, database: Database, report: ImportReport) -> None:
        """Routes and addresses are added to those that a technician has."""
        entries, unreachable = list(self._entries.values()), []
        for batch in batched(entries, TECHNICIANS_AT_ONCE):
            with database.read() if report.dry_run else database.write() as connection:
                index = TechnicianIndex(connection)
                for entry in batch:
                    before = index.find(entry.name)
                    after = index.add(entry.name, entry.columns, entry.routes, entry.urls, report.dry_run)
                    if after != before:
                        facts = (_FACTS, _facts(before) if before else (), _facts(after))
                        report.record(
                            [
                                Change(
                                    entry.row,
                                    "changed" if before else "added",
                                    "technician",
                                    after.name,
                                    *facts,
                                )
                            ]
                        )
                    if not after.channels:
                        unreachable.append(after.name)
                    elif after.unreachable and len(report.notes) < MOST_SHOWN:
                        report.notes.append(after.unreachable)
        if unreachable:
            report.notes.append(
                f"No alert can reach {some(unreachable)}. Give each an address, in a column named addresses:"
                " an Apprise URL such as mailtos://USER:PASSWORD@HOST?to=EMAIL."
            )


def _facts(person: Technician) -> tuple[str | None, ...]:
    supervisor = "yes" if person.supervisor else "no"
    return (
        ", ".join(person.routes),
        " ".join(person.channels),
        person.quiet_hours,
        person.timezone,
        supervisor,
        person.morning,
    )
