"""A list of technicians, checked and merged into the index."""

import re
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from fleetlens_backend.alerts.channels import check_address
from fleetlens_backend.alerts.technicians import TechnicianIndex, checked_columns
from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.sheet import Sheet
from fleetlens_core.names import check_name

MAX_ROWS = 10_000

HEADINGS: Headings = {
    "name": ("technician, technician name",),
    "routes": ("route",),
    "addresses": ("address, notify",),
    "quiet hours": ("quiet",),
    "timezone": (),
    "supervisor": (),
}
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)
_BEFORE_ADDRESS = re.compile(r"[\s,;|](?=[A-Za-z][A-Za-z0-9]*://)")


@dataclass
class _Entry:
    name: str
    routes: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)


class TechnicianList:
    """Several rows for one technician add up. Notes each bad row in the sheet's problems."""

    headings = HEADINGS

    def __init__(self, sheet: Sheet) -> None:
        if len(sheet.numbers) > MAX_ROWS:
            raise FleetlensError(f"it has more than {MAX_ROWS:,} rows; split it")
        self._entries: dict[str, _Entry] = {}
        for number, *cells in sheet.rows():
            try:
                self._note(*cells)
            except FleetlensError as error:
                sheet.problems[number] = str(error)

    def _note(
        self, name: str, routes: str, addresses: str, quiet: str, timezone: str, supervisor: str
    ) -> None:
        name = check_name(name, "a technician's name")
        if supervisor and supervisor.lower() not in _YES_OR_NO:
            raise FleetlensError("the supervisor cell should say yes or no")
        columns = checked_columns(None, quiet or None, timezone or None, _YES_OR_NO.get(supervisor.lower()))
        urls = [url for each in _BEFORE_ADDRESS.split(addresses) if (url := each.strip(" ,;|"))]
        for url in urls:
            check_address(url)
        entry = self._entries.setdefault(name.casefold(), _Entry(name))
        for column, value in columns.items():
            if entry.columns.setdefault(column, value) != value:
                raise FleetlensError(f"an earlier row for {name} differs in its {column.replace('_', ' ')}")
        entry.routes += [check_name(each, "a route") for each in re.split("[,;|]", routes) if each.strip()]
        entry.urls += urls

    def merge(self, connection: Connection, dry_run: bool) -> tuple[dict[str, int], dict[str, int]]:
        """Returns how many technicians are new, and how many changed."""
        index, added, changed = TechnicianIndex(connection), 0, 0
        for entry in self._entries.values():
            columns = entry.columns | checked_columns(entry.routes or None, None, None, None)
            before, urls = index.find(entry.name), entry.urls or None
            added += before is None
            changed += before not in (None, index.as_saved(entry.name, columns, urls))
            if not dry_run:
                index.save(entry.name, columns, urls)
        return {"technician": added}, {"technician": changed}
