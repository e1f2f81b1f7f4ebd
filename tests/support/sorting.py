"""A painted belt that runs past gates on mock pins, in simulated time."""

from gpiozero.pins.mock import MockFactory

from fleetlens_core.vocabulary import GRADE_WORDS
from fleetlens_device.hardware.gates import GateOutputs
from fleetlens_device.kinds.sorting import Sorter
from fleetlens_device.settings import Gate, UnitSettings
from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.odometer import Odometer

RATE = 30
LATENCY = 1 / RATE  # from a frame's exposure to its answer
FRAME_MM = 640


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


def sort_belt(belt, grader, gates, count):
    """For each of the first fruit: the grade that it was given, and the grade of the gate that took it.

    A gate takes whatever fruit lies before it while its pin is high, a neighbour as readily as its own.
    """
    height, width = belt.frame(0).shape[:2]
    scale, lanes = FRAME_MM / width, max(gate.lane for gate in gates)
    outputs, pins = outputs_for(gates)
    sorter, odometer = Sorter(gates, outputs), Odometer()
    counter, given, taken, frame = BeltCounter(grader, None, odometer), {}, {}, 0
    ovals = [belt.oval_at(index, 0) for index in range(count + 8)]

    def run_on(t):
        return belt.oval_at(0, t).x - ovals[0].x

    def take(gate, t):
        x = width / 2 + gate.distance_mm / scale - run_on(t)
        for index, oval in enumerate(ovals):
            if int(oval.y / height * lanes) + 1 == gate.lane and abs(oval.x - x) < oval.reach(0):
                taken.setdefault(index, gate.grade)

    while scale * (belt.oval_at(count, at := frame / RATE).x - width) < gates[-1].distance_mm:
        fruits = counter.feed(belt.frame(at), at)
        sorter.follow(scale * odometer.travelled, scale * odometer.speed, at)
        for fruit in fruits:
            sorter.expect(fruit.answer.label, scale * fruit.past_middle, fruit.across)
            place = complex(width / 2 + fruit.past_middle - run_on(at), fruit.across * height)
            apart = [abs(complex(oval.x, oval.y) - place) / oval.radius for oval in ovals]
            if min(apart) < 1:
                given.setdefault(apart.index(min(apart)), fruit.answer.label)
        now, frame = at + LATENCY, frame + 1
        while now < frame / RATE + LATENCY:
            due = sorter.step(now)
            for gate in gates:
                if pins.pin(gate.pin).state:
                    take(gate, now)
            now = min(due, now + 0.005)
    outputs.close()
    return [(given.get(index, "not counted"), taken.get(index)) for index in range(count)]
