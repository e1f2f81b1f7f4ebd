"""What a kind of unit works with, and what it must offer."""

import functools
import random
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fleetlens_core.messages.readings import Reading, SpiralReading
from fleetlens_core.messages.transfer import PictureHeader, PictureReason
from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import UNSURE, Side, label_for_side
from fleetlens_device.hardware.lcd import Rows
from fleetlens_device.hardware.watched_camera import Fault, WatchedCamera
from fleetlens_device.kinds.sizing import fitted
from fleetlens_device.outbox import Outbox
from fleetlens_device.settings import UnitSettings
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.settings import ServerSettings
from fleetlens_device.uplink.gaps import Gaps
from fleetlens_device.uplink.kept_crops import KeptCrops
from fleetlens_device.uplink.pictures import PictureSender
from fleetlens_models.pictures import Picture, encode_jpeg
from fleetlens_models.spiral.classifier import CoilAnswer

PICTURE_SIDE = 320  # more than either model takes in
MOST_REMEMBERED = 1000  # risky coils whose repair is to be pictured

_Coil = tuple[str, str, str]


class Capture(NamedTuple):
    reading: Reading
    crop: Picture
    repeat: bool = False  # it confirms an earlier reading, whose picture has gone already
    example: bool = False  # the first of its grade in a lot, for the grower's report


def coil_reading(
    answer: CoilAnswer, at: float, model: str, machine: str | None, slot: str | None, side: Side
) -> SpiralReading:
    return SpiralReading(
        seq=0,
        at=at,
        label=label_for_side(answer.label, side),
        confidence=round(answer.confidence, 3),
        tip_degrees=None if answer.label == UNSURE else answer.tip_degrees,
        model=model,
        machine=machine,
        slot=slot,
        side=side,
    )


@dataclass
class UnitParts:
    settings: UnitSettings
    camera: WatchedCamera
    outbox: Outbox
    server_settings: ServerSettings
    pictures: PictureSender
    crops: KeptCrops
    gaps: Gaps
    sync_row: Callable[[], str]
    is_online: Callable[[], bool]

    def __post_init__(self) -> None:
        self._risky = self.outbox.recall("risky coils", list[_Coil], [])

    def rule_for(self, reading: SpiralReading) -> CoilRule:
        return self.server_settings.rule_for(reading.machine, reading.slot, reading.side)

    def record(self, captures: Sequence[Capture], notes: Mapping[str, object] | None = None) -> None:
        """Save readings, and queue the pictures that are due. Raises DiskError."""
        with self.crops.lock:
            saved = self.outbox.add(*(capture.reading for capture in captures), notes=notes)
            for reading, capture in zip(saved, captures, strict=True):
                self._picture(reading, capture)

    def _picture(self, reading: Reading, capture: Capture) -> None:
        reason = None if capture.repeat else self._reason_for_picture(reading)
        sample, jpeg = random.random() < self.settings.sample_share, functools.partial(_jpeg, capture.crop)
        if reason or sample or capture.example:
            self.pictures.add(PictureHeader(self.outbox.run, reading, reason or "sample", sample), jpeg)
        elif isinstance(reading, SpiralReading) and reading.machine:
            self.crops.keep(reading, jpeg, repeat=capture.repeat)

    def _reason_for_picture(self, reading: Reading) -> PictureReason | None:
        if reading.label == UNSURE:
            return "unsure"
        if not isinstance(reading, SpiralReading):
            return None
        coil: _Coil = (reading.machine or "", reading.slot or "", reading.side)
        was_risky, risky = (
            coil in self._risky,
            self.rule_for(reading).is_risky(reading.label, reading.tip_degrees),
        )
        if risky != was_risky:
            others = [other for other in self._risky if other != coil]
            self._risky = [*others[-MOST_REMEMBERED:], coil] if risky else others
            self.outbox.remember("risky coils", self._risky)
        return "risk" if risky else "fixed" if was_risky else None


def _jpeg(crop: Picture) -> bytes:
    return encode_jpeg(fitted(crop, PICTURE_SIDE))


class Kind(ABC):
    """One kind of unit. The uplink's thread reads its attributes, and calls `hear_lot` alone."""

    models: ModelVersions[Any]
    period: float  # seconds from one look to the next
    fault: Fault | None = None  # of the camera, beyond those that `WatchedCamera` finds
    warnings: Sequence[str] = ()
    helpers: Sequence[Callable[[threading.Event], None]] = ()  # each gets a thread

    @abstractmethod
    def look(self) -> None:
        """Take a frame, and act on it."""

    @abstractmethod
    def rows(self) -> Rows:
        """What the LCD should show now."""

    def wait(self, stop: threading.Event, seconds: float) -> None:
        stop.wait(seconds)

    def update_model(self) -> None:
        self.models.swap()

    def hear_lot(self, lot: str | None, *, any_maturity: bool, late: bool) -> None:  # noqa: B027
        """Learn which lot is open on the unit's line. If `late`, it may have been open for a while."""

    def saved_until(self, now: float) -> float:
        """The uptime before which every reading is in the outbox."""
        return now

    def finish(self, *, orderly: bool) -> None:  # noqa: B027
        """Save what is left, as no more frames will come."""
