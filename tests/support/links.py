"""Playing a unit or a backend over a real broker."""

import json
import time
from contextlib import contextmanager

from fleetlens_broker.link import Link
from support.programs import eventually


@contextmanager
def connected(address, *subscriptions, **options):
    with Link([address], subscriptions, **options) as link:
        eventually(lambda: link.poll(0.05) or link.ready)
        yield link


def receive(link, count=1, seconds=30):
    """At least `count` messages."""
    messages = []
    eventually(lambda: messages.extend(link.poll(0.05)) or len(messages) >= count, seconds)
    return messages


def coil_message(machine, label, *, run="run", seq=1, slot="B4"):
    reading = {
        "seq": seq,
        "at": time.time(),
        "kind": "spiral",
        "machine": machine,
        "slot": slot,
        "label": label,
        "confidence": 0.98,
    }
    return json.dumps({"run": run, "readings": [reading]}).encode()
