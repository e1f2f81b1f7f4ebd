"""Thousands of units on one thread, each with its own connection and a real unit's sending policy."""

import heapq
import selectors
import time
from dataclasses import dataclass, field
from functools import cache
from itertools import count, islice

from benchmarks.ingest_rig import wire
from benchmarks.ingest_rig.bench import decode_receipt
from benchmarks.ingest_rig.traffic import encode, kind_of, readings_of
from fleetlens_core.messages.status import Heartbeat
from fleetlens_core.messages.topics import Down, Up, topic
from fleetlens_device.uplink.window import Window

MOST_READINGS = 1000  # from one unit

_PLACE = "#####"


@cache
def _script(index: int) -> list[bytes]:
    """Units share a hundred scripts, and put in their own machine or line."""
    return [encode(reading) for reading in islice(readings_of(index, _PLACE), MOST_READINGS)]


@dataclass(eq=False)
class Unit:
    index: int
    window: Window = field(default_factory=Window)
    link: wire.Reader | None = None
    taken: int = 0
    confirmed: int = 0
    highest_sent: int = 0
    beats: int = 0
    taken_at: dict[int, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"unit-{self.index:05}"


class Crowd:
    def __init__(self, port: int, size: int) -> None:
        self.units = [Unit(index) for index in range(size)]
        self.latencies: list[float] = []
        self.waiting = self.resent = self.answered = 0
        self._port = port
        self._selector = selectors.DefaultSelector()
        self._alarms: list[tuple[float, int, Unit]] = []
        self._order = count()
        for index in range(100):
            _script(index)

    def connect(self) -> None:
        for unit in self.units:
            wanted = tuple(topic(unit.name, channel) for channel in (Down.RECEIPTS, Down.ORDERS))
            unit.link = wire.Reader(wire.connect(self._port, unit.name, wanted))
            self._selector.register(unit.link.connection, selectors.EVENT_READ, unit)
            unit.window.connected(time.monotonic(), unit.taken - unit.confirmed)
            self.beat(unit)
            self._act(unit)
            if unit.index % 50 == 0:
                self.turn(0)

    def disconnect(self) -> None:
        for unit in self.units:
            if unit.link:
                self._selector.unregister(unit.link.connection)
                unit.link.connection.close()
                unit.link = None
        self._alarms.clear()

    def take(self, unit: Unit, readings: int = 1, at: float | None = None) -> None:
        """With `at`, the reading's wait for its receipt is timed from then."""
        unit.taken += readings
        self.waiting += readings
        if at:
            unit.taken_at[unit.taken] = at
        if unit.link:
            self._act(unit)

    def beat(self, unit: Unit) -> None:
        unit.beats += 1
        kind, place = kind_of(unit.index), f"{unit.index:05}"
        beat = Heartbeat(
            run="run", connection="c", beat=unit.beats, kind=kind, interval=60, software="0.1.0",
            machine=f"VM-{place}-0" if kind == "mounted" else None,
            line=f"Line {place}" if kind == "line" else None,
        )  # fmt: skip
        self._publish(unit, Up.STATUS, encode(beat))

    def turn(self, timeout: float) -> None:
        for key, _ in self._selector.select(timeout):
            unit = key.data
            for name, payload in unit.link.messages():
                if name.endswith(b"/receipts"):
                    self._hear(unit, decode_receipt(payload).stored)
                else:
                    self.answered += 1
        while self._alarms and self._alarms[0][0] <= time.monotonic():
            due, _, unit = heapq.heappop(self._alarms)
            if due == unit.window.due:
                self._act(unit)

    def _hear(self, unit: Unit, stored: list[tuple[int, int]]) -> None:
        now = time.monotonic()
        if not stored:
            unit.window.probe_answered(now)
        elif (last := stored[-1][1]) > unit.confirmed:
            assert stored[0][0] <= unit.confirmed + 1
            self.waiting -= last - unit.confirmed
            self.latencies += [now - unit.taken_at.pop(seq) for seq in list(unit.taken_at) if seq <= last]
            unit.confirmed = last
            unit.window.confirmed(now)
        self._act(unit)

    def _act(self, unit: Unit) -> None:
        now, window = time.monotonic(), unit.window
        if window.probe_due(now):
            self._send(unit, 0)
            window.probed(now)
        elif size := min(window.room(now), unit.taken - unit.confirmed):
            self.resent += min(max(unit.highest_sent - unit.confirmed, 0), size)
            unit.highest_sent = max(unit.highest_sent, unit.confirmed + size)
            self._send(unit, size)
            window.sent(now, size)
        if window.due > now:
            heapq.heappush(self._alarms, (window.due, next(self._order), unit))

    def _send(self, unit: Unit, size: int) -> None:
        readings = b",".join(_script(unit.index % 100)[unit.confirmed : unit.confirmed + size])
        own = readings.replace(_PLACE.encode(), b"%05d" % unit.index)
        self._publish(unit, Up.READINGS, b'{"run":"run","readings":[%s]}' % own)

    def _publish(self, unit: Unit, channel: Up, payload: bytes) -> None:
        unit.link.connection.sendall(wire.publish_packet(topic(unit.name, channel), payload))
