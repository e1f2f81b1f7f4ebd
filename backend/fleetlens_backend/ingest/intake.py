"""Storing a group of messages in one transaction, and answering them once it has committed."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from fleetlens_backend.ingest.journal import Journal
from fleetlens_backend.ingest.limits import DEFAULT_LIMITS, Allowances, Limits
from fleetlens_backend.ingest.parcels import Parcel, parcels_of
from fleetlens_backend.ingest.places import PlaceBook
from fleetlens_backend.ingest.rejections import note_rejections
from fleetlens_backend.ingest.runs import RunBook
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.lease import LeaseLost
from fleetlens_broker.readings import Receipt, Rejection
from fleetlens_broker.topics import is_unit_name

log = logging.getLogger(__name__)

WARN_EVERY = 60.0  # seconds between notes that a unit is over a limit

_encode = msgspec.json.Encoder().encode


class Taken(NamedTuple):
    receipts: list[tuple[str, bytes]]  # unit and payload
    raised: bool  # there is news for technicians
    counts: Counter[str]  # readings stored, repeated and rejected; messages undecodable; units limited


class Intake:
    """Caches runs and coils, so only one may be writing to a database. One thread owns it."""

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
        self._forget()

    def take(self, mail: Mapping[str, Sequence[bytes]]) -> Taken:
        """Store each unit's `readings` messages. After a failure, which confirms nothing, it can go on."""
        self._allowances.undo()
        parcels: list[Parcel] = []
        misnamed: list[Parcel] = []
        for unit, payloads in mail.items():
            if unit in self._runs.unit_ids or is_unit_name(unit):
                parcels += parcels_of(unit, payloads, self._allowances, self._limits)
            else:
                error = "a unit's name in the topic is 1 to 64 letters, digits, '-' and '_'"
                misnamed.append(Parcel(unit, None, [], error=error))
        counts = Counter(undecodable=len(misnamed))
        raised, unwarned = False, self._allowances.exceeded.keys() - self._recently_warned()
        if parcels or unwarned:
            try:
                with self._database.write() as connection:
                    raised = self._store(connection, parcels, counts)
            except BaseException:
                self._forget()  # the caches ran ahead, and a failed commit may yet have landed
                raise
        counts["limited"] = len(self._allowances.exceeded)
        self._allowances.keep()
        now = self._clock()
        receipts = [
            (
                p.unit,
                _encode(Receipt(run=p.run, now=now, stored=p.stored, rejected=p.rejected, error=p.error)),
            )
            for p in parcels + misnamed
            if p.stored or p.rejected or not p.held_back
        ]
        return Taken(receipts, raised, counts)

    def _forget(self) -> None:
        self._runs = RunBook(self._allowances, self._limits)
        self._places: PlaceBook | None = None
        self._revision = -1

    def _store(self, connection: Connection, parcels: list[Parcel], counts: Counter[str]) -> bool:
        revision, holder = connection.exec_driver_sql("SELECT revision, holder FROM server").one()
        if self._holder and holder != self._holder:
            raise LeaseLost("another backend has taken over")
        if self._places is None or revision != self._revision:
            self._places, self._revision = PlaceBook(connection, self._allowances, self._limits), revision
        if self._places.locate(connection, parcels):
            announce_change(connection)
            self._revision += 1
        self._runs.load(connection, parcels)
        journal, confirmed, clock = Journal(self._places.rules, self._clock()), 0, self._clock
        for parcel in parcels:
            if not (size := len(parcel.readings)):
                continue
            if run := self._runs.runs.get((parcel.unit, parcel.run)):
                self._runs.claim(connection, run, parcel)
                journal.record(parcel, run, clock())
                confirmed += size if parcel.stored else 0
            else:
                parcel.held_back = True
        journal.save(connection)
        self._runs.save(connection, clock())
        self._note_flaws(connection, parcels, counts)
        counts.update(stored=len(journal.rows), repeated=confirmed - len(journal.rows))
        return journal.raised

    def _note_flaws(self, connection: Connection, parcels: list[Parcel], counts: Counter[str]) -> None:
        flaws: dict[str, list[Rejection]] = {}
        for parcel in parcels:
            if parcel.rejected or parcel.error:
                counts["undecodable" if parcel.error else "rejected"] += len(parcel.rejected) or 1
                flaws.setdefault(parcel.unit, []).extend(
                    parcel.rejected or [Rejection(None, str(parcel.error))]
                )
        for unit, limit in self._allowances.exceeded.items():
            if unit not in self._recently_warned():
                self._warned.add(unit)
                reason = f"over the limit of {limit}; the rest get no receipt for now"
                log.warning("%s: %s", f"Unit {unit}" if unit else "The fleet", reason)
                flaws.setdefault(unit, []).append(Rejection(None, reason))
        if flaws:
            ids = self._runs.unit_ids
            note_rejections(
                connection, {ids[u]: noted for u, noted in flaws.items() if u in ids}, self._clock()
            )

    def _recently_warned(self) -> set[str]:
        if time.monotonic() > self._warned_since + WARN_EVERY:
            self._warned, self._warned_since = set(), time.monotonic()
        return self._warned
