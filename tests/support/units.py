"""A real unit on emulated hardware, and a stand-in for the backend that it talks to."""

import functools
import hashlib
import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import msgspec

from fleetlens_broker.link import Link
from fleetlens_core.messages.readings import Batch, Receipt, Rejection
from fleetlens_core.messages.status import Heartbeat, Orders, Status
from fleetlens_core.messages.topics import ROOT, Down, Up, split_topic, topic
from fleetlens_core.messages.transfer import (
    CHUNK_BYTES,
    FilePart,
    FileRef,
    PictureHeader,
    PictureReceipt,
    SnapshotHeader,
    pack,
    unpack,
)
from support.programs import eventually


class StandIn:
    """Answers as the backend does, keeps what it is sent, and misbehaves on request."""

    def __init__(self, address):
        self.stored = {}  # by (run, seq)
        self.batches, self.heartbeats, self.farewells, self.pictures, self.fetches = [], [], [], [], []
        self.files = {}
        self.settings = self.model = self.lot = None
        self.any_maturity, self.snapshot, self.snapshots = False, None, []
        self.ahead = 0  # seconds by which its clock is wrong
        self.resolves = lambda reading: False
        self.deaf, self.ignored = set(), []  # channels that get no answer, and what came on them
        self.loses = 0  # how many of the next batches go astray
        self.serves_up_to = None  # the last offset of a file that is answered
        self.reject = lambda reading: None  # gives a reason
        self.cannot_decode = lambda reading: False
        self._link = Link([address], [f"{ROOT}/+/{channel}" for channel in Up])
        self._outgoing = []
        self._runs = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    @property
    def readings(self):
        return list(self.stored.copy().values())

    def offer(self, content):
        sha256 = hashlib.sha256(content).hexdigest()
        self.files[sha256] = content
        return FileRef(sha256, len(content))

    def order(self, **changes):
        """Change the settings, model or lot, and tell the units at once."""
        vars(self).update(changes)
        for unit, run in self._runs.copy().items():
            self.say(unit, Down.ORDERS, self._orders(run))

    def say(self, unit, channel, message):
        payload = message if isinstance(message, bytes) else msgspec.json.encode(message)
        self._outgoing.append((topic(unit, channel), payload))
        self._link.wake()

    def heartbeat(self, check=lambda heartbeat: True):
        """The latest heartbeat, once it passes `check`."""
        return eventually(lambda: next(filter(check, self.heartbeats[-1:]), None))

    def __enter__(self):
        self._thread.start()
        eventually(lambda: self._link.ready)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._link.wake()
        self._thread.join(30)
        self._link.close()

    def _serve(self):
        answers = {
            Up.READINGS: self._store,
            Up.STATUS: self._hear,
            Up.PICTURES: self._keep,
            Up.FETCH: self._cut,
            Up.SNAPSHOTS: self._view,
        }
        while not self._stop.is_set():
            for message in self._link.poll(0.2):
                unit, channel = split_topic(message.topic)
                if channel in self.deaf:
                    self.ignored.append(message.payload)
                else:
                    answers[channel](unit, message.payload)
            while self._outgoing:
                self._link.publish(*self._outgoing.pop(0))

    def _store(self, unit, payload):
        batch = msgspec.json.decode(payload, type=Batch)
        if self.loses and batch.readings:
            self.loses -= 1
            return
        self.batches.append((batch, len(payload)))
        receipt = Receipt(run=batch.run, now=time.time() + self.ahead)
        if any(map(self.cannot_decode, batch.readings)):
            receipt.run, receipt.error = None, "not JSON"
        for reading in [] if receipt.error else batch.readings:
            if reason := self.reject(reading):
                receipt.rejected.append(Rejection(reading.seq, reason))
                continue
            self.stored.setdefault((batch.run, reading.seq), reading)
            receipt.pictures += [reading.seq] * self.resolves(reading)
            joins = receipt.stored and receipt.stored[-1][1] == reading.seq - 1
            receipt.stored.append((receipt.stored.pop()[0] if joins else reading.seq, reading.seq))
        self.say(unit, Down.RECEIPTS, receipt)

    def _hear(self, unit, payload):
        status = msgspec.json.decode(payload, type=Status)
        if isinstance(status, Heartbeat):
            self._runs[unit] = status.run
            self.heartbeats.append(status)
            self.say(unit, Down.ORDERS, self._orders(status.run, status.beat))
        else:
            self.farewells.append(status)

    def _keep(self, unit, payload):
        header, jpeg = unpack(payload, PictureHeader)
        self.pictures.append((header, jpeg))
        self.say(unit, Down.PICTURE_RECEIPTS, PictureReceipt(header.run, header.reading.seq))

    def _view(self, unit, payload):
        self.snapshot = None
        self.snapshots.append(unpack(payload, SnapshotHeader))

    def _cut(self, unit, payload):
        part = msgspec.json.decode(payload, type=FilePart)
        self.fetches.append(part)
        if self.serves_up_to is None or part.offset <= self.serves_up_to:
            self.say(unit, Down.CHUNKS, pack(part, self.files[part.sha256][part.offset :][:CHUNK_BYTES]))

    def _orders(self, run, beat=None):
        wanted = {
            name: getattr(self, name) for name in ("settings", "model", "lot", "any_maturity", "snapshot")
        }
        return Orders(run=run, now=time.time() + self.ahead, beat=beat, **wanted)


@contextmanager
def running(worker):
    """Run a unit or an uplink in a thread, and raise whatever it raises. Yields the thread."""
    stop, failures = threading.Event(), []

    def work():
        try:
            worker.run(stop)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stop.set()
        if hasattr(worker, "wake"):
            worker.wake()
        thread.join(60)
        if failures:
            raise failures[0]


@functools.cache
def coil(tip_degrees):
    from fleetlens_models.painters.coils import paint_coil

    return paint_coil(1, tip_degrees)


class Rig:
    """One unit, its emulated hardware, and a picture that a test may change. It may be run again."""

    def __init__(
        self, folder, url, kind, *, picture=None, camera=None, coils=None, clock=None, pins=None, **settings
    ):
        from fleetlens_device.emulated.buttons import EmulatedButtons
        from fleetlens_device.emulated.camera import SceneCamera
        from fleetlens_device.emulated.lcd import LcdBus
        from fleetlens_device.hardware.gates import GateOutputs
        from fleetlens_device.settings import UnitSettings
        from fleetlens_device.unit import Unit

        place = {"mounted": {"machine": "VM-014"}, "line": {"line": "Line 1"}}.get(kind, {})
        quick = {
            "frames_per_second": 30,
            "heartbeat_seconds": 0.1,
            "still_seconds": 0.2,
            "fault_seconds": 0.1,
        }
        recording = {"camera": str(camera)} if isinstance(camera, Path | str) else {}
        chosen = {"unit": "u1", "sample_share": 0} | place | quick | recording | settings
        self.settings = UnitSettings(kind=kind, brokers=[url], state=str(folder), **chosen)
        self.picture = picture
        self.camera = None if recording else camera or SceneCamera(lambda seconds: self.picture, fps=60)
        self.bus, self.buttons = LcdBus(), EmulatedButtons()
        self.unit = Unit(
            self.settings, camera=self.camera, bus=self.bus, buttons=self.buttons, coils=coils, clock=clock
        )

        self.unit.gates = pins and GateOutputs(self.settings, pins)

    def run(self, stop):
        self.unit.run(stop)

    def shows(self, top=".*", bottom=".*"):
        """Wait until the LCD's rows match these patterns."""
        try:
            eventually(lambda: all(map(re.fullmatch, (top, bottom), self.bus.rows)))
        except AssertionError:
            raise AssertionError(f"the LCD shows {self.bus.rows}, not {(top, bottom)}") from None

    def press(self, button, top=".*", bottom=".*"):
        self.buttons.press(button)
        self.shows(top, bottom)

    def let_frames_pass(self, count):
        last = self.camera.frames_read + count
        eventually(lambda: self.camera.frames_read >= last)


def fill_the_disk(monkeypatch):
    """Returns a switch. While it is set, SQLite can write to no outbox, and says that the disk is full."""
    from fleetlens_device.outbox_file import OutboxFile

    full, write = threading.Event(), OutboxFile.write

    def cramped(self, *changes, **options):
        self.connection.execute(f"PRAGMA max_page_count = {1 if full.is_set() else 2**30}")
        too_much = (
            [("INSERT INTO notes VALUES ('ballast', zeroblob(9999999))", [()])] if full.is_set() else []
        )
        write(self, *changes, *too_much, **options)

    monkeypatch.setattr(OutboxFile, "write", cramped)
    return full
