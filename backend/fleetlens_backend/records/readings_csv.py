"""The readings as CSV. There may be tens of millions, so the work goes column by column, within C."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, Select, bindparam, func, select

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.records.copying import Progress
from fleetlens_backend.records.csv_text import csv_cell, csv_line
from fleetlens_backend.records.selection import EVERYTHING, Selection
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.reading_ids import reading_ids
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.readings import readings, runs
from fleetlens_backend.store.tables.units import units
from fleetlens_core.batching import batched
from fleetlens_core.grades import graded
from fleetlens_core.vocabulary import Appearance, MangoLabel, Maturity

ROWS_AT_ONCE = 5000


@dataclass(frozen=True, slots=True)
class ReadingRow:
    """One reading. A mango's `lot` and `grade` are those that it counts in; its `label` is as it was sent."""

    unit: str
    run: str
    seq: int
    at: float
    kind: str
    machine: str | None
    slot: str | None
    side: str | None
    line: str | None
    lot: str | None
    label: str
    confidence: float
    tip_degrees: float | None
    model: str | None
    time_unsure: bool
    grade: str | None
    maturity: str | None
    appearance: str | None
    length_mm: float | None
    width_mm: float | None
    scanned_by: str | None


HEADER = csv_line(field.name for field in fields(ReadingRow))


def readings_csv(
    database: Database, selection: Selection = EVERYTHING, progress: Progress = lambda _: None
) -> Iterator[str]:
    """Those stored by now, in order of arrival."""
    with database.read() as connection:
        ids, names = reading_ids(connection), _Names(connection)
    query = readings_query(selection)
    yield HEADER
    for some in batched(ids, ROWS_AT_ONCE):
        # One long read behind a slow pipe would keep SQLite from emptying its log.
        with database.read() as connection:
            result = connection.execute(query, {"first": some[0], "last": some[-1]})
            rows = result.cursor.fetchall()
        if rows:
            yield names.text_of(rows)
        progress(ids.index(some[0]) / len(ids))


def readings_query(selection: Selection) -> Select[Any]:
    """Those with ids from the parameter `first` to `last`."""
    column = readings.c
    query = select(
        *column["run_id", "seq", "at", "arrived_at", "coil_id", "side", "line_id", "lot"],
        *column["label", "confidence", "tip_degrees", "model", "time_unsure"],
        *column["maturity", "appearance", "length_mm", "width_mm", "scanned_by"],
    ).where(
        column.id.between(bindparam("first"), bindparam("last")),
        *selection.covers(func.coalesce(column.arrived_at, column.at)),
    )
    if selection.line:
        query = query.where(column.line_id.in_(select(lines.c.id).filter_by(name=selection.line)))
    if selection.site:
        of_machine = select(1).select_from(coils.join(machines)).where(coils.c.id == column.coil_id)
        of_line = column.line_id.in_(select(lines.c.id).filter_by(site=selection.site))
        query = query.where(of_line | of_machine.where(machines.c.site == selection.site).exists())
    return query.order_by(column.id)


class _Names:
    """The text that each id stands for, ready to be joined."""

    def __init__(self, connection: Connection) -> None:
        cell = cache(csv_cell)
        self._runs = {
            run_id: f"{cell(unit)},{csv_cell(run)}"
            for run_id, unit, run in connection.execute(
                select(runs.c.id, units.c.name, runs.c.name).join(units)
            )
        }
        placed = select(coils.c.id, machines.c.name, coils.c.slot, coils.c.side).join(machines)
        self._coils = {
            coil_id: f"spiral,{cell(machine)},{cell(slot)},{side},,"
            for coil_id, machine, slot, side in connection.execute(placed)
        }
        names = dict(connection.execute(select(lines.c.id, lines.c.name)).all())
        self._lines = {
            line_id: (f"mango,,,,{csv_cell(names[line_id])},", spans)
            for line_id, spans in LotSpans.of_lines(connection, list(names)).items()
        }

    def text_of(self, rows: Sequence[Sequence[Any]]) -> str:
        run_ids, seqs, ats, arrivals, coil_ids, sides, line_ids, lots, *rest = zip(*rows, strict=True)
        labels, confidences, tips, models, unsure, maturities, appearances, lengths, widths, people = rest
        cell = cache(csv_cell)
        places = list(map(self._coils.get, coil_ids))
        aspects = [",,"] * len(rows)
        for n in (n for n, place in enumerate(places) if place is None):
            if line_ids[n] is None:
                places[n] = f"spiral,,,{sides[n]},,"
            else:
                line, spans = self._lines[line_ids[n]]
                lot = spans.lot_at(arrivals[n] or ats[n], lots[n], unsure[n])
                places[n] = line + cell(lot)
                aspects[n] = _grade_cells(labels[n], maturities[n], appearances[n], lot in spans.any_maturity)
        columns: list[Any] = [
            map(self._runs.__getitem__, run_ids),
            _numbers(seqs),
            _numbers(ats),
            places,
            labels,
            _numbers(confidences),
            _numbers(tips),
            map(cell, models),
            map(("false", "true").__getitem__, unsure),
            aspects,
            _numbers(lengths),
            _numbers(widths),
            map(cell, people),
        ]
        return "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


@cache
def _grade_cells(
    label: MangoLabel, maturity: Maturity | None, appearance: Appearance | None, special: bool
) -> str:
    return f"{graded(label, maturity, appearance, any_maturity=special)},{maturity or ''},{appearance or ''}"


def _numbers(values: Sequence[float | None]) -> list[str]:
    """Exactly, as `repr` would, but many times faster."""
    return (
        msgspec.json.encode(values)[1:-1]
        .decode()
        .replace("null", "")
        .replace(".0,", ",")
        .removesuffix(".0")
        .split(",")
    )
