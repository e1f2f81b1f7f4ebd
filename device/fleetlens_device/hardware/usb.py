"""A USB camera, through OpenCV and V4L2."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2

from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Camera, CameraError, Frame, taken_at
from fleetlens_device.hardware.mjpeg import decode_frame
from fleetlens_device.hardware.shutter import Shutter
from fleetlens_device.settings import UnitSettings
from fleetlens_models.pictures import Picture

QUEUED_FRAMES = 4  # V4L2 hands these out first, however old they are
SETTLING_FRAMES = 12
BROKEN_SECONDS = 2.0  # a torn frame is routine, but not so long a run of them
EXPOSURE_SECONDS = 1e-4  # V4L2's unit

_MJPG = cv2.VideoWriter.fourcc(*"MJPG")


class _Control(NamedTuple):
    setting: str
    switch: int
    automatic: int
    manual: int
    value: int


# The exposure switch takes V4L2's menu values, not the 0.25 and 0.75 of older OpenCV.
_CONTROLS = (
    _Control("focus", cv2.CAP_PROP_AUTOFOCUS, 1, 0, cv2.CAP_PROP_FOCUS),
    _Control("exposure", cv2.CAP_PROP_AUTO_EXPOSURE, 3, 1, cv2.CAP_PROP_EXPOSURE),
    _Control("white_balance", cv2.CAP_PROP_AUTO_WB, 1, 0, cv2.CAP_PROP_WB_TEMPERATURE),
)


class UsbCamera(Camera):
    source = "live"

    def __init__(self, settings: UnitSettings) -> None:
        self._settings = settings
        self._capture: cv2.VideoCapture | None = None
        self._device: str | int = settings.camera
        self._shutter: Shutter | None = None
        # Left alone, OpenCV waits 10 s for a camera that has stalled.
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")

    def open(self) -> None:
        if self._settings.camera == "usb":
            # Numbers change when a camera is plugged in again, so it is looked for each time.
            self._device = min(map(str, Path("/dev/v4l/by-id").glob("*-video-index0")), default=0)
        capture = cv2.VideoCapture(self._device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
        self._capture = capture
        if not capture.isOpened():
            raise CameraError(f"No camera at {self._name}: it is unplugged, or another program has it")
        width, height = self._settings.frame_size
        capture.set(cv2.CAP_PROP_FOURCC, _MJPG)
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        if sys.platform == "linux" and capture.get(cv2.CAP_PROP_FOURCC) == _MJPG:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # frames then come as one row of bytes
        self._lock(capture)
        self._shutter = self._adjustable_shutter(capture)

    def read(self, fresh: bool) -> Frame:
        # One more than the queue is dropped, since that frame may have been exposing already.
        capture = self._grab(QUEUED_FRAMES + 2 if fresh else 1)
        give_up_at = uptime() + BROKEN_SECONDS
        while (picture := _retrieve(capture)) is None:
            if uptime() > give_up_at:
                raise CameraError(f"The camera at {self._name} sends only broken frames: check its cable")
            self._grab(1)
        if self._shutter:
            self._shutter.see(picture)
        # V4L2 stamps each frame, so one that sat in the queue keeps its true time.
        return Frame(picture, taken_at(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000))

    def limit_shutter(self, seconds: float) -> None:
        if self._shutter:
            self._shutter.limit = seconds

    def close(self) -> None:
        if self._capture is not None:
            self._capture.release()
        self._capture = None

    @property
    def _name(self) -> str:
        return f"/dev/video{self._device}" if isinstance(self._device, int) else self._device

    def _grab(self, count: int) -> cv2.VideoCapture:
        capture = self._capture
        if capture is None or not all(capture.grab() for _ in range(count)):
            raise CameraError(f"The camera at {self._name} sends no frames: it is unplugged or has stalled")
        return capture

    def _lock(self, capture: cv2.VideoCapture) -> None:
        """Hold each control at its setting, or else where the camera itself puts it for this scene.

        A handheld goes from scene to scene, so it leaves to the camera what is not set.
        """
        wanted = {control: getattr(self._settings, control.setting) for control in _CONTROLS}
        free = [control for control, value in wanted.items() if value is None]
        for control in free:
            capture.set(control.switch, control.automatic)
        self._grab(SETTLING_FRAMES if free else 1)
        locks, warnings = [], []
        for control, value in wanted.items():
            name = control.setting.replace("_", " ")
            if value is None and capture.get(control.switch) < 0:
                locks.append(f"{name} not adjustable")
                continue
            if value is None and self._settings.kind == "handheld":
                locks.append(f"{name} automatic")
                continue
            value = capture.get(control.value) if value is None else value
            capture.set(control.switch, control.manual)
            capture.set(control.value, value)
            actual = capture.get(control.value)
            if capture.get(control.switch) == control.automatic:
                warnings.append(f"The camera's {name} will not lock")
            elif abs(actual - value) > max(1, 0.05 * abs(value)):
                warnings.append(f"The camera's {name} reads {actual:g}, though it was set to {value:g}")
            else:
                locks.append(f"{name} {actual:g}")
        self.locks, self.warnings = locks, warnings

    def _adjustable_shutter(self, capture: cv2.VideoCapture) -> Shutter | None:
        seconds = capture.get(cv2.CAP_PROP_EXPOSURE) * EXPOSURE_SECONDS
        if self._settings.kind != "line" or self._settings.exposure is not None or seconds <= 0:
            return None

        def apply(seconds: float, gain: float) -> None:
            capture.set(cv2.CAP_PROP_EXPOSURE, max(round(seconds / EXPOSURE_SECONDS), 1))
            with _in_shares(capture):
                capture.set(cv2.CAP_PROP_GAIN, gain)

        with _in_shares(capture):
            gain = capture.get(cv2.CAP_PROP_GAIN)
        return Shutter(seconds, 1 if gain < 0 else gain, apply)  # one with no such control has none to spare


@contextlib.contextmanager
def _in_shares(capture: cv2.VideoCapture) -> Iterator[None]:
    """Take controls as shares of their ranges, which is the only way in which OpenCV tells of those."""
    capture.set(cv2.CAP_PROP_MODE, 1)
    yield
    capture.set(cv2.CAP_PROP_MODE, 0)


def _retrieve(capture: cv2.VideoCapture) -> Picture | None:
    try:
        retrieved, frame = capture.retrieve()
    except cv2.error:  # an empty buffer
        return None
    if not retrieved or frame is None:
        return None
    return frame if frame.ndim == 3 else decode_frame(frame.tobytes())
