"""A list of vends or refunds from vending software, checked and stored."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from sqlalchemy import select

from fleetlens_backend.fleet.times import zone_named
from fleetlens_backend.records.list_times import DateOrder, ListTimes
from fleetlens_backend.records.machine_list import MACHINE_HEADINGS, SLOT_HEADINGS, note_long_cells
from fleetlens_backend.records.report import ImportReport, some
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.names import find_ids
from fleetlens_backend.store.tables.fleet import machines, sites
from fleetlens_backend.vending.failed_vends import Vend, store_vends
from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.cells import keyword
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.sheet import Sheet
from fleetlens_core.names import name_key
from fleetlens_core.vocabulary import counted

HEADINGS: Headings = {
    "machine": MACHINE_HEADINGS,
    "slot": SLOT_HEADINGS,
    "time": ("timestamp, date time, date and time, vend time, transaction time, refund time", "at, when"),
    "date": ("vend date, transaction date, refund date", "day"),
    "result": ("vend result, outcome", "vend status", "status, transaction status"),
}
_MEANINGS = {
    "failed": """failed, fail, failure, vend failed, failed vend, vend failure, vend error, error, refund,
        refunded, auto refund, jam, jammed, stuck, product stuck, no drop, not dispensed, not delivered,
        no vend, misvend""",
    "sold": """sold, sale, ok, success, successful, succeeded, vend ok, vend success, vended, dispensed,
        delivered, complete, completed""",
    # No coil was asked to deliver.
    "other": """declined, card declined, payment declined, payment failed, cancelled, canceled, sold out,
        out of stock, empty, test, test vend""",
}
_EARLIEST = 946_684_800  # the year 2000


@dataclass(frozen=True)
class Spelling:
    """What a file cannot say for itself."""

    dates: DateOrder | None = None
    timezone: str | None = None  # by default, that of each machine's site
    results: Mapping[str, str] = field(default_factory=dict)  # words that mean failed, sold or other


USUAL_SPELLING = Spelling()


class VendList:
    """With no column of results, every row is a failure. Notes each bad row in the sheet's problems."""

    def __init__(self, database: Database, sheet: Sheet, spelling: Spelling) -> None:
        for column in ("slot", "time") if "date" in sheet.absent else ("slot",):
            if column in sheet.absent:
                raise FleetlensError(f"it needs each vend's {column}{sheet.lack_of(column)}")
        note_long_cells(sheet)
        self._vends: list[Vend] = []
        self._unknown: Counter[str] = Counter()
        self._others = 0
        self._meanings = _meanings(spelling.results) | ({"": "failed"} if "result" in sheet.absent else {})
        zone_named(spelling.timezone)
        self._places = _places(database, set(sheet.columns["machine"]), spelling.timezone)
        self._latest = time.time() + 86_400
        self._key_of, self._offset = cache(name_key), cache(_offset)

        days = sheet.columns.pop("date")
        texts = sheet.columns["time"] = list(map(cache(_joined), days, sheet.columns["time"]))
        self._times = ListTimes(dict.fromkeys(filter(None, texts)), spelling.dates)
        meaning_of = cache(self._meaning_of)
        for number, machine, slot, text, result in sheet.rows():
            try:
                self._note(machine, slot, text, meaning_of(result))
            except ValueError as error:
                sheet.problems[number] = str(error)

    def merge(self, database: Database, report: ImportReport) -> None:
        added, moved = store_vends(database, self._vends, dry_run=report.dry_run)
        report.counts.update({("added", "failed vend"): added[True], ("added", "good vend"): added[False]})
        report.counts["changed", "time"] = moved
        if self._others:
            report.notes.append(f"Left out {counted(self._others, 'row')} in which no coil was to deliver.")
        if self._unknown:
            rows = counted(self._unknown.total(), "row")
            report.notes.append(f"Left out {rows} of machines that are not known: {some(self._unknown)}.")

    def _meaning_of(self, result: str) -> str:
        if meaning := self._meanings.get(keyword(result)):
            return meaning
        raise ValueError(
            f"the result {result!r} is not known; add --result '{result}=failed', or =sold or =other"
        )

    def _note(self, machine: str, slot: str, text: str, meaning: str) -> None:
        if meaning == "other":
            self._others += 1
            return
        if not (machine and slot and text):
            raise ValueError(
                f"it names no {'time' if machine and slot else 'slot' if machine else 'machine'}"
            )
        written, in_utc = self._times.read(text)
        if not _EARLIEST < written < self._latest:
            raise ValueError(f"{text!r} is in the future, or too long ago")
        if place := self._places.get(machine):
            at = written if in_utc else written - self._offset(place[1], written // 1800)
            self._vends.append(Vend(place[0], self._key_of(slot), written, meaning == "failed", at))
        else:
            self._unknown[machine] += 1


def _meanings(given: Mapping[str, str]) -> dict[str, str]:
    if wrong := [meaning for meaning in given.values() if meaning not in _MEANINGS]:
        raise FleetlensError(f"a result means failed, sold or other, and not {wrong[0]!r}")
    known = {keyword(word): meaning for meaning, words in _MEANINGS.items() for word in words.split(",")}
    return known | {keyword(word): meaning for word, meaning in given.items()}


def _joined(day: str, clock: str) -> str:
    """A workbook may keep a whole moment in either column, and show only half of it."""
    if not (day and clock):
        return day or clock
    return (
        f"{re.split(r'[T ][0-9]{1,2}:', day)[0]} {clock.partition('T')[2] if clock[10:11] == 'T' else clock}"
    )


def _places(database: Database, names: set[str], timezone: str | None) -> dict[str, tuple[int, str | None]]:
    """Each known machine's id, and the name of its time zone."""
    query = select(machines.c.id, sites.c.timezone).outerjoin(sites, sites.c.name == machines.c.site)
    with database.read() as connection:
        zones = {machine_id: timezone or zone for machine_id, zone in connection.execute(query)}
        return {name: (found, zones[found]) for name, found in find_ids(connection, machines, names).items()}


def _offset(zone: str | None, half_hours: float) -> float:
    """From UTC, of a zone whose wall clock shows this time."""
    wall = datetime.fromtimestamp(half_hours * 1800, UTC)
    return wall.timestamp() - wall.replace(tzinfo=zone_named(zone)).timestamp()
