"""Adding up the tallies, by lot or by time, with each lot graded as its cultivar asks."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, func, select

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.packing.tally import Tally
from fleetlens_backend.store.tables.lines import NUMBERS, lot_tallies, lots, tallies

_STARTS_AT = tallies.c.minute * 60.0 + tallies.c.from_second
_SUMS = [func.sum(tallies.c[name]) for name in NUMBERS]
_IN_SPAN = (
    tallies.c.line_id == bindparam("line"),
    tallies.c.minute.between(bindparam("first"), bindparam("last")),  # for the index
    bindparam("start") <= _STARTS_AT,
    bindparam("end") > _STARTS_AT,
)
_SENT = tallies.c["sent_lot", "time_unsure"]
_BY_SENT_LOT = (
    select(*_SENT, *_SUMS, func.min(tallies.c.minute), func.max(tallies.c.minute))
    .where(*_IN_SPAN)
    .group_by(*_SENT)
)
_BY_MINUTE = select(_STARTS_AT, *_SENT, *tallies.c[NUMBERS]).where(*_IN_SPAN)
_LAST_MINUTE = 2**31 - 1

_OF_LINE = select(
    *lot_tallies.c["since", "sent_lot", "time_unsure", *NUMBERS, "first_minute", "last_minute"]
).where(lot_tallies.c.line_id == bindparam("line"))
_IS_OUTSIDE = lot_tallies.c.since.not_in(select(lots.c.opened_at).filter_by(line_id=bindparam("line")))
_IS_NAMED = lot_tallies.c.sent_lot.in_(bindparam("sent_lots", expanding=True)) & _IS_OUTSIDE
_OF_LOTS = _OF_LINE.where(lot_tallies.c.since.in_(bindparam("openings", expanding=True)) | _IS_NAMED)


@dataclass(frozen=True)
class Total:
    tally: Tally
    first_minute: int
    last_minute: int


def sums_between(connection: Connection, line_id: int, start: float, end: float) -> list[Sequence[Any]]:
    """For each `sent_lot` and `time_unsure`: those two, the numbers, and the first and last minute."""
    return list(connection.execute(_BY_SENT_LOT, _span(line_id, start, end)))


def total_between(connection: Connection, spans: LotSpans, start: float, end: float) -> Tally:
    """From one whole minute to another."""
    total = Tally()
    for since, until in pairwise(spans.between(start, end) if spans.any_maturity else (start, end)):
        for sent_lot, clockless, *numbers, _, _ in sums_between(connection, spans.line_id, since, until):
            total += Tally.of(
                numbers, any_maturity=spans.lot_at(since, sent_lot, clockless) in spans.any_maturity
            )
    return total


def totals_by_minute(connection: Connection, spans: LotSpans, minutes: range) -> dict[int, Tally]:
    found = dict.fromkeys(minutes, Tally())
    span = _span(spans.line_id, minutes.start * 60, minutes.stop * 60)
    for at, sent_lot, clockless, *numbers in connection.execute(_BY_MINUTE, span):
        special = spans.lot_at(at, sent_lot, clockless) in spans.any_maturity
        found[int(at // 60)] += Tally.of(numbers, any_maturity=special)
    return found


def lot_totals(connection: Connection, spans: LotSpans) -> dict[str, Total]:
    """Of the lots in `spans`, which may be only some of the line's."""
    given = {"line": spans.line_id, "openings": spans.openings, "sent_lots": spans.names}
    return _add_up(spans, connection.execute(_OF_LOTS, given))


def totals_where(
    connection: Connection, spans: LotSpans, within: ColumnElement[bool], sent_lots: Collection[str]
) -> dict[str, Total]:
    """By lot, some rows of `lot_tallies`, and the fruit outside any lot that names one of `sent_lots`."""
    given = {"line": spans.line_id, "sent_lots": list(sent_lots)}
    return _add_up(spans, connection.execute(_OF_LINE.where(within | _IS_NAMED), given))


def unopened_totals(connection: Connection, spans: LotSpans) -> dict[str, Total]:
    """The unassigned fruit, and the lots that only messages name."""
    column = lot_tallies.c
    # Fruit that names no lot is unassigned in whichever span between lots it lies, so one row will do.
    spans_apart = case((column.sent_lot != "", column.since))
    query = select(
        func.min(column.since),
        *column["sent_lot", "time_unsure"],
        *(func.sum(column[name]) for name in NUMBERS),
        func.min(column.first_minute),
        func.max(column.last_minute),
    ).where(column.line_id == bindparam("line"), _IS_OUTSIDE)
    query = query.group_by(column.sent_lot, column.time_unsure, spans_apart)
    rows = connection.execute(query, {"line": spans.line_id})
    return {name: total for name, total in _add_up(spans, rows).items() if name not in spans}


def _add_up(spans: LotSpans, rows: Iterable[Sequence[Any]]) -> dict[str, Total]:
    totals: dict[str, Total] = {}
    for since, sent_lot, clockless, *numbers, first, last in rows:
        lot = spans.lot_at(since, sent_lot, clockless)
        tally = Tally.of(numbers, any_maturity=lot in spans.any_maturity)
        if found := totals.get(lot):
            tally, first, last = (
                found.tally + tally,
                min(first, found.first_minute),
                max(last, found.last_minute),
            )
        totals[lot] = Total(tally, first, last)
    return totals


def _span(line_id: int, start: float, end: float) -> dict[str, float]:
    first, last = (int(min(at, _LAST_MINUTE * 60) // 60) for at in (start, end))
    return {"line": line_id, "first": first, "last": last, "start": start, "end": end}
