"""Records as CSV, a piece at a time. `"".join(...)` makes a whole file."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice

from sqlalchemy import select

from fleetlens_backend.fleet.times import local_text, zone_of
from fleetlens_backend.packing.lines import list_lines
from fleetlens_backend.packing.lots import pack_outs
from fleetlens_backend.records.csv_text import csv_line
from fleetlens_backend.records.machine_list import HEADINGS
from fleetlens_backend.records.readings_csv import readings_csv as readings
from fleetlens_backend.records.selection import EVERYTHING, Selection
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables import coils as coil_tables
from fleetlens_backend.store.tables import fleet
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.vending.incident_queries import INCIDENTS
from fleetlens_core.vocabulary import GRADE_WORDS

__all__ = ["incidents", "lots", "machines", "readings"]

ROWS_AT_ONCE = 2000


def incidents(database: Database, selection: Selection = EVERYTHING) -> Iterator[str]:
    """Those opened in the selected time, with times in each site's zone."""
    incident, machine = coil_tables.incidents.c, fleet.machines.c
    times = incident["opened_at", "alerted_at", "escalated_at", "acknowledged_at", "resolved_at"]
    query = select(
        machine.name.label("machine"),
        *coils.c["slot", "side"],
        *incident["state", "id", "label", "tip_degrees"],
        *machine["site", "route"],
        coils.c.product,
        *incident["acknowledged_by", "resolved_by", "resolution"],
        *times,
    )
    query = query.select_from(INCIDENTS).where(*selection.covers(incident.opened_at)).order_by(incident.id)
    if selection.site:
        query = query.where(machine.site == selection.site)
    with database.read() as connection:
        zone_at = cache(partial(zone_of, connection))
        rows = (
            (*row[: -len(times)], *(at and local_text(at, zone_at(row.site)) for at in row[-len(times) :]))
            for row in connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE))
        )
        yield from _pieces(query.selected_columns.keys(), rows)


def machines(database: Database, selection: Selection = EVERYTHING) -> Iterator[str]:
    """A row for each coil, as `import machines` reads it."""
    machine = fleet.machines.c
    query = (
        select(*machine["name", "site", "route", "model"], *coils.c["slot", "side", "product"])
        .outerjoin(coils)
        .order_by(machine.name, coils.c.slot, coils.c.side)
    )
    if selection.site:
        query = query.where(machine.site == selection.site)
    with database.read() as connection:
        yield from _pieces(HEADINGS, connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE)))


def lots(database: Database, selection: Selection = EVERYTHING) -> Iterator[str]:
    """The whole pack-out of each lot that was open at some moment of the selected time."""
    sites, rows = list_lines(database), []
    with database.read() as connection:
        zones = {site: zone_of(connection, site) for site in set(sites.values())}
    for report in pack_outs(database, selection.line):
        lot, site = report.lot, sites.get(report.lot.line)
        too_late = selection.until is not None and lot.opened_at >= selection.until
        too_early = (
            selection.since is not None and lot.closed_at is not None and lot.closed_at <= selection.since
        )
        if too_late or too_early or selection.site not in (None, site):
            continue
        span = (at and local_text(at, zones[site]) for at in (lot.opened_at, lot.closed_at))
        counts = (report.counts[label] for label in GRADE_WORDS)
        facts = (lot.line, lot.name, site, lot.grower, lot.block, lot.cultivar)
        rows.append((*facts, *span, report.total, *counts, len(report.gaps), report.provisional))
    header = ("line", "lot", "site", "grower", "block", "cultivar", "opened_at", "closed_at", "total")
    return _pieces((*header, *GRADE_WORDS, "gaps", "provisional"), rows)


def _pieces(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield csv_line(header)
    lines = map(csv_line, rows)
    while piece := "".join(islice(lines, ROWS_AT_ONCE)):
        yield piece
