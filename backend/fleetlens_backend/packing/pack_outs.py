"""A lot's pack-out: its fruit by grade and size, its gaps, and whether it can still change."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.names import known_id
from fleetlens_backend.packing.awaited import Counter, Counters
from fleetlens_backend.packing.lot_records import UNASSIGNED_NAME, Lot, read_lots
from fleetlens_backend.packing.lot_spans import LotSpans, any_maturity_keys
from fleetlens_backend.packing.tally import Counts, Tally
from fleetlens_backend.packing.totals import lot_totals, unopened_totals
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import lots
from fleetlens_backend.store.tables.units import gaps
from fleetlens_core.batching import batched
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import name_key

LOTS_AT_ONCE = 1000


@dataclass(frozen=True)
class Gap:
    """A span of a lot in which fruit may have passed uncounted."""

    started_at: float
    ended_at: float
    reason: str


@dataclass(frozen=True)
class PackOut:
    lot: Lot
    tally: Tally
    any_maturity: bool  # it is graded by appearance alone
    gaps: list[Gap]
    awaited: list[Counter]  # the devices that may still hold readings from before the close

    @property
    def counts(self) -> Counts:
        return self.tally.counts

    @property
    def total(self) -> int:
        return self.tally.total

    @property
    def shares(self) -> dict[str, float]:
        """Of all the fruit, the unsure included."""
        total = self.total or 1
        return {label: count / total for label, count in self.counts.items()}

    @property
    def state(self) -> Literal["open", "provisional", "final", "so far"]:
        """A lot that was never opened never closes, so more fruit can always join it."""
        if self.lot.id is None:
            return "so far"
        return "open" if self.lot.closed_at is None else "provisional" if self.awaited else "final"

    @property
    def provisional(self) -> bool:
        return self.state != "final"

    @property
    def changed_since_final(self) -> bool:
        return self.lot.final_counts not in (None, self.counts)


def pack_out(database: Database, lot_id: int) -> PackOut:
    with database.read() as connection:
        for report in pack_outs_of(connection, read_lots(connection, lots.c.id == lot_id)):
            return report
    raise FleetlensError(f"there is no lot {lot_id}: see `fleetlens lot list`")


def pack_outs(database: Database, line: str | None = None) -> list[PackOut]:
    """Every lot, the newest first, with those that only messages name and each line's unassigned fruit."""
    return page_of_pack_outs(database, line, slice)[0]


def page_of_pack_outs(
    database: Database, line: str | None, page: Callable[[int], slice]
) -> tuple[list[PackOut], int]:
    """Some of `pack_outs`, and how many there are in all. `page` chooses them from that number."""
    with database.read() as connection:
        opened, unopened = lots_on(connection, line)
        everything = sorted([*opened, *(each.lot for each in unopened)], key=lambda lot: -lot.opened_at)
        wanted = everything[page(len(everything))]
        found = [*pack_outs_of(connection, [lot for lot in wanted if lot.id]), *unopened]
    by_name = {(each.lot.line_id, each.lot.id, each.lot.name): each for each in found}
    return [by_name[lot.line_id, lot.id, lot.name] for lot in wanted], len(everything)


def pack_outs_named(database: Database, name: str, line: str | None = None) -> list[PackOut]:
    """The lots of that name in any letter case, on one line or on each. There must be one."""
    with database.read() as connection:
        opened, unopened = lots_on(connection, line)
        key = name_key(name)
        found = pack_outs_of(connection, [lot for lot in opened if name_key(lot.name) == key])
    if found := found + [each for each in unopened if name_key(each.lot.name) == key]:
        return found
    raise FleetlensError(f"there is no lot {name!r}{f' on {line}' if line else ''}: see `fleetlens lot list`")


def pack_outs_of(connection: Connection, opened: Sequence[Lot]) -> list[PackOut]:
    """In the same order. The work depends on how many they are, and not on their fruit."""
    by_line: dict[int, list[Lot]] = defaultdict(list)
    for lot in opened:
        by_line[lot.line_id].append(lot)
    special, counters = any_maturity_keys(connection), Counters(connection, list(by_line))
    found = {}
    for line_id, its_lots in by_line.items():
        for some in batched(its_lots, LOTS_AT_ONCE):
            spans = LotSpans.of(line_id, some, special)
            totals = lot_totals(connection, spans)
            for lot, its_gaps in zip(some, _gaps_in(connection, some), strict=True):
                tally = totals[lot.name].tally if lot.name in totals else Tally()
                awaited = counters.awaited(line_id, lot.closed_at) if lot.closed_at else []
                found[lot.id] = PackOut(lot, tally, lot.name in spans.any_maturity, its_gaps, awaited)
    return [found[lot.id] for lot in opened]


def lots_on(connection: Connection, line: str | None) -> tuple[list[Lot], list[PackOut]]:
    """The lots that were opened, and the pack-outs of those that were not."""
    chosen = select(*lines.c["id", "name", "site"])
    if line is not None:
        chosen = chosen.filter_by(id=known_id(connection, lines, line))
    opened, unopened = [], []
    for line_id, name, site in connection.execute(chosen).all():
        its_lots = read_lots(connection, lots.c.line_id == line_id)
        opened += its_lots
        for lot_name, total in unopened_totals(connection, LotSpans.of(line_id, its_lots, ())).items():
            span = total.first_minute * 60.0, total.last_minute * 60.0 + 60
            lot = Lot(None, line_id, name, site, lot_name or UNASSIGNED_NAME, *span)
            unopened.append(
                PackOut(lot, total.tally, False, _gaps_in(connection, [lot])[0] if lot_name else [], [])
            )
    return opened, unopened


def _gaps_in(connection: Connection, of_one_line: Sequence[Lot]) -> list[list[Gap]]:
    spans = [(lot.opened_at, lot.closed_at or math.inf) for lot in of_one_line]
    query = select(*gaps.c["started_at", "ended_at", "reason"]).where(
        gaps.c.line_id == of_one_line[0].line_id,
        gaps.c.ended_at > min(start for start, _ in spans),
        gaps.c.started_at < max(end for _, end in spans),
    )
    missed = connection.execute(query.order_by(gaps.c.started_at)).all()
    starts, latest_ends = [gap[0] for gap in missed], list(accumulate((gap[1] for gap in missed), max))
    return [
        [
            Gap(max(began, start), min(ended, end), reason)
            for began, ended, reason in missed[bisect_right(latest_ends, start) : bisect_left(starts, end)]
            if ended > start
        ]
        for start, end in spans
    ]
