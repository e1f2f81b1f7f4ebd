"""A camera that looks at a painted scene."""

import math
import time
from collections.abc import Callable

import numpy as np

from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Camera, CameraError, Frame
from fleetlens_models.pictures import Picture


class SceneCamera(Camera):
    """Asks `scene` for the picture at so many seconds, and only for frames that are read.

    Set `unplugged`, `frozen` or `covered` to break it.
    """

    source = "live"

    def __init__(self, scene: Callable[[float], Picture], fps: float = 30) -> None:
        self.scene = scene
        self.fps = fps
        self.unplugged = self.frozen = self.covered = False
        self.frames_read = 0
        self._started = uptime()
        self._number = -1
        self._last: Picture | None = None

    @property
    def seconds(self) -> float:
        """The scene's time now."""
        return uptime() - self._started

    def open(self) -> None:
        self._check_plug()

    def read(self, fresh: bool) -> Frame:
        self._check_plug()
        due = self.seconds * self.fps
        self._number = max(self._number + 1, math.ceil(due) if fresh else math.floor(due))
        seconds = self._number / self.fps
        time.sleep(max(seconds - self.seconds, 0))
        if self._last is None or not self.frozen:
            picture = self.scene(seconds)
            self._last = np.full_like(picture, 4) if self.covered else picture.copy()
            self._last[0, 1, 0] = (
                self.frames_read % 251
            )  # the least noise that tells a still scene from a freeze
        self.frames_read += 1
        return Frame(self._last, self._started + seconds)

    def close(self) -> None:
        pass

    def _check_plug(self) -> None:
        if self.unplugged:
            raise CameraError("The camera is unplugged")
