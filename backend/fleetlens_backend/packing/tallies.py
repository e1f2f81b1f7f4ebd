"""Keeping the counts of fruit: adding new ones, and moving them when a lot opens or closes."""

from sqlalchemy import Connection, func, select

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.lines import COUNTS, lot_tallies, tallies
from fleetlens_backend.store.tables.readings import readings
from fleetlens_core.errors import FleetlensError

LABELS = tuple(column.capitalize() for column in COUNTS)

Key = tuple[int, int, str, str, bool]  # line, minute, lot, sent lot, time unsure

_POSITIONS = {label: position for position, label in enumerate(LABELS)}
_TALLIES = Rows(tallies, f"line_id minute lot sent_lot time_unsure {' '.join(COUNTS)} first_id last_id")
_LOT_TALLIES = Rows(lot_tallies, f"line_id lot {' '.join(COUNTS)} first_minute last_minute")


class FruitCounts:
    """Fruit that is not yet in the tallies."""

    def __init__(self) -> None:
        self.rows: dict[Key, list[int]] = {}

    def count(
        self, spans: LotSpans, at: float, sent_lot: str | None, label: str, unsure: bool = False
    ) -> None:
        key = (spans.line_id, int(at) // 60, spans.lot_at(at, sent_lot, unsure), sent_lot or "", unsure)
        if (counts := self.rows.get(key)) is None:
            counts = self.rows[key] = [0, 0, 0, 0, 0, 0]
        counts[_POSITIONS[label]] += 1

    def save(self, connection: Connection, first_id: int, last_id: int) -> None:
        """Add them, given ids between which all their readings lie."""
        _TALLIES.add(
            connection,
            [(*key, *counts, first_id, last_id) for key, counts in self.rows.items()],
            first_id="min",
            last_id="max",
        )
        by_lot: dict[tuple[int, str], list[list[int]]] = {}
        for (line_id, minute, lot, *_), counts in self.rows.items():
            by_lot.setdefault((line_id, lot), []).append([*counts, minute, minute])
        totals = [(*key, *_joined(rows)) for key, rows in by_lot.items()]
        _LOT_TALLIES.add(connection, totals, first_minute="min", last_minute="max")


def retally(connection: Connection, line_id: int, since: float) -> None:
    """Share out the line's fruit from this time on, after its lots have changed.

    Whole minutes move as they are. Only a minute that a lot splits is counted again from its readings.
    """
    spans = LotSpans.load(connection, line_id)
    affected = (
        (tallies.c.line_id == line_id) & (tallies.c.minute >= int(since // 60)) & ~tallies.c.time_unsure
    )
    split, touched = spans.split_minutes(), set()
    whole: dict[Key, list[list[int]]] = {}
    parted: dict[int, list[list[int]]] = {}
    for _, minute, lot, sent_lot, _, *values in connection.execute(select(tallies).where(affected)):
        touched.add(lot)
        if minute in split:
            parted.setdefault(minute, []).append(values)
        else:
            key = (line_id, minute, spans.lot_at(minute * 60, sent_lot), sent_lot, False)
            whole.setdefault(key, []).append(values)
    shared = {key: _joined(rows) for key, rows in whole.items()}
    for minute, rows in parted.items():
        shared |= _recount(connection, spans, minute, _joined(rows))
    connection.execute(tallies.delete().where(affected))
    _TALLIES.insert(connection, [(*key, *values) for key, values in shared.items()])
    _add_up_again(connection, line_id, touched | {lot for _, _, lot, *_ in shared}, int(since // 60))


def _joined(rows: list[list[int]]) -> list[int]:
    """One row from several, each of them counts followed by the two ends of a range."""
    if len(rows) == 1:
        return rows[0]
    *counts, firsts, lasts = zip(*rows, strict=True)
    return [*map(sum, counts), min(firsts), max(lasts)]


def _recount(connection: Connection, spans: LotSpans, minute: int, tally: list[int]) -> dict[Key, list[int]]:
    *expected, first_id, last_id = tally
    at = func.coalesce(readings.c.arrived_at, readings.c.at)
    query = select(at, readings.c.lot, readings.c.label).where(
        readings.c.id.between(first_id, last_id),
        readings.c.line_id == spans.line_id,
        ~readings.c.time_unsure,
        at >= minute * 60.0,
        at < minute * 60.0 + 60,
    )
    fruit, found = FruitCounts(), connection.execute(query).all()
    if len(found) != sum(expected):
        raise FleetlensError(
            "that minute's readings have been pruned, so it cannot be split: drop the seconds"
        )
    for moment, sent_lot, label in found:
        fruit.count(spans, moment, sent_lot, label)
    return {key: [*counts, first_id, last_id] for key, counts in fruit.rows.items()}


def _add_up_again(connection: Connection, line_id: int, lots: set[str], changed_minute: int) -> None:
    stale = (lot_tallies.c.line_id == line_id) & lot_tallies.c.lot.in_(lots)
    first_minute = connection.scalar(select(func.min(lot_tallies.c.first_minute)).where(stale))
    connection.execute(lot_tallies.delete().where(stale))
    sums = (
        select(
            tallies.c.line_id,
            tallies.c.lot,
            *(func.sum(tallies.c[column]) for column in COUNTS),
            func.min(tallies.c.minute),
            func.max(tallies.c.minute),
        )
        .where(
            tallies.c.line_id == line_id,
            tallies.c.minute >= min(first_minute or 0, changed_minute),
            tallies.c.lot.in_(lots),
        )
        .group_by(tallies.c.line_id, tallies.c.lot)
    )
    connection.execute(lot_tallies.insert().from_select(lot_tallies.columns.keys(), sums))
