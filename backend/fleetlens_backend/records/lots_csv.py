"""Lots, their pack-outs and growers' reports as CSV, and lots as pages of records."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache, partial

from sqlalchemy import ColumnElement, select

from fleetlens_backend.fleet.times import local_text, zone_of
from fleetlens_backend.packing.grower_reports import GrowerReport
from fleetlens_backend.packing.lot_records import Lot, read_lots
from fleetlens_backend.packing.lot_rows import LotRow, lot_fields
from fleetlens_backend.packing.pack_outs import PackOut, lots_on, pack_outs, pack_outs_of
from fleetlens_backend.packing.wording import fact_words
from fleetlens_backend.records.csv_text import csv_line, csv_text
from fleetlens_backend.records.selection import EVERYTHING, Selection
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import ASPECTS, BANDS, lots

# In a CSV, each count of `aspects` and `lengths` has a column of its own.
_COLUMNS = [
    *(field.name for field in fields(LotRow) if field.name not in ("aspects", "lengths")),
    *ASPECTS,
    *BANDS,
]


def lots_csv(database: Database, selection: Selection = EVERYTHING) -> Iterator[str]:
    """The whole pack-out of each lot that was open at some moment of the selected time."""
    reports = _selected(database, selection)
    yield csv_line(_COLUMNS)
    with database.read() as connection:
        zone_at = cache(partial(zone_of, connection))
        for report in reports:
            lot, tally = report.lot, report.tally
            span = {"opened_at": lot.opened_at, "closed_at": lot.closed_at}
            cells = lot_fields(report) | tally.by_column(ASPECTS) | tally.by_column(BANDS)
            cells |= {name: at and local_text(at, zone_at(lot.site)) for name, at in span.items()}
            yield csv_line(cells[name] for name in _COLUMNS)


def report_csv(report: GrowerReport) -> str:
    """A grower's report, with a row for each of its figures."""
    span = [at and local_text(at, report.zone) for at in (report.opened_at, report.closed_at)]
    rows: list[tuple[object, ...]] = [
        ("report", report.title, report.tally.total, None, None, report.state_words, *span)
    ]
    for section, figures in report.sections.items():
        for figure in figures:
            percents = (
                None if share is None else round(100 * share, 1) for share in (figure.share, figure.usual)
            )
            rows.append((section, figure.words, figure.count, *percents, figure.note, None, None))
    for each, notes in zip(report.pack_outs, report.notes, strict=True):
        lot, place = each.lot, f"{each.lot.name} on {each.lot.line}"
        span = [at and local_text(at, report.zone) for at in (lot.opened_at, lot.closed_at)]
        rows.append(("lot", place, each.total, None, None, ", ".join([each.state, *fact_words(lot)]), *span))
        rows += [("note", place, None, None, None, words, None, None) for words in notes]
    header = ("grower", "section", "item", "count", "percent", "usual_percent", "note", "from", "until")
    return csv_text(header, ((report.grower, *row) for row in rows))


def lot_rows(database: Database, selection: Selection = EVERYTHING) -> list[LotRow]:
    """What `lots_csv` holds, the newest first."""
    return list(map(LotRow.of, _selected(database, selection)))


def lot_rows_after(
    database: Database, selection: Selection, after_id: int, limit: int, *conditions: ColumnElement[bool]
) -> list[LotRow]:
    """A page of the lots that were opened here, in order of their ids. `conditions` are on `lots`."""
    places = {key: name for key, name in (("name", selection.line), ("site", selection.site)) if name}
    page = select(lots.c.id).where(
        lots.c.id > after_id, lots.c.line_id.in_(select(lines.c.id).filter_by(**places))
    )
    if selection.since is not None:
        page = page.where(lots.c.closed_at.is_(None) | (lots.c.closed_at > selection.since))
    if selection.until is not None:
        page = page.where(lots.c.opened_at < selection.until)
    with database.read() as connection:
        found = read_lots(
            connection,
            lots.c.id.in_(page.where(*conditions).order_by(lots.c.id).limit(limit).correlate(None)),
        )
        return list(map(LotRow.of, pack_outs_of(connection, sorted(found, key=lambda lot: lot.id or 0))))


def unopened_lot_rows(database: Database, selection: Selection = EVERYTHING) -> list[LotRow]:
    """Each line's unassigned fruit, and the lots that only messages name."""
    with database.read() as connection:
        _, unopened = lots_on(connection, selection.line)
    return [LotRow.of(report) for report in unopened if _is_in(report.lot, selection)]


def _selected(database: Database, selection: Selection) -> list[PackOut]:
    return [report for report in pack_outs(database, selection.line) if _is_in(report.lot, selection)]


def _is_in(lot: Lot, selection: Selection) -> bool:
    too_late = selection.until is not None and lot.opened_at >= selection.until
    too_early = selection.since is not None and lot.closed_at is not None and lot.closed_at <= selection.since
    return not (too_late or too_early) and selection.site in (None, lot.site)
