"""Pictures waiting on disk, and sending them within the day's budget."""

import contextlib
import logging
import math
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec

from fleetlens_core.backoff import Backoff
from fleetlens_core.messages.topics import Down, Up
from fleetlens_core.messages.transfer import PictureHeader, PictureReceipt, pack, unpack
from fleetlens_device.hardware.vitals import free_bytes
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink.exchange import Send

log = logging.getLogger(__name__)

MOST_WAITING = 300
SPARE_BYTES = 50 * 2**20  # the last of the disk is kept for readings
MOST_TRIES = 8  # while all else is answered; a broker may be refusing it for its size
DAY = 86_400
ROUTINE_SHARE = 0.75  # of the budget; the rest is kept for pictures of risky coils and their repair

_URGENT, _SAMPLE, _UNSURE = "012"  # a file's name starts with its place in the queue


class PictureSender:
    """One picture is in flight at a time, and none is sent while a reading waits."""

    channel = Down.PICTURE_RECEIPTS

    def __init__(
        self, outbox: Outbox, megabytes_a_day: Callable[[], float], is_online: Callable[[], bool]
    ) -> None:
        self._outbox = outbox
        self._megabytes_a_day = megabytes_a_day
        self._is_online = is_online
        self._tries: Counter[Path] = Counter()
        self._folder = outbox.folder / "pictures"
        self._lock = threading.Lock()
        self._waiting = sorted(self._folder.glob("[012]-*.picture"))
        self._number = len(self._waiting) and max(map(_number_of, self._waiting))
        self._flying: tuple[Path, str, int] | None = None
        self._retry = Backoff(5, 600)
        self._blocked: tuple[int, float, Path] | None = None  # the day, budget and picture that did not fit

    @property
    def busy(self) -> bool:
        """Whether a picture is waiting that today's budget allows."""
        return bool(self._waiting) and not self._blocked

    @property
    def has_room(self) -> bool:
        return bool(self._megabytes_a_day()) and (free_bytes(self._outbox.folder) or 0) >= SPARE_BYTES

    def add(self, header: PictureHeader, jpeg: Callable[[], bytes]) -> None:
        """Queue the picture of a reading from `Outbox.add`, if there is room. Any thread may call."""
        # Samples rank alike whatever they show, or a spent budget would bias them.
        rank = (
            _SAMPLE if header.sample else {"sample": _SAMPLE, "unsure": _UNSURE}.get(header.reason, _URGENT)
        )
        if not self.has_room:
            return
        with self._lock:
            if len(self._waiting) >= MOST_WAITING:
                least = self._waiting[-1].name[0]
                if rank >= least and rank != _URGENT:
                    return
                self._discard(next(path for path in self._waiting if path.name[0] == least))
            self._number += 1
            path = self._folder / f"{rank}-{self._number:012}.picture"
            try:
                self._folder.mkdir(exist_ok=True)
                path.write_bytes(pack(header, jpeg()))
            except OSError as error:
                log.warning("A picture was not saved: %s", error)
                return
            self._waiting = sorted([*self._waiting, path])
        self._outbox.on_add()

    def connected(self, now: float, connection: str) -> None:
        self._retry.reset()

    def step(self, now: float, send: Send) -> float:
        waiting = self._waiting
        if not waiting or self._outbox.held or not (self._outbox.clock.sure and self._is_online()):
            return math.inf
        if now < self._retry.due:
            return self._retry.due
        path, today, budget = waiting[0], int(self._outbox.clock.now() // DAY), self._megabytes_a_day() * 1e6
        if self._blocked == (today, budget, path):
            return math.inf
        self._blocked = None
        if self._tries[path] >= MOST_TRIES or (message := self._read(path)) is None:
            log.warning("A picture is dropped: it is damaged, or never gets through")
            self._retry.reset()
            with self._lock:
                self._discard(path)
            return now
        header, payload = message
        day, spent = self._outbox.recall("picture bytes", tuple[int, int], (today, 0))
        spent = (spent if day == today else 0) + len(payload)
        if spent > budget * (1 if path.name[0] == _URGENT else ROUTINE_SHARE):
            self._blocked = (today, budget, path)
            return math.inf
        self._outbox.remember("picture bytes", (today, spent))
        self._flying = (path, header.run, header.reading.seq)
        send(Up.PICTURES, payload)
        self._tries[path] += 1
        self._retry.tried(now)
        return self._retry.due

    def receive(self, now: float, payload: bytes) -> bool:
        receipt = msgspec.json.decode(payload, type=PictureReceipt)
        if not self._flying or self._flying[1:] != (receipt.run, receipt.seq):
            return False
        if receipt.error:
            log.warning("The backend refused a picture: %s", receipt.error)
        with self._lock:
            self._discard(self._flying[0])
        self._flying = None
        self._retry.reset()
        return True

    def _read(self, path: Path) -> tuple[PictureHeader, bytes] | None:
        """The message for a waiting picture, unless a power cut left half of it."""
        with contextlib.suppress(OSError, ValueError):
            header, jpeg = unpack(path.read_bytes(), PictureHeader)
            if jpeg.endswith(b"\xff\xd9") and (reading := self._outbox.dated(header.run, header.reading)):
                header.reading = reading
                return header, pack(header, jpeg)
        return None

    def _discard(self, path: Path) -> None:
        self._waiting = [other for other in self._waiting if other != path]
        del self._tries[path]
        with contextlib.suppress(OSError):
            path.unlink()


def _number_of(path: Path) -> int:
    digits = path.stem[2:]
    return int(digits) if digits.isdecimal() else 0
