"""Carrying out a change to a line's lots: in one short transaction, with the fruit moved to match."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo

from sqlalchemy import Connection

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.events import record_events
from fleetlens_backend.fleet.times import local_text
from fleetlens_backend.packing.finals import announce
from fleetlens_backend.packing.lot_records import (
    FACTS,
    UNASSIGNED_NAME,
    Lot,
    read_lots,
    title_of,
    zone_of_line,
)
from fleetlens_backend.packing.lot_rows import lot_event
from fleetlens_backend.packing.lot_spans import LotSpans, any_maturity_keys
from fleetlens_backend.packing.pack_outs import PackOut, pack_outs_of
from fleetlens_backend.packing.retally import Retally
from fleetlens_backend.packing.tally import Counts, Tally
from fleetlens_backend.packing.totals import totals_where
from fleetlens_backend.packing.wording import edit_words, fact_words, move_words, span_words
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.tables.lines import lot_tallies, lots
from fleetlens_core.errors import FleetlensError

TRIES = 5
MOST_COUNTED_WHILE_WRITING = 5000

# Takes a line's lots. Gives the one that the change is about, and all of them as they are to be.
Revise = Callable[[list[Lot]], tuple[Lot, list[Lot]]]

_STORED = ("line_id", "name", "opened_at", "closed_at", *FACTS, "former_names")


@dataclass(frozen=True)
class Change:
    """What a change did, or on a dry run would do."""

    lot: Lot  # as it now is, or as it was if it is deleted
    edits: list[str]
    moves: dict[str, Counts]  # by lot, the fruit of each grade that it gains or loses

    @property
    def move_sentences(self) -> list[str]:
        return [f"{title_of(name)} {move_words(counts)}." for name, counts in self.moves.items()]


def change_lots(
    database: Database, line_id: int, revise: Revise, by: str, *, dry_run: bool = False
) -> Change:
    for _ in range(TRIES):
        with database.read() as connection:
            plan = _Plan(connection, line_id, revise, by)
        if not plan.touched:
            return Change(plan.subject, [], {})
        for _ in range(TRIES):
            with database.read() as connection:
                if plan.retally.catch_up(connection) < MOST_COUNTED_WHILE_WRITING:
                    break
        with database.write(dry_run=dry_run) as connection:
            if change := plan.carry_out(connection):
                return change
    raise FleetlensError("the line's lots kept changing meanwhile, so nothing was done: try again")


class _Plan:
    """A change worked out from one moment's view of the database."""

    def __init__(self, connection: Connection, line_id: int, revise: Revise, by: str) -> None:
        self._line_id, self._by, self._zone = line_id, by, zone_of_line(connection, line_id)
        old, special = self._rests_on = self._state(connection)
        self.subject, new = revise(old)
        if self.subject in new:
            _check_span(self.subject, new, self._zone)
            new = [_without_former_name(lot, self.subject.name) for lot in new]
        self._old, self._new = ({lot.id: lot for lot in each} for each in (old, new))
        self.touched = [id_ for id_ in self._old | self._new if self._old.get(id_) != self._new.get(id_)]
        self._spans = [LotSpans.of(line_id, each, special) for each in (old, new)]
        self.retally = Retally(connection, *self._spans)

    def carry_out(self, connection: Connection) -> Change | None:
        """Writes nothing, and returns None, if the plan is out of date."""
        if self._state(connection) != self._rests_on:
            return None
        was, becomes = self._old.get(self.subject.id), self._new.get(self.subject.id)
        deleted = [] if becomes else pack_outs_of(connection, [self.subject])
        before = self._totals(connection, self._spans[0])
        if not self.retally.save(connection):
            return None
        ids = {lot_id: self._store(connection, lot_id) for lot_id in self.touched}
        if was and becomes and was.name in before:
            renamed = before.pop(was.name)
            before[becomes.name] = before.get(becomes.name, Tally()) + renamed
        moves = _differences(before, self._totals(connection, self._spans[1]))

        now, affected = time.time(), lots.c.id.in_(ids.values()) | lots.c.name.in_(moves)
        reports = pack_outs_of(connection, read_lots(connection, lots.c.line_id == self._line_id, affected))
        news = [each for each in reports[::-1] if self._tell(connection, each, moves.get(each.lot.name), now)]
        for report in deleted:
            self._tell_of_deletion(connection, report, now)
        connection.execute(
            lots.update().where(lots.c.id.in_([each.lot.id for each in news])), {"announced": False}
        )
        announce(connection, news, now)
        announce_change(connection)
        edits = edit_words(was, becomes, self._zone) if was and becomes else []
        return Change(replace(becomes or self.subject, id=ids[self.subject.id]), edits, moves)

    def _state(self, connection: Connection) -> tuple[list[Lot], set[str]]:
        return read_lots(connection, lots.c.line_id == self._line_id), any_maturity_keys(connection)

    def _totals(self, connection: Connection, spans: LotSpans) -> dict[str, Tally]:
        """Of all the fruit that the change can move or regrade."""
        revised = [each[id_] for each in (self._old, self._new) for id_ in self.touched if id_ in each]
        since = lot_tallies.c.since
        retallied = (since >= self.retally.start) & (since < self.retally.end)
        names = {name for lot in revised for name in (lot.name, *(lot.former_names or ()))}
        totals = totals_where(
            connection, spans, retallied | since.in_([lot.opened_at for lot in revised]), names
        )
        return {name or UNASSIGNED_NAME: total.tally for name, total in totals.items()}

    def _store(self, connection: Connection, lot_id: int | None) -> int:
        values = {name: getattr(self._new[lot_id], name) for name in _STORED if lot_id in self._new}
        if lot_id is None:
            return int(connection.execute(lots.insert().returning(lots.c.id), values).scalar_one())
        connection.execute((lots.update().values(values) if values else lots.delete()).filter_by(id=lot_id))
        return lot_id

    def _tell(self, connection: Connection, report: PackOut, moved: Counts | None, now: float) -> bool:
        """Log what happened to one lot, and record its events. Returns whether anything did."""
        lot, was = report.lot, self._old.get(report.lot.id)
        events = [] if was else [lot_event("opened", report)]
        was_closed = bool(was and was.closed_at)
        # Closing is no edit of the record, and nor is the coming and going of an open lot's fruit.
        words = (
            edit_words(was if was_closed else replace(was, closed_at=lot.closed_at), lot, self._zone)
            if was
            else []
        )
        if words or (was_closed and moved):
            words = words or [f"after a change to lot {self.subject.name}"]
            detail = "; ".join([*words, f"it {move_words(moved)}"] if moved else words)
            note_edit(connection, self._by, "lot", lot.id, "edited", detail)
            events.append(lot_event("edited", report, by=self._by, change=detail))
        if lot.closed_at and not was_closed:
            events.append(lot_event("closed", report))
        record_events(connection, events, now)
        return bool(events)

    def _tell_of_deletion(self, connection: Connection, report: PackOut, now: float) -> None:
        words = [report.lot.name, *fact_words(report.lot), span_words(report.lot, self._zone)]
        detail = f"{', '.join(words)}, with {report.total:,} fruit"
        note_edit(connection, self._by, "line", self._line_id, "lot deleted", detail)
        record_events(connection, [lot_event("deleted", report, by=self._by)], now)


def _without_former_name(lot: Lot, name: str) -> Lot:
    """Once a lot has a name, messages that give it no longer mean one that had it before."""
    if name not in (former_names := lot.former_names or []):
        return lot
    return replace(lot, former_names=[former for former in former_names if former != name] or None)


def _differences(before: dict[str, Tally], after: dict[str, Tally]) -> dict[str, Counts]:
    moves = {}
    for name in sorted(before.keys() | after.keys()):
        old, new = (totals.get(name, Tally()).counts for totals in (before, after))
        if old != new:
            moves[name] = {label: count - old[label] for label, count in new.items()}
    return moves


def _check_span(lot: Lot, its_line: list[Lot], zone: tzinfo) -> None:
    if lot.closed_at is not None and lot.closed_at <= lot.opened_at:
        raise FleetlensError(
            f"the lot opens at {local_text(lot.opened_at, zone)}, so it must close after that"
        )
    for other in its_line:
        overlaps = other.opened_at < (lot.closed_at or math.inf) and lot.opened_at < (
            other.closed_at or math.inf
        )
        if overlaps and other.id != lot.id:
            raise FleetlensError(
                f"that would overlap lot {other.name}, which runs {span_words(other, zone)}:"
                " choose another time, or edit that lot first"
            )
