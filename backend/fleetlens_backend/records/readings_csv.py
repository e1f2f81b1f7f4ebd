"""The readings as CSV. There may be tens of millions, so the work goes column by column, within C."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, Select, bindparam, func, select

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.records.copying import Progress
from fleetlens_backend.records.csv_text import csv_cell, csv_line
from fleetlens_backend.records.selection import EVERYTHING, Selection
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.readings import readings, runs
from fleetlens_backend.store.tables.units import units

HEADER = "unit,run,seq,at,kind,machine,slot,side,line,lot,label,confidence,tip_degrees,model,time_unsure\n"
ROWS_AT_ONCE = 5000


def readings_csv(
    database: Database, selection: Selection = EVERYTHING, progress: Progress = lambda _: None
) -> Iterator[str]:
    """Those stored by now, in order of arrival. A mango's lot is the one that it is counted in."""
    with database.read() as connection:
        first = connection.scalar(select(func.min(readings.c.id))) or 0
        last = connection.scalar(select(func.max(readings.c.id))) or -1
        names = _Names(connection)
    query = _query(selection)
    yield HEADER
    for start in range(first, last + 1, ROWS_AT_ONCE):
        # One long read behind a slow pipe would keep SQLite from emptying its log.
        with database.read() as connection:
            result = connection.execute(query, {"first": start, "last": min(last, start + ROWS_AT_ONCE - 1)})
            rows = result.cursor.fetchall()
        if rows:
            yield names.text_of(rows)
        progress((start - first) / (last + 1 - first))


def _query(selection: Selection) -> Select[Any]:
    column = readings.c
    query = select(
        *column["run_id", "seq", "at", "arrived_at", "coil_id", "side", "line_id", "lot"],
        *column["label", "confidence", "tip_degrees", "model", "time_unsure"],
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
        self._lines = {
            line_id: (
                csv_line(["mango", None, None, None, name, None])[:-1],
                LotSpans.load(connection, line_id),
            )
            for line_id, name in connection.execute(select(lines.c.id, lines.c.name)).all()
        }

    def text_of(self, rows: Sequence[Sequence[Any]]) -> str:
        run_ids, seqs, ats, arrivals, coil_ids, sides, line_ids, lots, *rest = zip(*rows, strict=True)
        labels, confidences, tips, models, unsure = rest
        cell = cache(csv_cell)
        places = list(map(self._coils.get, coil_ids))
        for n in (n for n, place in enumerate(places) if place is None):
            if line_ids[n] is None:
                places[n] = f"spiral,,,{sides[n]},,"
            else:
                line, spans = self._lines[line_ids[n]]
                places[n] = line + cell(spans.lot_at(arrivals[n] or ats[n], lots[n], unsure[n]))
        columns: list[Any] = [
            map(self._runs.__getitem__, run_ids),
            _numbers(seqs),
            _numbers(ats),
            places,
            labels,
            _numbers(confidences),
            _numbers(tips),
            map(cell, models),
            map(("false\n", "true\n").__getitem__, unsure),
        ]
        return "".join(map(",".join, zip(*columns, strict=True)))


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
