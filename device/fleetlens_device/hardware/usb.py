"""A USB camera, through OpenCV and V4L2."""

import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

import cv2

from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Camera, CameraError, Frame
from fleetlens_device.settings import UnitSettings

QUEUED_FRAMES = 4  # V4L2 hands these out first, however old they are
SETTLING_FRAMES = 12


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
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        self._lock(capture)

    def read(self, fresh: bool) -> Frame:
        # One more than the queue is dropped, since that frame may have been exposing already.
        capture = self._grab(QUEUED_FRAMES + 2 if fresh else 1)
        # V4L2 stamps each frame by the monotonic clock, so one that sat in the queue keeps its true time.
        age = time.monotonic() - capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        at = uptime() - (age if 0 <= age < 5 else 0)
        decoded, picture = capture.retrieve()
        if not decoded or picture is None:
            raise CameraError(f"The camera at {self._name} sends broken frames")
        return Frame(picture, at)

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
        """Hold each control at its setting, or else where the camera itself puts it for this scene."""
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
