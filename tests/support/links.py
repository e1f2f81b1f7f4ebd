"""Playing a unit or a backend over a real broker."""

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
