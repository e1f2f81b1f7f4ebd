"""A seeded fleet, and its readings as ready-made MQTT packets."""

import random
from collections.abc import Iterator
from itertools import count, islice

import msgspec

from benchmarks.ingest_rig.wire import publish_packet
from fleetlens_core.messages.topics import Up, topic
from fleetlens_core.vocabulary import GRADE_WORDS, placement_at

MIX = "60% mounted units (12 coils each), 10% handhelds (400 coils each), 30% mango lines"

# Every time starts with these digits and every run with these letters, so `Traffic.lap` can replace them.
EPOCH, RUN = 1700, "lap00000"

encode = msgspec.json.Encoder().encode


def kind_of(index: int) -> str:
    return "mounted" if index % 10 < 6 else "handheld" if index % 10 == 6 else "line"


def readings_of(index: int, place: str | None = None) -> Iterator[dict]:
    """One unit's readings, without end. About 3% of coil readings are Down, and fixed by the next."""
    chance, kind, place = random.Random(index), kind_of(index), place or f"{index:05}"
    at = EPOCH * 1e6 + chance.uniform(0, 3600)
    for seq in count(1):
        reading = {"seq": seq, "at": round(at, 2)}
        if kind == "line":
            label = chance.choices(list(GRADE_WORDS), (45, 25, 10, 8, 9, 3))[0]
            reading |= {"kind": "mango", "line": f"Line {place}", "label": label, "model": "mango-77c0"}
            at += chance.expovariate(3)
        else:
            machine, coil = (0, seq % 12) if kind == "mounted" else divmod(seq % 400, 40)
            tip = round(
                chance.uniform(140, 220) if chance.random() < 0.03 else chance.uniform(-130, 130) % 360
            )
            reading |= {
                "kind": "spiral",
                "machine": f"VM-{place}-{machine}",
                "slot": f"{'ABCDE'[coil // 8]}{coil % 8 + 1}",
                "label": "Unsure" if chance.random() < 0.02 else placement_at(tip),
                "tip_degrees": tip,
                "model": "spiral-3fa1",
            }
            at += 75 if kind == "mounted" else 4
        yield reading | {"confidence": round(chance.uniform(0.8, 1), 3)}


class Traffic:
    """The units take turns, each sending `batch` readings at a time."""

    def __init__(self, units: int, each: int, batch: int, *, flat: bool = False) -> None:
        """`flat` sends each reading bare, with its unit and run, as consumers that only insert need it."""
        self.readings = units * each
        sources = [(f"unit-{index:05}", readings_of(index)) for index in range(units)]
        packets = []
        for _ in range(each // batch):
            for unit, source in sources:
                readings = list(islice(source, batch))
                message = {"run": RUN} | ({"unit": unit, **readings[0]} if flat else {"readings": readings})
                packets.append(publish_packet(topic(unit, Up.READINGS), encode(message)))
        self._packets = b"".join(packets)

    def lap(self, number: int) -> bytes:
        """The same traffic from new runs, 11 days later for each lap."""
        later = self._packets.replace(b'"at":%d' % EPOCH, b'"at":%d' % (EPOCH + number))
        return later.replace(RUN.encode(), b"lap%05d" % number)
