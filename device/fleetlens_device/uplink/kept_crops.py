"""Crops of good coils, kept until their receipts, since only the backend knows which show a repair."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fleetlens_core.messages.readings import Receipt, SpiralReading
from fleetlens_core.messages.transfer import PictureHeader, pack, unpack
from fleetlens_device.clock import uptime
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink.pictures import PictureSender

MOST_KEPT = 2000  # a long day's round with no network, in about 50 MB
PATIENCE_SECONDS = 3.0  # most receipts come sooner, which spares the SD card


@dataclass
class _Crop:
    path: Path
    coil: tuple[str | None, ...] = ()
    unsaved: bytes = b""
    at: float = 0.0


class KeptCrops:
    """Hold `lock` from saving a reading to keeping its crop, or its receipt may come between."""

    def __init__(self, outbox: Outbox, pictures: PictureSender) -> None:
        self.lock = threading.RLock()
        self._outbox, self._pictures = outbox, pictures
        self._folder = outbox.folder / "crops"
        self._crops: dict[tuple[str, int], _Crop] = {}  # by run and seq, oldest first
        self._number = 0
        for path in sorted(self._folder.glob("*.crop")):
            with contextlib.suppress(ValueError):
                number, run, seq = path.stem.split("-")
                self._number, self._crops[run, int(seq)] = int(number), _Crop(path)

    def keep(self, reading: SpiralReading, jpeg: Callable[[], bytes], *, repeat: bool) -> None:
        """Of a coil's repeats only the first is kept, or a mounted unit's would crowd all else out."""
        coil, run = (reading.machine, reading.slot, reading.side), self._outbox.run
        with self.lock:
            if not self._pictures.has_room or (repeat and any(c.coil == coil for c in self._crops.values())):
                return
            self._number += 1
            path = self._folder / f"{self._number:012}-{run}-{reading.seq}.crop"
            content = pack(PictureHeader(run, reading, "fixed"), jpeg())
            self._crops[run, reading.seq] = _Crop(path, coil, content, uptime())
            if len(self._crops) > MOST_KEPT:
                self._drop(next(iter(self._crops)))

    def settle(self, receipt: Receipt) -> None:
        """Send those that it asks for, and let go of the others that it names."""
        named = receipt.stored + [(each.seq, each.seq) for each in receipt.rejected if each.seq]
        with self.lock:
            for (run, seq), crop in list(self._crops.items()):
                if run == receipt.run and any(first <= seq <= last for first, last in named):
                    if seq in receipt.pictures:
                        self._send(crop)
                    self._drop((run, seq))

    def save(self, *, everything: bool = False) -> None:
        """Put those whose receipts are late on the card."""
        before = uptime() - (0 if everything else PATIENCE_SECONDS)
        with self.lock:
            for crop in self._crops.values():
                if crop.unsaved and crop.at <= before:
                    with contextlib.suppress(OSError):
                        self._folder.mkdir(exist_ok=True)
                        crop.path.write_bytes(crop.unsaved)
                    crop.unsaved = b""

    def _send(self, crop: _Crop) -> None:
        with contextlib.suppress(OSError, ValueError):  # a power cut left half of it
            header, jpeg = unpack(crop.unsaved or crop.path.read_bytes(), PictureHeader)
            self._pictures.add(header, lambda: jpeg)

    def _drop(self, key: tuple[str, int]) -> None:
        with contextlib.suppress(OSError):
            self._crops.pop(key).path.unlink()
