"""Working each grade's gate as its fruit reaches it."""

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

from fleetlens_core.vocabulary import MangoLabel
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.gates import GateOutputs
from fleetlens_device.settings import Gate

STALE_SECONDS = 0.5  # with no frame for this long, nobody knows where the fruit are
LATE_MM = 40.0  # past its gate by more than this, a pulse would hit the next fruit
SHORT_MM = 20.0  # a pulse that came this much too soon, as the belt had just stopped, is given again
MOST_RIDING = 10_000


class _Rider(NamedTuple):
    gate: Gate
    arrives: float  # the belt's travel when the fruit's middle is at the gate


class Sorter:
    """Goes by the belt's travel and not by time, so that stops and slips change nothing.

    Lengths are in mm, and times are uptimes. Any thread may call.
    """

    def __init__(self, gates: Sequence[Gate], outputs: GateOutputs) -> None:
        self.missed_at = -math.inf  # when a fruit last went by its gate
        self._gates = {(gate.grade, gate.lane): gate for gate in gates}
        self._lanes = max(gate.lane for gate in gates)
        self._outputs = outputs
        self._changed = threading.Condition()
        self._riders: list[_Rider] = []
        self._pulsed: list[tuple[float, _Rider]] = []  # when each should arrive, until a frame tells
        self._off_at: dict[int, float] = {}  # by pin
        self._travelled = self._speed = 0.0
        self._seen_at = -math.inf

    def follow(self, travelled: float, speed: float, at: float) -> None:
        """Take in where the belt was in a frame."""
        with self._changed:
            self._travelled, self._speed, self._seen_at = travelled, speed, at
            shown = [rider for due, rider in self._pulsed if due <= at]
            self._riders += [rider for rider in shown if rider.arrives > travelled + SHORT_MM]
            self._pulsed = [(due, rider) for due, rider in self._pulsed if due > at]
            self._changed.notify()

    def expect(self, grade: MangoLabel, past_middle: float, across: float) -> None:
        """Take in a fruit of that frame. `across` is its place on the belt's width, from 0 to 1."""
        lane = min(max(math.ceil(across * self._lanes), 1), self._lanes)
        with self._changed:
            if gate := self._gates.get((grade, lane)):
                self._riders.append(_Rider(gate, self._travelled + gate.distance_mm - past_middle))
                del self._riders[:-MOST_RIDING]
                self._changed.notify()

    def halt(self) -> None:
        """Switch every output off, and let the fruit that are on their way ride to the end."""
        with self._changed:
            self._riders, self._pulsed, self._off_at = [], [], {}
            self._outputs.switch(())

    def step(self, now: float) -> float:
        """Switch what is due, and return when to come again unless a frame comes first."""
        with self._changed:
            stale_at = self._seen_at + STALE_SECONDS
            if now >= stale_at:
                self.missed_at = now if self._riders else self.missed_at
                self.halt()
                return now + STALE_SECONDS
            travelled = self._travelled + self._speed * (now - self._seen_at)
            riders, self._riders, times = self._riders, [], [stale_at]
            for rider in riders:
                pulse, ahead = rider.gate.pulse_ms / 1000, rider.arrives - travelled
                # The pulse is centred on the fruit's middle.
                wait = ahead / self._speed - pulse / 2 if self._speed > 0 else math.inf
                if ahead < -LATE_MM:
                    self.missed_at = now
                elif wait < 0.001 or ahead <= 0:
                    self._off_at[rider.gate.pin] = now + pulse
                    self._pulsed.append((now + pulse / 2, rider))
                else:
                    self._riders.append(rider)
                    times.append(now + wait)
            self._off_at = {pin: at for pin, at in self._off_at.items() if at > now}
            self._outputs.switch(set(self._off_at))
            return min([*times, *self._off_at.values()])

    def run(self, stop: threading.Event) -> None:
        """Keep time between frames, which are further apart than a pulse is long."""
        with self._changed:
            try:
                while not stop.is_set():
                    self._changed.wait(min(self.step(uptime()) - uptime(), 0.25))
            finally:
                self.halt()
