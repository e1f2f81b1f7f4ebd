"""What happens as you watch. It only does what people and machines would; the rest is real."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.homes import approve
from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_cli.demo.fleet import Machine, tip_in
from fleetlens_cli.demo.units import Handheld
from fleetlens_cli.demo.webhook import narrate
from fleetlens_device.unit import Unit

Script = Iterator[float]  # does something, then yields the seconds until its next move

_GLANCE = 0.25


def perform(script: Script, stop: threading.Event) -> None:
    for seconds in script:
        if stop.wait(seconds):
            return


def vends(machines: Sequence[Machine], rng: random.Random) -> Script:
    """Now and then a vend leaves a coil Down before a mounted unit, until someone turns it."""
    for machine in itertools.cycle(machines):
        slot = rng.choice(list(machine.tips))
        machine.tips[slot] = tip_in("Down", rng)
        narrate(f"A vend leaves {machine.name} {slot} resting Down.")
        yield 45
        machine.tips[slot] = tip_in("Up", rng)
        narrate(f"Someone turns {machine.name} {slot} up, and its mounted unit will see that.")
        yield 20


def approval(machine: Machine, database: Database, rng: random.Random) -> Script:
    """A machine whose coils all rest Down is approved, stays quiet, and alerts when one of them slips."""
    while len(newest_incidents(database, machine=machine.name)) < len(machine.tips) - 1:
        yield 1
    narrate(f"{machine.name} is seen for the first time. It works well, though its coils rest Down.")
    yield 12
    narrate(f"The operator approves {machine.name}. {approve(database, [machine.name], 'Operator')}")
    while True:
        yield 12
        slot = rng.choice(list(machine.tips))
        home, machine.tips[slot] = machine.tips[slot], tip_in("Up", rng)
        narrate(f"{machine.name} has stayed quiet. Now {slot} slips, and rests Up, far from its home.")
        yield 45
        machine.tips[slot] = home
        narrate(f"Someone turns {machine.name} {slot} back to its home.")
        yield 60


def outages(unit: Unit) -> Script:
    while True:
        yield 20
        unit.offline.set()
        narrate(f"{unit.settings.unit} loses its network, and goes on counting.")
        yield 25
        unit.offline.clear()
        narrate(f"{unit.settings.unit} is back, and catches up from its outbox.")
        yield 135


def round_of(handheld: Handheld, machines: Sequence[Machine], rng: random.Random) -> Script:
    """A technician goes from machine to machine, guided by the LCD. Each has one coil that has slipped."""
    while not handheld.lcd.rows[0].startswith(">"):  # its route has yet to arrive
        yield _GLANCE
    for machine in itertools.cycle(machines):
        slipped = rng.choice(list(machine.tips)[2:8])
        machine.tips[slipped] = tip_in("Down", rng)
        yield from _choose(handheld, machine)
        for slot in machine.tips:
            yield from _scan(handheld, machine, slot)
            if slot == slipped and "RISK" in handheld.lcd.rows[0]:
                narrate(f"On {machine.name}, the handheld's LCD reads: {' / '.join(handheld.lcd.rows)}")
                yield 20
                machine.tips[slot] = tip_in("Up", rng)
                handheld.buttons.press("back")
                yield from _scan(handheld, machine, slot)
                narrate(f"The technician turns {machine.name} {slot} and rescans: {handheld.lcd.rows[0]}")
        handheld.buttons.press("next")
        yield 15


def _choose(handheld: Handheld, machine: Machine) -> Script:
    while handheld.lcd.rows[0].split()[:1] != [f">{machine.name}"]:
        before = handheld.lcd.rows[0]
        handheld.buttons.press("next")
        yield from _until(lambda: handheld.lcd.rows[0] != before)  # noqa: B023
    handheld.buttons.press("scan")
    yield 1


def _scan(handheld: Handheld, machine: Machine, slot: str) -> Script:
    handheld.aim_at(machine, slot)
    yield 0.5
    handheld.buttons.press("scan")
    yield from _until(lambda: handheld.lcd.rows[0].startswith((f"{slot} ", "UNSURE")))
    yield 1
    if "UNSURE" in handheld.lcd.rows[0]:
        handheld.buttons.press("next")


def _until(done: Callable[[], bool]) -> Script:
    deadline = time.monotonic() + 10
    while not done() and time.monotonic() < deadline:
        yield _GLANCE
