"""The loop between the broker and the database: gather what has come, commit it, answer it."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable

from fleetlens_backend.ingest.intake import Intake, Outcome
from fleetlens_backend.ingest.pipeline import Pipeline
from fleetlens_backend.service.fair_queue import FairQueue
from fleetlens_backend.service.metrics import Metrics
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_backend.store.lease import LeaseLost
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.units.responder import UnitResponder
from fleetlens_broker.link import Link, Message
from fleetlens_core.messages.topics import Down, Up, split_topic, topic

log = logging.getLogger(__name__)

SUBSCRIPTIONS = [topic("+", channel) for channel in Up]
IDLE_SECONDS = 0.1
TICK_SECONDS = 0.5
PULSE_SECONDS = 1.0
STALL_SECONDS = 15  # after a longer gap, or a step of the clock, heartbeats may have been missed
RETRY_SECONDS = 0.5  # after the database has failed

_MIB = 2**20
_READINGS = f"/{Up.READINGS}"

Payloads = dict[str, list[bytes]]  # by topic


class Loop:
    """One thread owns it. Whatever it cannot store now gets no answer, so the unit sends it again."""

    def __init__(
        self, database: Database, link: Link, holder: str, metrics: Metrics, on_news: Callable[[], None]
    ) -> None:
        self._database, self._link, self._holder = database, link, holder
        self._metrics, self._on_news = metrics, on_news
        self._pipeline = Pipeline(Intake(database, holder=holder), self._confirm, link.wake)
        self._responder = UnitResponder(database)
        self._readings = FairQueue(handling=128, capacity=24 * _MIB, group=5 * _MIB, on_disk=1024 * _MIB)
        self._others = FairQueue(handling=4096, capacity=32 * _MIB, group=2 * _MIB, per_topic=4 * _MIB)
        self._tick_at = self._pulse_at = self._retry_at = self._pulsed_at = 0.0
        self._connection: str | None = None
        self._connected_at: float | None = None

    def turn(self) -> None:
        """Do whatever is due. With nothing to do, it waits briefly for a message."""
        self._gather()
        now = self._metrics.looped_at = time.monotonic()
        if now < self._retry_at:
            self._metrics.counts["dropped"] += _size(self._readings.take()) + _size(self._others.take())
            return
        if self._readings.weight:
            self._serve(self._store, self._readings.take())
        elif self._pipeline.has_landed:
            self._serve(lambda _: self._pipeline.drain(), {})
        # Between two groups, since a write during one would wait for it, and the next go undrafted.
        if now >= self._retry_at:
            self._do_the_rest(now)
        self._pipeline.start()

    def sign_off(self) -> None:
        """Confirm what is being written, and show at once that nobody is serving."""
        self._attempt(self._pipeline.drain)
        self._attempt(lambda: self._update_server(alive_at=None, connected_at=None, broker_error=None))

    def close(self) -> None:
        self._pipeline.close()
        self._readings.close()

    def _do_the_rest(self, now: float) -> None:
        """The sign of life, the messages that are not readings, and whatever units are due."""
        if now >= self._pulse_at or self._connection != self._current_connection():
            self._pulse_at = now + PULSE_SECONDS
            if not self._attempt(self._pulse):
                return
        if self._others.weight:
            self._serve(self._answer, self._others.take())
        if (now >= self._tick_at or self._responder.busy) and self._link.ready:
            self._tick_at = now + TICK_SECONDS
            self._attempt(lambda: self._send(self._responder.tick(time.time())))

    def _gather(self) -> None:
        readings, others = self._readings, self._others
        has_work = readings.weight or others.weight or (self._responder.busy and self._link.ready)
        timeout = 0 if has_work else IDLE_SECONDS
        space = min(readings.space, others.space, 8 * _MIB)
        arrived: defaultdict[str, list[bytes]] = defaultdict(list)
        for name, payload, retained in self._link.poll_fields(timeout, most=50_000, most_bytes=space):
            if not retained or name.endswith(_READINGS):  # a replayed reading is only a repeat
                arrived[name].append(payload)
        for name, payloads in arrived.items():
            (readings if name.endswith(_READINGS) else others).add_all(name, payloads)
        self._metrics.counts["dropped"] += readings.dropped + others.dropped
        self._metrics.waiting_bytes = readings.weight + others.weight
        readings.dropped = others.dropped = 0

    def _serve(self, work: Callable[[Payloads], object], group: Payloads) -> None:
        try:
            if time.monotonic() < self._retry_at or not self._attempt(lambda: work(group)):
                self._metrics.counts["dropped"] += _size(group)
        except LeaseLost:
            raise
        except Exception:
            # A fault of ours that one unit's message sets off must not cost the others their answers.
            if len(group) <= 1:
                log.exception("Could not handle a message on %r", next(iter(group), "some topic"))
                self._metrics.counts["dropped"] += _size(group)
                return
            items = list(group.items())
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                self._serve(work, dict(half))

    def _store(self, group: Payloads) -> None:
        self._pipeline.put({split_topic(name)[0]: payloads for name, payloads in group.items()})

    def _confirm(self, outcome: Outcome, seconds: float) -> None:
        self._metrics.commit_seconds.observe(seconds)
        publish = self._link.publish
        for unit, receipt in outcome.receipts:
            publish(topic(unit, Down.RECEIPTS), receipt)
        self._link.flush()
        self._metrics.counts.update(outcome.counts)
        if outcome.raised:
            self._on_news()

    def _answer(self, group: Payloads) -> None:
        messages = []
        for name, payloads in group.items():
            unit, channel = split_topic(name)
            messages += [(unit, Up(channel), payload) for payload in payloads]
        self._send(self._responder.handle(messages, time.time()))

    def _send(self, messages: list[Message]) -> None:
        for message in messages:
            self._link.publish(message.topic, message.payload)
        self._link.flush()

    def _current_connection(self) -> str | None:
        return self._link.connection if self._link.ready else None

    def _pulse(self) -> None:
        now, connection = time.time(), self._current_connection()
        stalled, self._pulsed_at = abs(now - self._pulsed_at) > STALL_SECONDS, now
        # Heartbeats went unrecorded while the database failed, as they do while the broker is away.
        if connection != self._connection or self._metrics.database_error or stalled:
            self._connection, self._connected_at = connection, now if connection else None
        self._metrics.broker_error = None if connection else self._link.error or "not connected yet"
        self._update_server(alive_at=now, connected_at=self._connected_at, broker_error=self._link.error)
        if self._metrics.database_error:
            log.info("The database is back")
            self._metrics.database_error = None

    def _update_server(self, **values: object) -> None:
        with self._database.write() as connection:
            if not connection.execute(server.update().filter_by(holder=self._holder).values(values)).rowcount:
                raise LeaseLost("another backend has taken over")

    def _attempt(self, work: Callable[[], object]) -> bool:
        try:
            work()
        except DatabaseUnavailable as error:
            if str(error) != self._metrics.database_error:
                log.warning("No receipts for now, so units keep their readings: %s", error)
            self._metrics.database_error = str(error)
            self._pulse_at = self._retry_at = time.monotonic() + RETRY_SECONDS
            return False
        return True


def _size(group: Payloads) -> int:
    return sum(map(len, group.values()))
