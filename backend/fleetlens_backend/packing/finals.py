"""Noting when a pack-out becomes final, so that other programs are told and any later change shows."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.events import record_events
from fleetlens_backend.packing.awaited import Counters
from fleetlens_backend.packing.lot_records import read_lots
from fleetlens_backend.packing.lot_rows import lot_event
from fleetlens_backend.packing.pack_outs import PackOut, pack_outs_of
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.lines import lots

AT_ONCE = 100

_UNANNOUNCED = (lots.c.announced == False) & lots.c.closed_at.is_not(None)  # noqa: E712  (for the index)


def announce_finals(database: Database, now: float) -> int:
    """Record `lot.final` for some lots that are due it, and return how many."""
    with database.read() as connection:
        closed = connection.execute(select(*lots.c["id", "line_id", "closed_at"]).where(_UNANNOUNCED)).all()
        if not closed:
            return 0
        counters = Counters(connection, {lot.line_id for lot in closed})
    due = [lot_id for lot_id, line_id, closed_at in closed if not counters.awaited(line_id, closed_at)]
    if not due:
        return 0
    with database.write() as connection:
        still_due = read_lots(connection, lots.c.id.in_(due[:AT_ONCE]), _UNANNOUNCED)
        return announce(connection, pack_outs_of(connection, still_due[::-1]), now)


def announce(connection: Connection, reports: Sequence[PackOut], now: float) -> int:
    """Announce those that are final. The first counts are kept, since a grower may have been paid on them."""
    final = [report for report in reports if not report.provisional]
    for report in final:
        first = {} if report.lot.final_counts else {"final_at": now, "final_counts": report.counts}
        connection.execute(lots.update().filter_by(id=report.lot.id), {"announced": True} | first)
    record_events(connection, (lot_event("final", report) for report in final), now)
    return len(final)
