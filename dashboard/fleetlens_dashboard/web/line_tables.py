"""The tables of mango lines and lots as CSV, and the grower's report."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from fleetlens_backend.fleet.times import local_text
from fleetlens_backend.packing import line_status
from fleetlens_backend.packing.cultivars import list_cultivars
from fleetlens_backend.packing.grower_page import report_page
from fleetlens_backend.packing.grower_reports import GrowerReport, grower_report
from fleetlens_backend.packing.pack_outs import pack_outs_named
from fleetlens_backend.packing.tally import Counts
from fleetlens_backend.records.csv_text import csv_text
from fleetlens_backend.records.lots_csv import lots_csv, report_csv
from fleetlens_backend.records.selection import Selection
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import GRADE_WORDS
from fleetlens_dashboard import wording
from fleetlens_dashboard.session import database

if TYPE_CHECKING:
    from fleetlens_dashboard.web.tables import TableRequest


def report(request: Request) -> Response:
    try:
        return HTMLResponse(
            report_page(_report(request.query_params), time.time()), headers={"Cache-Control": "no-store"}
        )
    except FleetlensError as error:
        return PlainTextResponse(str(error), 404)


def _report(parameters: Mapping[str, str]) -> GrowerReport:
    names = ("grower", "lot", "line", "since", "until")
    return grower_report(database(), **{name: parameters.get(name, "").replace("\0", "") for name in names})


def _lines_today(ask: "TableRequest") -> str:
    found = line_status.list_lines(database(), ask.now, scope=ask.scope)
    return _grades("line", ((line.name, line.today) for line in found))


def _pack_out(ask: "TableRequest") -> str:
    """A row for each grade, for the total, for each band of length and for each gap."""
    line = _line(ask)
    report = pack_outs_named(database(), ask["lot"], line.name)[0]
    lot, tally = report.lot, report.tally
    facts = (
        lot.line,
        lot.name,
        lot.grower,
        lot.block,
        lot.cultivar,
        "provisional" if report.provisional else "final",
    )
    span = [at and local_text(at, line.zone) for at in (lot.opened_at, lot.closed_at)]
    figures = [
        *wording.mix(report.counts),
        ("Total", "All fruit", report.total, 1.0 if report.total else None),
        *(("Length", band.words, band.count, band.count / tally.measured) for band in tally.filled_bands),
    ]
    rows: list[tuple[object, ...]] = [
        (*facts, *span, label, words, count, share and round(100 * share, 1))
        for label, words, count, share in figures
    ]
    for gap in report.gaps:
        span = [local_text(at, line.zone) for at in (gap.started_at, gap.ended_at)]
        rows.append((*facts, *span, "Gap", gap.reason, None, None))
    header = "line lot grower block cultivar state from until grade meaning count percent"
    return csv_text(header.split(), rows)


def _grades(heading: str, rows: Iterable[tuple[object, Counts]]) -> str:
    cells = ((name, sum(counts.values()), *map(counts.get, GRADE_WORDS)) for name, counts in rows)
    return csv_text((heading, "total", *GRADE_WORDS.values()), cells)


def _line(ask: "TableRequest") -> line_status.Line:
    for line in line_status.list_lines(database(), ask.now, ask["line"]):
        return line
    raise FleetlensError("There is no such line.")


LINE_TABLES: dict[str, Callable[["TableRequest"], str]] = {
    "lines": _lines_today,
    "days": lambda ask: _grades("day", line_status.counts_by_day(database(), _line(ask), ask.now, 366)),
    "lots": lambda ask: "".join(lots_csv(database(), Selection(line=_line(ask).name))),
    "pack-out": _pack_out,
    "grower-report": lambda ask: report_csv(_report(ask.parameters)),
    "cultivars": lambda ask: ask.csv(list_cultivars(database()), "name any_maturity lots"),
}
