import random

from fleetlens_broker.link import Link, Message
from support.programs import eventually


def test_messages_of_every_size_arrive_whole_and_in_order(mosquitto):
    """Small ones skip paho, and the rest do not; the sizes cross each change in a packet's length field."""
    rng = random.Random(1)
    sizes = [*range(140), *range(16_370, 16_390), 300_000, *(rng.randrange(400) for _ in range(3000))]
    rng.shuffle(sizes)
    sent = [Message(rng.choice(["a/é", "a/" + "b" * 300]), rng.randbytes(size)) for size in sizes]
    received = []
    with Link([mosquitto.address], ["a/+"]) as link:
        eventually(lambda: link.poll(0.05) or link.ready)
        for start in range(0, len(sent), 500):  # within what the broker will queue
            for message in sent[start : start + 500]:
                assert link.publish(message.topic, message.payload)
            wanted = min(start + 500, len(sent))
            eventually(lambda wanted=wanted: received.extend(link.poll(0.05)) or len(received) == wanted)
    assert received == sent
