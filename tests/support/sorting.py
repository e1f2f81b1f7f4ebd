"""A painted belt that runs past gates on mock pins."""

from unittest import mock

import numpy as np
from gpiozero.pins.mock import MockFactory

from fleetlens_core.vocabulary import GRADE_WORDS
from fleetlens_device.emulated.camera import SceneCamera
from fleetlens_device.hardware.gates import GateOutputs
from fleetlens_device.kinds.scale import Scale
from fleetlens_device.kinds.sorting import Sorter
from fleetlens_device.settings import Gate, UnitSettings
from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.odometer import Odometer
from support.programs import eventually
from support.units import Rig, running

RATE = 30
LATENCY = 1 / RATE  # from a frame's exposure to its answer
FRAME_MM = 640
WARM_UP = 2  # seconds for a unit to start


def gates_for(lanes=1, first_mm=600, apart_mm=300):
    """A gate for each grade, and for Unsure, in each lane. A single lane runs twice as fast."""
    return [
        Gate(grade, 4 + 6 * lane + number, first_mm + apart_mm * number, 15 * lanes, lane=lane + 1)
        for lane in range(lanes)
        for number, grade in enumerate(GRADE_WORDS)
    ]


def outputs_for(gates, **settings):
    pins, place = MockFactory(), {"unit": "u1", "line": "Line 1", "brokers": ["mqtt://127.0.0.1"]}
    return GateOutputs(UnitSettings(kind="line", gates=gates, **place, **settings), pins), pins


class Fates:
    """For each of a belt's first fruit: the grade that it was given, and the grade of the gate that took it.

    A gate takes whatever fruit lies before it while its pin is high, a neighbour as readily as its own.
    """

    def __init__(self, belt, gates, count):
        self.height, self.width = belt.frame(0).shape[:2]
        self.scale = FRAME_MM / self.width
        self._belt, self._gates, self._count = belt, gates, count
        self._lanes = max(gate.lane for gate in gates)
        self._ovals = [belt.oval_at(index, 0) for index in range(count + 8)]
        self._given, self._taken = {}, {}

    def is_over(self, t):
        return self.scale * (self._belt.oval_at(self._count, t).x - self.width) > self._gates[-1].distance_mm

    def give(self, t, grade, past_middle_mm, across):
        place = complex(self._start_x(past_middle_mm, t), across * self.height)
        apart = [abs(complex(oval.x, oval.y) - place) / oval.radius for oval in self._ovals]
        if min(apart) < 1:
            self._given.setdefault(apart.index(min(apart)), grade)

    def take(self, t, gate):
        x = self._start_x(gate.distance_mm, t)
        for index, oval in enumerate(self._ovals):
            if int(oval.y / self.height * self._lanes) + 1 == gate.lane and abs(oval.x - x) < oval.reach(0):
                self._taken.setdefault(index, gate.grade)

    def pairs(self):
        return [
            (self._given.get(index, "not counted"), self._taken.get(index)) for index in range(self._count)
        ]

    def _start_x(self, past_middle_mm, t):
        """Where that spot of the belt was at time 0."""
        return self.width / 2 + past_middle_mm / self.scale - self._belt.oval_at(0, t).x + self._ovals[0].x


def sort_belt(belt, grader, gates, count):
    """In simulated time."""
    fates, (outputs, pins) = Fates(belt, gates, count), outputs_for(gates)
    sorter, odometer, scale = Sorter(gates, outputs), Odometer(), fates.scale
    counter, frame = BeltCounter(grader, None, odometer), 0
    while not fates.is_over(at := frame / RATE):
        fruits = counter.feed(belt.frame(at), at)
        sorter.follow(scale * odometer.travelled, scale * odometer.speed, at)
        for fruit in fruits:
            sorter.expect(fruit.answer.label, scale * fruit.past_middle, fruit.across)
            fates.give(at, fruit.answer.label, scale * fruit.past_middle, fruit.across)
        now, frame = at + LATENCY, frame + 1
        while now < frame / RATE + LATENCY:
            due = sorter.step(now)
            for gate in gates:
                if pins.pin(gate.pin).state:
                    fates.take(now, gate)
            now = min(due, now + 0.005)
    outputs.close()
    return fates.pairs()


def sort_live(belt, gates, count, folder):
    """By a whole unit, in real time, so the machine must be idle."""
    fates, pins, shown = Fates(belt, gates, count), MockFactory(), [0.0]
    camera = SceneCamera(lambda t: shown.append(t) or belt.frame(max(t - WARM_UP, 0)), RATE)
    settings = {"frames_per_second": None, "fault_seconds": 5, "heartbeat_seconds": 30, "gates": gates}
    rig = Rig(folder, "mqtt://127.0.0.1", "line", camera=camera, pins=pins, **settings)
    rig.unit.offline.set()
    Scale(fates.scale, (fates.width, fates.height)).save(folder)
    expect = Sorter.expect

    def note(sorter, *fruit):
        fates.give(shown[-1] - WARM_UP, *fruit)
        expect(sorter, *fruit)

    for gate in gates:
        pins.pin(gate.pin).clear_states()
    started = camera.seconds - WARM_UP
    with mock.patch.object(Sorter, "expect", note), running(rig):
        eventually(lambda: fates.is_over(camera.seconds - WARM_UP), 600)
    highs = []
    for gate in gates:
        times = started + np.cumsum([state.timestamp for state in pins.pin(gate.pin).states[1:]])
        highs += [(t, gate) for on, off in times.reshape(-1, 2) for t in np.arange(on, off, 0.005)]
    for t, gate in sorted(highs, key=lambda high: high[0]):
        fates.take(t, gate)
    return fates.pairs()
