"""Storing a group of messages in one transaction, and answering them once it has committed."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from fleetlens_backend.ingest.batches import RunBatch, batches_of
from fleetlens_backend.ingest.limits import DEFAULT_LIMITS, Limits
from fleetlens_backend.ingest.places import PlaceCache
from fleetlens_backend.ingest.runs import RunCache, RunChanges
from fleetlens_backend.ingest.writes import Writes
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.lease import LeaseLost
from fleetlens_backend.units.allowances import Allowances
from fleetlens_backend.units.rejections import note_rejections
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.messages.readings import Receipt, Rejection
from fleetlens_core.messages.topics import is_unit_name

log = logging.getLogger(__name__)

WARN_EVERY = 60.0  # seconds between notes that a unit is over a limit

Payloads = Mapping[str, Sequence[bytes]]  # the payloads of `readings` messages, by unit

_BAD_NAME = "a unit's name in the topic is 1 to 64 letters, digits, '-' and '_'"
_encode = msgspec.json.Encoder().encode


class Outcome(NamedTuple):
    receipts: list[tuple[str, bytes]]  # unit and payload
    raised: bool  # there is news for technicians
    counts: Counter[str]  # readings stored, repeated and rejected; messages undecodable; units limited


@dataclass
class Draft:
    """A group of messages on its way to a commit. The caches already hold what is in its writes."""

    payloads_by_unit: Payloads
    revision: int
    writes: Writes = field(default_factory=Writes)
    batches: list[RunBatch] = field(default_factory=list)
    uncached: list[RunBatch] = field(default_factory=list)  # those that need something looked up
    counts: Counter[str] = field(default_factory=Counter)
    run_changes: RunChanges | None = None
    flaws: dict[int, list[Rejection]] = field(default_factory=dict)


class OutOfDate(Exception):  # noqa: N818
    """A draft rests on machines, rules or lots that have changed since."""


class Intake:
    """Caches runs and coils, so only one may be writing to a database.

    `take` does everything. `draft`, `look_up`, `write` and `finish` are its steps, for `pipeline` to overlap.
    """

    def __init__(
        self,
        database: Database,
        *,
        holder: str | None = None,
        limits: Limits = DEFAULT_LIMITS,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """With `holder`, it raises LeaseLost instead of writing once another backend has taken over."""
        self._database, self._holder, self._limits, self._clock = database, holder, limits, clock
        self._allowances = Allowances()
        self._warned: set[str] = set()
        self._warned_since = 0.0
        self.forget()

    def take(self, payloads_by_unit: Payloads) -> Outcome:
        """Store each unit's `readings` messages. After a failure, which confirms nothing, it can go on."""
        return self.finish(self.draft(payloads_by_unit, from_memory=False))

    def draft(self, payloads_by_unit: Payloads, *, from_memory: bool = True) -> Draft:
        """Go as far as memory allows. A draft with nothing uncached can go to `write`; others to `finish`."""
        self._allowances.undo()
        draft, places = Draft(payloads_by_unit, self._revision), self._places if from_memory else None
        # One unit at a time, so that its readings are done with while the processor's cache holds them.
        for unit, payloads in payloads_by_unit.items():
            if unit not in self._runs.unit_ids and not is_unit_name(unit):
                draft.batches.append(RunBatch(unit, None, [], error=_BAD_NAME))
                continue
            batches = batches_of(unit, payloads, self._allowances, self._limits)
            draft.batches += batches
            if places and self._runs.knows(batches) and places.knows(batches):
                self._work_in(draft, batches, places.rules, None)
            else:
                draft.uncached += batches
        if from_memory and not draft.uncached:
            self._seal(draft)
            self._allowances.keep()
        return draft

    def look_up(self, draft: Draft) -> bool:
        """Fetch what is uncached, in a transaction of its own. No `write` may be under way.

        Returns whether the draft can now go to `write`. Otherwise it must go to `finish`.
        """
        if not self._places or self._places.is_full or self._runs.is_full:
            return False  # only `finish` trims them
        try:
            with self._database.write() as connection:
                rules = self._look_up(connection, draft)
            if not self._runs.knows(draft.uncached):
                return False
            self._work_in(draft, draft.uncached, rules, None)
            draft.uncached, draft.revision = [], self._revision
            self._seal(draft)
        except OutOfDate:
            return False
        except BaseException:
            self.forget()
            raise
        self._allowances.keep()
        return True

    def write(self, draft: Draft) -> Outcome:
        """Any thread may call it. If it raises, call `forget`, and drop every draft made since."""
        with self._database.write() as connection:
            if self._current_revision(connection) != draft.revision:
                raise OutOfDate
            self._save(connection, draft)
        return self._answer(draft)

    def finish(self, draft: Draft) -> Outcome:
        """Look up what is uncached, and commit. No `write` may be under way."""
        try:
            unwarned = self._allowances.exceeded.keys() - self._recently_warned()
            if draft.uncached or draft.writes.rows or unwarned:
                with self._database.write() as connection:
                    self._work_in(draft, draft.uncached, self._look_up(connection, draft), connection)
                    self._seal(draft)
                    self._save(connection, draft)
            else:
                self._seal(draft)
        except OutOfDate:
            self.forget()
            return self.take(draft.payloads_by_unit)
        except BaseException:
            self.forget()  # the caches ran ahead, and a failed commit may yet have landed
            raise
        self._allowances.keep()
        self._runs.trim()
        if self._places:
            self._places.trim()
        return self._answer(draft)

    def forget(self) -> None:
        self._runs = RunCache(self._allowances, self._limits)
        self._places: PlaceCache | None = None
        self._revision = -1

    def _current_revision(self, connection: Connection) -> int:
        revision, holder = connection.exec_driver_sql("SELECT revision, holder FROM server").one()
        if self._holder and holder != self._holder:
            raise LeaseLost("another backend has taken over")
        return int(revision)

    def _look_up(self, connection: Connection, draft: Draft) -> Rules:
        revision = self._current_revision(connection)
        if self._places is None or revision != self._revision:
            if draft.writes.rows:
                raise OutOfDate
            self._places, self._revision = PlaceCache(connection, self._allowances, self._limits), revision
        if self._places.locate(connection, draft.uncached, self._clock()):
            announce_change(connection)
            self._revision += 1
        self._runs.load(connection, draft.uncached)
        return self._places.rules

    def _work_in(
        self, draft: Draft, batches: list[RunBatch], rules: Rules, connection: Connection | None
    ) -> None:
        for batch in batches:
            if not (size := len(batch.readings)):
                continue
            if run := self._runs.runs.get((batch.unit, batch.run)):
                self._runs.claim(connection, run, batch)
                draft.writes.record(batch, run, rules, self._clock())
                if batch.stored and size > len(batch.readings):
                    draft.counts["repeated"] += size - len(batch.readings)
            else:
                batch.held_back = True
            batch.readings = batch.places = []

    def _seal(self, draft: Draft) -> None:
        draft.writes.seal(self._database.engine.dialect)
        draft.run_changes = self._runs.seal(self._clock())
        draft.counts["stored"] = len(draft.writes.rows)
        self._list_flaws(draft)

    def _save(self, connection: Connection, draft: Draft) -> None:
        assert draft.run_changes
        draft.writes.save(connection, self._clock())
        draft.run_changes.save(connection)
        note_rejections(connection, draft.flaws, self._clock())

    def _answer(self, draft: Draft) -> Outcome:
        now = self._clock()
        receipts = [
            (
                p.unit,
                _encode(
                    Receipt(
                        run=p.run,
                        now=now,
                        stored=p.stored,
                        rejected=p.rejected,
                        error=p.error,
                        pictures=p.pictures,
                    )
                ),
            )
            for p in draft.batches
            if p.stored or p.rejected or not p.held_back
        ]
        return Outcome(receipts, draft.writes.raised, draft.counts)

    def _list_flaws(self, draft: Draft) -> None:
        flaws: dict[str, list[Rejection]] = {}
        for batch in draft.batches:
            if batch.rejected or batch.error:
                noted = batch.rejected or [Rejection(None, str(batch.error))]
                draft.counts["undecodable" if batch.error else "rejected"] += len(noted)
                flaws.setdefault(batch.unit, []).extend(noted)
        draft.counts["limited"] = len(self._allowances.exceeded)
        for unit, limit in self._allowances.exceeded.items():
            if unit not in self._recently_warned():
                self._warned.add(unit)
                reason = f"over the limit of {limit}; the rest get no receipt for now"
                log.warning("%s: %s", f"Unit {unit}" if unit else "The fleet", reason)
                flaws.setdefault(unit, []).append(Rejection(None, reason))
        ids = self._runs.unit_ids
        draft.flaws = {ids[unit]: noted for unit, noted in flaws.items() if unit in ids}

    def _recently_warned(self) -> set[str]:
        if time.monotonic() > self._warned_since + WARN_EVERY:
            self._warned, self._warned_since = set(), time.monotonic()
        return self._warned
