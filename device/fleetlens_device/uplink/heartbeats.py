"""Telling the backend how the unit is, and taking its orders."""

import math
import random
from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

import msgspec

from fleetlens_core.backoff import Backoff
from fleetlens_core.messages.status import Gap, Heartbeat, Orders
from fleetlens_core.messages.topics import Down, Up
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink.exchange import Send
from fleetlens_device.uplink.gaps import Gaps

LEAST_SECONDS_APART = 1.0  # a fault that comes and goes must not flood the link


class _Sent(NamedTuple):
    beat: int
    at: float
    gaps: list[Gap]


class HeartbeatSender:
    channel = Down.ORDERS

    def __init__(
        self,
        outbox: Outbox,
        gaps: Gaps,
        *,
        describe: Callable[[str, int], Heartbeat],
        health: Callable[[], Hashable],
        obey: Callable[[Orders], None],
    ) -> None:
        """`describe` makes a heartbeat from a connection and a beat. One goes early if `health` changes."""
        self._outbox = outbox
        self._gaps = gaps
        self._describe = describe
        self._health = health
        self._obey = obey
        self._connection = ""
        self._beat = 0
        self._sent: deque[_Sent] = deque(maxlen=8)
        self._told_health: Hashable = None
        self._told_backlog = False
        self._due = self._earliest = 0.0
        self._retry = Backoff(3, math.inf)

    def connected(self, now: float, connection: str) -> None:
        self._connection = connection
        self._due = self._earliest = now
        self._retry.reset()

    def step(self, now: float, send: Send) -> float:
        health = self._health()
        news = health != self._told_health or (self._told_backlog and not self._outbox.held)
        due = min(self._due, self._earliest if news else math.inf)
        if self._retry.tries:
            due = min(due, self._retry.due)
        if now < due:
            return due
        self._beat += 1
        heartbeat = self._describe(self._connection, self._beat)
        heartbeat.gaps = self._gaps.untold()
        send(Up.STATUS, msgspec.json.encode(heartbeat))
        self._sent.append(_Sent(self._beat, now, heartbeat.gaps))
        self._told_health, self._told_backlog = health, heartbeat.backlog > 0
        self._due = now + heartbeat.interval * random.uniform(0.9, 1)
        self._earliest = now + LEAST_SECONDS_APART
        self._retry.tried(now)
        return min(self._due, self._retry.due)

    def receive(self, now: float, payload: bytes) -> bool:
        orders = msgspec.json.decode(payload, type=Orders)
        if orders.run != self._outbox.run:
            return False
        sent = next((sent for sent in self._sent if sent.beat == orders.beat), None)
        self._outbox.learn_time(orders.now, sent.at if sent else None)
        if sent:
            self._gaps.told(sent.gaps)
            self._retry.reset()
        self._obey(orders)
        return True
