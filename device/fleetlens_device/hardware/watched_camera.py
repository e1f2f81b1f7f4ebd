"""A camera that is watched: turned upright, reopened when it fails, and honest about its faults."""

import logging
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fleetlens_core.errors import FleetlensError
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Camera, CameraError, Frame
from fleetlens_device.hardware.recordings import FolderCamera, VideoCamera
from fleetlens_device.hardware.ribbon import RibbonCamera
from fleetlens_device.hardware.threaded_camera import ThreadedCamera
from fleetlens_device.hardware.usb import UsbCamera
from fleetlens_device.settings import UnitSettings
from fleetlens_models.pictures import SUFFIXES, Picture

log = logging.getLogger(__name__)

REOPEN_SECONDS = 1.0
DARK = 16  # of 255; even a black belt is brighter than this under a line's lamp
FLAT = 2.5  # the spread of brightness behind tape or a thumb

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Fault(NamedTuple):
    word: str  # for the LCD
    sentence: str


FROZEN = Fault("Frozen", "The camera is frozen: it repeats one frame; if this lasts, plug it in again")
COVERED = Fault(
    "Covered or dark", "The camera is covered, or the light is off: clear the lens and check the lamp"
)


def camera_for(settings: UnitSettings) -> Camera:
    if settings.camera == "picamera":
        return ThreadedCamera(lambda: RibbonCamera(settings))
    if not (path := settings.recording):
        return ThreadedCamera(lambda: UsbCamera(settings))
    if not path.exists():
        raise FleetlensError(
            f'camera: {path} does not exist; give "usb", "picamera", a device, a video or a folder'
        )
    return FolderCamera(path) if _holds_stills(path) else VideoCamera(path)


class WatchedCamera:
    def __init__(self, camera: Camera, settings: UnitSettings) -> None:
        self.device = camera
        self.fault: Fault | None = None
        self.ended = False  # a recording has played out
        self.minds_cover = True
        self.latest: Frame | None = None  # for any thread to show
        self._settings = settings
        self._is_open = False
        self._reopen_at = 0.0
        self._rows: Picture | None = None  # a sample of the last frame
        self._doubt: tuple[Fault, float] | None = None  # what seems wrong, and since when

    def look(self, *, fresh: bool = True) -> Frame | None:
        """The next frame, upright, or None if there is no new one. A covered camera's are passed on."""
        frame = self._read(fresh)
        if frame is None or (self.device.source == "live" and not self._examine(frame)):
            return None
        if turn := self._settings.rotate:
            frame = Frame(cv2.rotate(frame.picture, _TURNS[turn]), frame.at)
        self.latest = frame
        return frame

    def insist(self) -> Frame:
        """One good frame, for a person who is waiting. Raises CameraError."""
        frame = self.look()
        if frame and self.device.source == "live":
            frame = self.look()  # only a second one shows a freeze
        if fault := self.fault or (self._doubt[0] if self._doubt else None):
            raise CameraError(fault.sentence)
        if frame is None:
            raise CameraError(" ".join(self.device.warnings) or "The recording holds no picture")
        return frame

    @property
    def covered(self) -> bool:
        """Whether the last frame showed nothing, even if that is not yet a fault."""
        return self._doubt is not None and self._doubt[0] is COVERED

    def close(self) -> None:
        self.latest = None
        self.device.close()
        self._is_open = False

    def _read(self, fresh: bool) -> Frame | None:
        if not self._is_open and uptime() < self._reopen_at:
            return None
        try:
            if not self._is_open:
                self.device.open()
                self._is_open = True
            frame = self.device.read(fresh)
        except CameraError as error:
            self._report(Fault("Not connected", str(error)))
            self._doubt = None
            self._reopen_later()
            return None
        self.ended = frame is None
        return frame

    def _examine(self, frame: Frame) -> bool:
        """Look for faults, and say whether the frame is new."""
        rows, before = frame.picture[::24], self._rows
        self._rows = rows.copy()
        if self._shows_nothing(rows):
            if self.minds_cover:
                self._suspect(COVERED, frame.at)
            else:
                self._clear()
            return True
        # A working sensor's noise makes every frame different, however still the scene.
        if before is not None and np.array_equal(rows, before):
            if self._suspect(FROZEN, frame.at):
                self._doubt = None
                self._reopen_later()
            return False
        if self.fault is COVERED:
            self.close()  # exposure may have been locked in the dark
        self._clear()
        return True

    def _shows_nothing(self, rows: Picture) -> bool:
        spots = rows[:, ::24]
        if spots.max() < DARK:
            return True
        # An empty belt is rightly plain; a coil never is.
        return self._settings.kind != "line" and bool(cv2.meanStdDev(spots)[1].max() < FLAT)

    def _suspect(self, fault: Fault, now: float) -> bool:
        """Report a fault once it has lasted, and say whether it has."""
        if self._doubt is None or self._doubt[0] is not fault:
            self._doubt = (fault, now)
        if lasted := now - self._doubt[1] >= self._settings.fault_seconds:
            self._report(fault)
        return lasted

    def _report(self, fault: Fault) -> None:
        if fault != self.fault:
            log.warning("%s", fault.sentence)
        self.fault = fault

    def _clear(self) -> None:
        if self.fault:
            log.info("The camera works again")
        self.fault = self._doubt = None

    def _reopen_later(self) -> None:
        self.close()
        self._reopen_at = uptime() + REOPEN_SECONDS


def _holds_stills(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES
