"""The server's side of heartbeats, wills, orders, files and pictures.

The responder shares a thread with ingest, so it is sparing: a heartbeat with no news is answered from
memory and saved with others, and after a change the fleet's settings are rewritten a slice at a time.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
from sqlalchemy import Connection, func, select

from fleetlens_backend.fleet.clock_steps import SLACK_SECONDS, UNIT_STAMPS, pull_back
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.learning import model_files
from fleetlens_backend.store.tables.logs import edits
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.units import limits
from fleetlens_backend.units.allowances import Allowances
from fleetlens_backend.units.cache import KnownUnit, UnitCache, act_on, complain, enter, over
from fleetlens_backend.units.decoding import Decoded, SentPicture, SentSnapshot, Unreadable, decode_message
from fleetlens_backend.units.pictures import store_picture
from fleetlens_backend.units.plans import PlanKey, Planner
from fleetlens_backend.units.snapshots import store_snapshot
from fleetlens_backend.units.targets import Targets
from fleetlens_broker.link import Message
from fleetlens_core.messages.status import Farewell, Heartbeat, Orders, task_of
from fleetlens_core.messages.topics import Down, Up, is_unit_name, topic
from fleetlens_core.messages.transfer import CHUNK_BYTES, FilePart, FileRef, pack

SAVE_SECONDS = 0.5
MACHINES_A_TICK = 400
UNITS_A_SLICE = 100
ROUTE_WEIGHT = 25  # a handheld's file lists many machines

_RATES = {
    Up.STATUS: limits.HEARTBEATS,
    Up.FETCH: limits.FETCHES,
    Up.PICTURES: limits.PICTURES,
    Up.SNAPSHOTS: limits.PICTURES,
}
_REVISION = select(server.c.revision)
_LAST_MERGE = select(func.max(edits.c.id)).filter_by(kind="machine", action="merged")

_encode = msgspec.json.Encoder().encode


class UnitResponder:
    """One thread owns a responder. Only a failing database makes it raise, and it may be used again after."""

    _cache: UnitCache
    _targets: Targets
    _planner: Planner

    def __init__(self, database: Database) -> None:
        self._database = database
        self._revision: int | None = None  # None until the three above are loaded
        self._merged: int | None = None
        self._allowances = Allowances()
        self._saved_at = self._latest = -math.inf
        self._unswept: dict[str, None] = {}  # units whose orders may be stale, in turn
        self._model_contents: dict[str, bytes] = {}

    @property
    def busy(self) -> bool:
        """Whether some units have yet to hear of a change, so that `tick` should come again at once."""
        return (
            bool(self._unswept)
            and self._revision is not None
            and self._allowances.left("", limits.SWEEPING) > 0
        )

    def handle(self, messages: Sequence[tuple[str, Up, bytes]], now: float) -> list[Message]:
        """Take (unit, channel, payload) triples, and return what to publish."""
        self._watch_clock(now)
        if self._revision is None:
            with self._transaction(now):
                pass
        self._allowances.keep()
        opened = [
            (name, decoded)
            for name, channel, payload in messages
            if (decoded := self._open(name, channel, payload))
        ]
        if not opened:
            return []
        if 0 <= now - self._saved_at < SAVE_SECONDS and (answers := self._answer_from_memory(opened, now)):
            return answers
        with self._transaction(now) as connection:
            replies: list[Message] = []
            beats: list[tuple[KnownUnit, Heartbeat]] = []
            for name, decoded in opened:
                if (unit := self._cache.units[name]).ignored_until < now:
                    enter(connection, unit)
                    replies += self._take(connection, unit, decoded, now)
                    if isinstance(decoded, Heartbeat):
                        beats.append((unit, decoded))
            self._refresh(connection, [unit for unit, _ in beats])
            return replies + [self._orders(unit, now, beat) for unit, beat in beats]

    def tick(self, now: float) -> list[Message]:
        """Save waiting heartbeats, and return orders for units that a change concerns."""
        self._watch_clock(now)
        if self._revision is not None and not (self._cache.has_unsaved and self._is_time_to_save(now)):
            with self._database.read() as connection:  # ingest need not wait for the write lock
                if connection.scalar(_REVISION) == self._revision:
                    return self._sweep(connection, now)
        with self._transaction(now) as connection:
            return self._sweep(connection, now)

    def _sweep(self, connection: Connection, now: float) -> list[Message]:
        orders, work, started = [], 0, time.thread_time()
        while self._unswept and work < MACHINES_A_TICK:
            units = self._next_slice()
            work += max(self._refresh(connection, units), len(units))
            orders += [self._orders(unit, now) for unit in units if self._due(unit, now) != unit.told]
        self._allowances.spend("", limits.SWEEPING, int(1000 * (time.thread_time() - started)), overdraw=True)
        self._allowances.keep()
        return orders

    def _is_time_to_save(self, now: float) -> bool:
        """Ticks are far enough apart, except in a sweep."""
        return not self._unswept or now >= self._saved_at + SAVE_SECONDS

    def _watch_clock(self, now: float) -> None:
        if now < self._latest - SLACK_SECONDS:
            self._revision = None  # what is in memory is from the future too
        self._latest = now

    def _next_slice(self) -> list[KnownUnit]:
        names, units, weight = [], [], 0
        for name in self._unswept:
            names.append(name)
            if (unit := self._cache.units.get(name)) and unit.link == "up":
                units.append(unit)
                weight += ROUTE_WEIGHT if self._plan_key(unit).route else 1
                if weight >= UNITS_A_SLICE:
                    break
        for name in names:
            del self._unswept[name]
        return units

    def _open(self, name: str, channel: Up, payload: bytes) -> Decoded | None:
        """None for a message to ignore. A flood costs no decoding, and seldom reaches the database."""
        if channel not in _RATES:
            return None
        if (unit := self._cache.units.get(name)) is None:
            if not is_unit_name(name) or len(self._cache.units) >= limits.MOST_UNITS:
                return None
            decoded = decode_message(channel, payload)
            if not isinstance(decoded, Heartbeat | SentPicture):
                return None
            self._cache.units[name] = KnownUnit(name, self._allowances)
            return decoded
        rate = _RATES[channel]
        decoded = decode_message(channel, payload) if unit.may(rate) else Unreadable(over(rate))
        if isinstance(decoded, Unreadable) and self._allowances.left(name, limits.COMPLAINTS) < 1:
            return None
        return decoded

    def _answer_from_memory(self, opened: Sequence[tuple[str, Decoded]], now: float) -> list[Message]:
        """Answer all of them, or none."""
        beats = []
        for name, beat in opened:
            unit = self._cache.units.get(name)
            if not (unit and isinstance(beat, Heartbeat) and unit.is_as_before(beat)):
                return []
            beats.append((unit, beat))
        for unit, beat in beats:
            self._cache.hear(unit, beat, self._model_for(unit), now)
        return [self._orders(unit, now, beat) for unit, beat in beats]

    @contextmanager
    def _transaction(self, now: float) -> Iterator[Connection]:
        try:
            with self._database.write() as connection:
                self._catch_up(connection, now)
                yield connection
                self._cache.save(connection)
            self._saved_at = now
        except BaseException:
            self._revision, self._saved_at = None, -math.inf  # memory is ahead of what was committed
            raise

    def _catch_up(self, connection: Connection, now: float) -> None:
        revision = connection.scalar(_REVISION)
        if revision == self._revision:
            return
        if self._revision is None:
            pull_back(connection, UNIT_STAMPS, now)
        merged = connection.scalar(_LAST_MERGE)
        if self._revision is None or merged != self._merged:  # a merge moves units to another machine
            self._cache, self._merged = UnitCache(connection, self._allowances, now), merged
        self._cache.forget_retired(connection)
        self._targets, self._planner = Targets.load(connection, now), Planner(connection)
        self._revision = revision
        wanted = {model.file.sha256 for models in self._targets.models.values() for model in models.values()}
        self._model_contents = {key: file for key, file in self._model_contents.items() if key in wanted}
        # Lines go first, as fruit is passing. Those still waiting from the last change keep their turn.
        on_lines = [unit.name for unit in self._cache.units.values() if unit.line_id]
        self._unswept = dict.fromkeys(
            [*on_lines, *self._targets.snapshots, *self._unswept, *self._cache.units]
        )

    def _take(self, connection: Connection, unit: KnownUnit, decoded: Decoded, now: float) -> list[Message]:
        match decoded:
            case Heartbeat():
                act_on(connection, unit, decoded, now)
                self._cache.hear(unit, decoded, self._model_for(unit), now)
            case Farewell():
                self._cache.note_farewell(unit, decoded, now)
            case FilePart() if unit.assignment:
                return [self._chunk(connection, unit, decoded, now)]
            case SentPicture() if receipt := store_picture(connection, unit, decoded, now):
                return [Message(topic(unit.name, Down.PICTURE_RECEIPTS), _encode(receipt))]
            case SentSnapshot(request) if request == self._targets.snapshot_from(unit.name, now):
                store_snapshot(connection, unit.id, *decoded, now)
                del self._targets.snapshots[unit.name]
            case Unreadable(reason):
                complain(connection, unit, reason, now)
        return []

    def _chunk(self, connection: Connection, unit: KnownUnit, part: FilePart, now: float) -> Message:
        """A piece of one of the unit's own two files. If it asks for another, its orders are stale."""
        if not unit.settings or part.sha256 != unit.settings.ref.sha256:
            self._refresh(connection, [unit])
        model = self._model_for(unit)
        if unit.settings and part.sha256 == unit.settings.ref.sha256:
            content = unit.settings.content
        elif model and part.sha256 == model.sha256:
            if model.sha256 not in self._model_contents:
                stored = select(model_files.c.content).filter_by(sha256=model.sha256)
                self._model_contents[model.sha256] = connection.execute(stored).scalar_one()
            content = self._model_contents[model.sha256]
        else:
            return self._orders(unit, now)
        return Message(
            topic(unit.name, Down.CHUNKS), pack(part, content[part.offset : part.offset + CHUNK_BYTES])
        )

    def _refresh(self, connection: Connection, units: Sequence[KnownUnit]) -> int:
        """Give each its current settings. Returns how many machines had to be read."""
        plan_keys = [self._plan_key(unit) for unit in units]
        work = self._planner.prepare(connection, plan_keys)
        for unit, plan_key in zip(units, plan_keys, strict=True):
            unit.settings = self._planner.files[plan_key]
        return work

    def _plan_key(self, unit: KnownUnit) -> PlanKey:
        tuning = self._targets.tuning_for(unit.name)
        route = (
            tuning.route or unit.assignment.place
            if unit.assignment and unit.assignment.kind == "handheld"
            else None
        )
        return PlanKey(unit.machine_id, route, tuning)

    def _model_for(self, unit: KnownUnit) -> FileRef | None:
        published = unit.assignment and self._targets.model_for(unit.name, task_of(unit.assignment.kind))
        return published.file if published else None

    def _due(self, unit: KnownUnit, now: float) -> Orders:
        lot = self._targets.lot_on(unit.line_id, now) if unit.line_id else None
        return Orders(
            run="",
            now=0,
            settings=unit.settings.ref if unit.settings else None,
            model=self._model_for(unit),
            lot=lot,
            any_maturity=self._targets.is_any_maturity(unit.line_id, lot),
            snapshot=self._targets.snapshot_from(unit.name, now),
        )

    def _orders(self, unit: KnownUnit, now: float, answering: Heartbeat | None = None) -> Message:
        unit.told = self._due(unit, now)
        run, beat = (answering.run, answering.beat) if answering else (unit.run, None)
        orders = msgspec.structs.replace(unit.told, run=run, now=now, beat=beat)
        return Message(topic(unit.name, Down.ORDERS), _encode(orders))
