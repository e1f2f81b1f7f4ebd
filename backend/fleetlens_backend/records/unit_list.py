"""A list of units to enrol: a row for each."""

from typing import get_args

from fleetlens_backend.records.machine_list import MACHINE_HEADINGS
from fleetlens_backend.records.report import Change, ImportReport
from fleetlens_backend.units.enrolment import Enroller, loopback_advice
from fleetlens_broker.unit_file import Enrolment
from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.cells import keyword
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.sheet import Sheet
from fleetlens_core.vocabulary import UnitKind, counted

MOST_UNITS = 50_000

HEADINGS: Headings = {
    "unit": ("unit name, unit id", "name"),
    "kind": ("unit kind, unit type", "type"),
    "machine": MACHINE_HEADINGS,
    "route": ("route name",),
    "line": ("line name",),
    "address": ("broker, broker address",),
}
_SHOWN = ("kind", "machine", "route", "line")  # an address may hold a password


class UnitList:
    """`new` holds the units that have no account yet, by row. Bad rows are noted in the sheet."""

    def __init__(self, enroller: Enroller, sheet: Sheet) -> None:
        if len(sheet.numbers) > MOST_UNITS:
            raise FleetlensError(f"it has more than {MOST_UNITS:,} rows; split it")
        self.new: dict[int, Enrolment] = {}
        seen = set()
        for number, name, kind, machine, route, line, address in sheet.rows():
            try:
                if name.lower() in seen:
                    raise FleetlensError(f"{name} is in an earlier row too")
                if keyword(kind) not in ("", *get_args(UnitKind)):
                    raise FleetlensError(f"the kind {kind!r} is not one of {', '.join(get_args(UnitKind))}")
                unit = enroller.draft(
                    name, keyword(kind), machine or None, route or None, line or None, address.split()
                )
            except FleetlensError as error:
                sheet.problems[number] = str(error)
                continue
            seen.add(name.lower())
            if name not in enroller.enrolled:
                self.new[number] = unit

    def describe(self, report: ImportReport) -> None:
        report.record(
            [
                Change(number, "added", "unit", unit.unit, _SHOWN, new=_shown(unit))
                for number, unit in self.new.items()
            ]
        )
        if before := report.rows - len(self.new):
            report.notes.append(f"Left as they are: {counted(before, 'unit')} enrolled before.")
        report.notes += loopback_advice(list(self.new.values()))


def _shown(unit: Enrolment) -> tuple[str | None, ...]:
    return tuple(getattr(unit, column) for column in _SHOWN)
