"""Records as CSV, a piece at a time. `"".join(...)` makes a whole file."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cache, lru_cache, partial
from itertools import islice
from operator import attrgetter

from sqlalchemy import ColumnElement, Connection, select

from fleetlens_backend.fleet.times import local_text, zone_of
from fleetlens_backend.records.csv_text import csv_cell, csv_line
from fleetlens_backend.records.lots_csv import lots_csv as lots
from fleetlens_backend.records.machine_list import HEADINGS
from fleetlens_backend.records.readings_csv import readings_csv as readings
from fleetlens_backend.records.rows import ROWS_AT_ONCE, CoilRow, IncidentRow, coil_rows, incident_rows
from fleetlens_backend.records.selection import EVERYTHING, Selection
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables import coils as coil_tables
from fleetlens_backend.store.tables import fleet
from fleetlens_backend.vending.incident_queries import OPENED_AT

__all__ = ["coils", "incidents", "lots", "machines", "readings"]


def incidents(database: Database, selection: Selection = EVERYTHING) -> Iterator[str]:
    """Those opened in the selected time, with times in each site's zone."""
    with database.read() as connection:
        rows = incident_rows(connection, *selection.covers(OPENED_AT), *_at_site(selection))
        yield from _in_local_time(connection, IncidentRow, rows)


def coils(database: Database, selection: Selection = EVERYTHING) -> Iterator[str]:
    """Each coil's state now."""
    with database.read() as connection:
        yield from _in_local_time(
            connection, CoilRow, coil_rows(connection, time.time(), *_at_site(selection))
        )


def machines(database: Database, selection: Selection = EVERYTHING) -> Iterator[str]:
    """A row for each coil, as `import machines` reads it."""
    machine, coil = fleet.machines.c, coil_tables.coils.c
    query = (
        select(*machine["name", "site", "route", "model"], *coil["slot", "side", "product", "tray"])
        .outerjoin(coil_tables.coils, (coil.machine_id == machine.id) & coil.retired_at.is_(None))
        .where(machine.retired_at.is_(None), *_at_site(selection))
        .order_by(machine.name, coil.slot, coil.side)
    )
    with database.read() as connection:
        yield from _pieces(HEADINGS, connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE)))


def _at_site(selection: Selection) -> list[ColumnElement[bool]]:
    return [fleet.machines.c.site == selection.site] if selection.site else []


def _in_local_time(
    connection: Connection, kind: type[IncidentRow | CoilRow], records: Iterable[IncidentRow | CoilRow]
) -> Iterator[str]:
    names = [each.name for each in fields(kind)]
    times = [n for n, name in enumerate(names) if name.endswith("_at")]
    values_of, zone_at = attrgetter(*names), cache(partial(zone_of, connection))

    def cells(record: IncidentRow | CoilRow) -> list[object]:
        values = list(values_of(record))
        for n in times:
            values[n] = values[n] and local_text(values[n], zone_at(record.site))
        return values

    return _pieces(names, map(cells, records))


def _pieces(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield csv_line(header)
    cell = lru_cache(ROWS_AT_ONCE, typed=True)(csv_cell)  # most cells repeat one that is just above
    lines = (csv_line(row, cell) for row in rows)
    while piece := "".join(islice(lines, ROWS_AT_ONCE)):
        yield piece
