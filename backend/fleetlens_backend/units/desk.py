"""The server's side of heartbeats, wills, orders, files and pictures.

The desk shares a thread with ingest, so it is sparing: a heartbeat with no news is answered from
memory and saved with others, and after a change the fleet's settings are rewritten a slice at a time.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
from sqlalchemy import Connection, select

from fleetlens_backend.ingest.limits import Allowances
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.learning import model_files
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.units import limits
from fleetlens_backend.units.album import store_picture
from fleetlens_backend.units.parcels import Parcel, SentPicture, Unreadable, open_parcel
from fleetlens_backend.units.plans import Planner, Scope
from fleetlens_backend.units.roster import KnownUnit, Roster, act_on, complain, enter, over
from fleetlens_backend.units.wishes import Wishes
from fleetlens_broker.link import Message
from fleetlens_broker.status import Farewell, Heartbeat, Orders, task_of
from fleetlens_broker.topics import Down, Up, is_unit_name, topic
from fleetlens_broker.transfer import CHUNK_BYTES, FilePart, FileRef, pack

SAVE_SECONDS = 0.5
MACHINES_A_TICK = 400
UNITS_A_SLICE = 100
ROUTE_WEIGHT = 25  # a handheld's file lists many machines

_RATES = {Up.STATUS: limits.HEARTBEATS, Up.FETCH: limits.FETCHES, Up.PICTURES: limits.PICTURES}
_REVISION = select(server.c.revision)

_encode = msgspec.json.Encoder().encode


class UnitDesk:
    """One thread owns a desk. Only a failing database makes it raise, and it may be used again after."""

    _roster: Roster
    _wishes: Wishes
    _planner: Planner

    def __init__(self, database: Database) -> None:
        self._database = database
        self._revision: int | None = None  # None until the three above are loaded
        self._allowances = Allowances()
        self._saved_at = -math.inf
        self._unswept: dict[str, None] = {}  # units whose orders may be stale, in turn
        self._model_contents: dict[str, bytes] = {}

    def handle(self, messages: Sequence[tuple[str, Up, bytes]], now: float) -> list[Message]:
        """Take (unit, channel, payload) triples, and return what to publish."""
        if self._revision is None:
            with self._transaction(now):
                pass
        self._allowances.keep()
        parcels = [
            (name, parcel)
            for name, channel, payload in messages
            if (parcel := self._open(name, channel, payload))
        ]
        if not parcels:
            return []
        if 0 <= now - self._saved_at < SAVE_SECONDS and (answers := self._answer_from_memory(parcels, now)):
            return answers
        with self._transaction(now) as connection:
            replies: list[Message] = []
            beats: list[tuple[KnownUnit, Heartbeat]] = []
            for name, parcel in parcels:
                if (unit := self._roster.units[name]).ignored_until < now:
                    enter(connection, unit)
                    replies += self._take(connection, unit, parcel, now)
                    if isinstance(parcel, Heartbeat):
                        beats.append((unit, parcel))
            self._refresh(connection, [unit for unit, _ in beats])
            return replies + [self._orders(unit, now, beat) for unit, beat in beats]

    def tick(self, now: float) -> list[Message]:
        """Save waiting heartbeats, and return orders for units that a change concerns."""
        if self._revision is not None and not (self._unswept or self._roster.has_unsaved):
            with self._database.read() as connection:
                if connection.scalar(_REVISION) == self._revision:
                    return []
        with self._transaction(now) as connection:
            orders, work = [], 0
            while self._unswept and work < MACHINES_A_TICK:
                units = self._next_slice()
                work += max(self._refresh(connection, units), len(units))
                orders += [self._orders(unit, now) for unit in units if self._due(unit, now) != unit.told]
            return orders

    def _next_slice(self) -> list[KnownUnit]:
        names, units, weight = [], [], 0
        for name in self._unswept:
            names.append(name)
            if (unit := self._roster.units.get(name)) and unit.link == "up":
                units.append(unit)
                weight += ROUTE_WEIGHT if self._scope(unit).route else 1
                if weight >= UNITS_A_SLICE:
                    break
        for name in names:
            del self._unswept[name]
        return units

    def _open(self, name: str, channel: Up, payload: bytes) -> Parcel | None:
        """None for a message to ignore. A flood costs no decoding, and seldom reaches the database."""
        if channel not in _RATES:
            return None
        if (unit := self._roster.units.get(name)) is None:
            if not is_unit_name(name) or len(self._roster.units) >= limits.MOST_UNITS:
                return None
            parcel = open_parcel(channel, payload)
            if not isinstance(parcel, Heartbeat | SentPicture):
                return None
            self._roster.units[name] = KnownUnit(name, self._allowances)
            return parcel
        rate = _RATES[channel]
        parcel = open_parcel(channel, payload) if unit.may(rate) else Unreadable(over(rate))
        if isinstance(parcel, Unreadable) and self._allowances.left(name, limits.COMPLAINTS) < 1:
            return None
        return parcel

    def _answer_from_memory(self, parcels: Sequence[tuple[str, Parcel]], now: float) -> list[Message]:
        """Answer all of them, or none."""
        beats = []
        for name, beat in parcels:
            unit = self._roster.units.get(name)
            if not (unit and isinstance(beat, Heartbeat) and unit.is_as_before(beat)):
                return []
            beats.append((unit, beat))
        for unit, beat in beats:
            self._roster.hear(unit, beat, self._model_for(unit), now)
        return [self._orders(unit, now, beat) for unit, beat in beats]

    @contextmanager
    def _transaction(self, now: float) -> Iterator[Connection]:
        try:
            with self._database.write() as connection:
                self._catch_up(connection, now)
                yield connection
                self._roster.save(connection)
            self._saved_at = now
        except BaseException:
            self._revision, self._saved_at = None, -math.inf  # memory is ahead of what was committed
            raise

    def _catch_up(self, connection: Connection, now: float) -> None:
        revision = connection.scalar(_REVISION)
        if revision == self._revision:
            return
        if self._revision is None:
            self._roster = Roster(connection, self._allowances, now)
        self._roster.forget_retired(connection)
        self._wishes, self._planner = Wishes.load(connection, now), Planner(connection)
        self._revision = revision
        wanted = {model.file.sha256 for models in self._wishes.models.values() for model in models.values()}
        self._model_contents = {key: file for key, file in self._model_contents.items() if key in wanted}
        # Lines go first, as fruit is passing. Those still waiting from the last change keep their turn.
        on_lines = [unit.name for unit in self._roster.units.values() if unit.line_id]
        self._unswept = dict.fromkeys([*on_lines, *self._unswept, *self._roster.units])

    def _take(self, connection: Connection, unit: KnownUnit, parcel: Parcel, now: float) -> list[Message]:
        match parcel:
            case Heartbeat():
                act_on(connection, unit, parcel, now)
                self._roster.hear(unit, parcel, self._model_for(unit), now)
            case Farewell():
                self._roster.see_off(unit, parcel, now)
            case FilePart() if unit.post:
                return [self._chunk(connection, unit, parcel, now)]
            case SentPicture() if receipt := store_picture(connection, unit, parcel, now):
                return [Message(topic(unit.name, Down.PICTURE_RECEIPTS), _encode(receipt))]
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
        scopes = [self._scope(unit) for unit in units]
        work = self._planner.prepare(connection, scopes)
        for unit, scope in zip(units, scopes, strict=True):
            unit.settings = self._planner.files[scope]
        return work

    def _scope(self, unit: KnownUnit) -> Scope:
        tuning = self._wishes.tuning_for(unit.name)
        route = tuning.route or unit.post.place if unit.post and unit.post.kind == "handheld" else None
        return Scope(unit.machine_id, route, tuning)

    def _model_for(self, unit: KnownUnit) -> FileRef | None:
        published = unit.post and self._wishes.model_for(unit.name, task_of(unit.post.kind))
        return published.file if published else None

    def _due(self, unit: KnownUnit, now: float) -> tuple[FileRef | None, FileRef | None, str | None]:
        lot = self._wishes.lot_on(unit.line_id, now) if unit.line_id else None
        return unit.settings.ref if unit.settings else None, self._model_for(unit), lot

    def _orders(self, unit: KnownUnit, now: float, answering: Heartbeat | None = None) -> Message:
        settings, model, lot = unit.told = self._due(unit, now)
        run, beat = (answering.run, answering.beat) if answering else (unit.run, None)
        orders = Orders(run=run, now=now, beat=beat, settings=settings, model=model, lot=lot)
        return Message(topic(unit.name, Down.ORDERS), _encode(orders))
