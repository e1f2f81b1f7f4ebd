"""A line's usual fruit, which a grower's is compared with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from fleetlens_backend.packing.lot_records import UNASSIGNED_NAME, Lot, read_lots
from fleetlens_backend.packing.lot_spans import UNASSIGNED, LotSpans, any_maturity_keys
from fleetlens_backend.packing.tally import Tally
from fleetlens_backend.packing.totals import Total, totals_where
from fleetlens_backend.store.tables.lines import lot_tallies, lots
from fleetlens_core.names import name_key

USUAL_DAYS = 30


@dataclass(frozen=True)
class Usual:
    tally: Tally
    since: float
    same_cultivars: bool


def usual_for(connection: Connection, own: Sequence[Lot]) -> Usual | None:
    """The other fruit on these lots' lines, from a month before the first to the end of the last.

    Cultivars differ in size and in how they are graded, so it keeps to theirs where the lines had any.
    """
    start = min(lot.opened_at for lot in own) - USUAL_DAYS * 86_400
    end, column = max(lot.closed_at or math.inf for lot in own), lot_tallies.c
    meanwhile = (column.last_minute >= start // 60) & (column.since < end) & ~column.time_unsure
    cultivars = {name_key(lot.cultivar) for lot in own if lot.cultivar}
    others: list[Total] = []
    alike: list[Total] = []
    for line_id in {lot.line_id for lot in own}:
        its_lots = read_lots(connection, lots.c.line_id == line_id)
        totals = totals_where(
            connection, LotSpans.of(line_id, its_lots, any_maturity_keys(connection)), meanwhile, ()
        )
        for lot in own:
            if lot.line_id == line_id:
                totals.pop(UNASSIGNED if lot.name == UNASSIGNED_NAME else lot.name, None)
        others += totals.values()
        alike += (
            totals[lot.name]
            for lot in its_lots
            if lot.name in totals and name_key(lot.cultivar or "") in cultivars
        )
    if not (chosen := alike or others):
        return None
    since = 60.0 * min(total.first_minute for total in chosen)
    return Usual(sum((total.tally for total in chosen), Tally()), since, bool(alike))
