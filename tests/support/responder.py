"""Playing units against a UnitResponder, with no broker between."""

import time

import msgspec
import numpy as np

from fleetlens_backend.units.responder import UnitResponder
from fleetlens_core.messages.readings import MangoReading, SpiralReading
from fleetlens_core.messages.status import Farewell, FleetSettings, Heartbeat, Orders
from fleetlens_core.messages.topics import Down, Up, split_topic
from fleetlens_core.messages.transfer import FilePart, PictureHeader, PictureReceipt, pack, unpack
from fleetlens_models.pictures import encode_jpeg


def jpeg(width=32, height=32, shade=128):
    return encode_jpeg(np.full((height, width, 3), shade, np.uint8))


def heartbeat(**fields):
    kind = "mounted" if "machine" in fields else "line" if "line" in fields else "handheld"
    usual = {"run": "r1", "connection": "c1", "beat": 1, "kind": kind, "interval": 30, "software": "0.1.0"}
    return msgspec.json.encode(Heartbeat(**usual | fields))


class Field:
    """Units that talk to one responder. Each message comes `pause` seconds after the last."""

    def __init__(self, database, pause=1.0):
        self.database, self.responder, self.now, self.pause = (
            database,
            UnitResponder(database),
            time.time(),
            pause,
        )
        self.seq = 0

    def send(self, unit, channel, payload):
        self.now += self.pause
        return self.responder.handle([(unit, channel, payload)], self.now)

    def beat(self, unit, **fields):
        """The orders that answer a heartbeat, if any do."""
        answers = self.send(unit, Up.STATUS, heartbeat(**fields))
        return msgspec.json.decode(answers[0].payload, type=Orders) if answers else None

    def leave(self, unit, run="r1", connection="c1", clean=False):
        self.send(unit, Up.STATUS, msgspec.json.encode(Farewell(run, connection, clean)))

    def tick(self):
        """The unasked orders, by unit."""
        return {
            split_topic(message.topic)[0]: msgspec.json.decode(message.payload, type=Orders)
            for message in self.responder.tick(self.now)
        }

    def fetch(self, unit, file):
        """The whole file, or None if the responder will not give it."""
        content = b""
        while len(content) < file.size:
            answers = self.send(unit, Up.FETCH, msgspec.json.encode(FilePart(file.sha256, len(content))))
            if not answers or not answers[0].topic.endswith(Down.CHUNKS):
                return None
            content += unpack(answers[0].payload, FilePart)[1]
        return content

    def settings(self, unit, **fields):
        return msgspec.json.decode(self.fetch(unit, self.beat(unit, **fields).settings), type=FleetSettings)

    def picture(self, unit, label="Down", reason="risk", *, sample=None, content=None, run="r1", **fields):
        """The receipt for a picture, if it gets one."""
        self.seq += 1
        usual = {"seq": self.seq, "at": self.now, "confidence": 0.9, "label": label, "model": "spiral-0001"}
        if "line" in fields:
            reading = MangoReading(**usual | {"model": "mango-0001"} | fields)
        else:
            reading = SpiralReading(**usual | {"machine": "VM-1", "slot": "A1"} | fields)
        sample = reason == "sample" if sample is None else sample
        payload = pack(PictureHeader(run, reading, reason, sample), jpeg() if content is None else content)
        answers = self.send(unit, Up.PICTURES, payload)
        return msgspec.json.decode(answers[0].payload, type=PictureReceipt) if answers else None
