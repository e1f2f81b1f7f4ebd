"""The thread that owns a unit's link and runs its exchanges."""

import logging
import math
import threading
from collections.abc import Callable, Sequence

import msgspec

from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.link import Link, Message
from fleetlens_core.messages.readings import Receipt
from fleetlens_core.messages.status import Farewell
from fleetlens_core.messages.topics import Up, topic
from fleetlens_device.clock import uptime
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink.exchange import Exchange
from fleetlens_device.uplink.readings import ReadingSender

log = logging.getLogger(__name__)

ANSWER_SECONDS = 5.0  # a backend that is silent for longer counts as out of reach


class Uplink:
    """Sends an outbox's readings until each has its receipt. It needs no camera and no model."""

    def __init__(
        self,
        unit: str,
        brokers: Sequence[BrokerAddress],
        outbox: Outbox,
        exchanges: Sequence[Exchange] = (),
        *,
        cut: threading.Event | None = None,
        on_receipt: Callable[[Receipt], None] = lambda receipt: None,
    ) -> None:
        self.cut = cut or threading.Event()  # while set, the unit behaves as if it had no network
        self.turned_at = uptime()  # when the thread last went round, for the watchdog
        self._unit = unit
        self._brokers = brokers
        self._run = outbox.run
        # Readings come first, so that nothing else can hold them up.
        self._exchanges = {
            topic(unit, exchange.channel): exchange
            for exchange in (ReadingSender(outbox, on_receipt), *exchanges)
        }
        self._link: Link | None = None
        self.connection = ""  # the latest that came up
        self._answered = False  # on this connection
        self._asked_at = math.inf  # when the oldest unanswered question went
        outbox.on_add = self.wake

    @property
    def online(self) -> bool:
        """Whether the backend itself, not only a broker, is answering."""
        link = self._link
        return bool(link and link.ready and self._answered and uptime() < self._asked_at + ANSWER_SECONDS)

    @property
    def refused(self) -> bool:
        """Whether the broker turns this unit's account down, or the unit its certificate."""
        return bool((link := self._link) and link.refused)

    def wake(self) -> None:
        if link := self._link:
            link.wake()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.turned_at = uptime()
            if self.cut.is_set():
                stop.wait(0.2)
                continue
            with Link(self._brokers, list(self._exchanges), will=self._farewell) as link:
                self._link = link
                try:
                    while not (stop.is_set() or self.cut.is_set()):
                        self._turn(link)
                finally:
                    self._link = None
                    farewell = self._farewell(link.connection, clean=stop.is_set())
                    link.publish(farewell.topic, farewell.payload)
                    link.flush()

    def _turn(self, link: Link) -> None:
        self.turned_at = now = uptime()
        due = now + 1
        if link.ready:
            if link.connection != self.connection:
                self.connection, self._answered, self._asked_at = link.connection, False, math.inf
                for exchange in self._exchanges.values():
                    exchange.connected(now, link.connection)
            due = min(due, *(exchange.step(now, self.send) for exchange in self._exchanges.values()))
        for message in link.poll(max(due - uptime(), 0)):
            if message.retained or message.topic not in self._exchanges:
                continue
            try:
                if self._exchanges[message.topic].receive(uptime(), message.payload):
                    self._answered, self._asked_at = True, math.inf
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                log.warning("Ignored a message on %s: %s", message.topic, error)

    def send(self, channel: Up, payload: bytes) -> None:
        """Only from the uplink's own thread."""
        if self._link:
            self._link.publish(topic(self._unit, channel), payload)
        if channel in (Up.READINGS, Up.STATUS):
            self._asked_at = min(self._asked_at, uptime())

    def _farewell(self, connection: str, clean: bool = False) -> Message:
        farewell = Farewell(self._run, connection, clean)
        return Message(topic(self._unit, Up.STATUS), msgspec.json.encode(farewell))
