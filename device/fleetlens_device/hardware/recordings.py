"""A video file or a folder of pictures in place of a camera. Each plays once."""

import logging
import time
from pathlib import Path

import cv2

from fleetlens_core.errors import FleetlensError
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Camera, Frame
from fleetlens_models.pictures import PictureError, find_pictures, read_picture

log = logging.getLogger(__name__)


class VideoCamera(Camera):
    """Plays at the video's own speed. A reader that takes every frame misses none, however slow it is."""

    source = "video"

    def __init__(self, path: Path) -> None:
        self._capture = cv2.VideoCapture(str(path))
        if not self._capture.grab():
            raise FleetlensError(f"camera: {path} is not a video that can be played")
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (rate if 0 < rate <= 1000 else 30)
        self._next_at: float | None = None  # of the frame that has been grabbed
        self._ended = False

    def open(self) -> None:
        pass

    def read(self, fresh: bool) -> Frame | None:
        now = uptime()
        at = self._next_at or now
        while fresh and at < now and not self._ended:
            self._ended, at = not self._capture.grab(), at + self._period
        if self._ended:
            return None
        time.sleep(max(at - uptime(), 0))
        decoded, picture = self._capture.retrieve()
        self._ended, self._next_at = not self._capture.grab(), at + self._period
        return Frame(picture, at) if decoded else None

    def close(self) -> None:
        self._capture.release()


class FolderCamera(Camera):
    """Each picture is a scene of its own. One that cannot be read is named and passed over."""

    source = "stills"

    def __init__(self, path: Path) -> None:
        paths = list(find_pictures([path]))
        if not paths:
            raise FleetlensError(f"camera: {path} holds no pictures")
        self._paths = iter(paths)

    def open(self) -> None:
        pass

    def read(self, fresh: bool) -> Frame | None:
        for path in self._paths:
            try:
                return Frame(read_picture(path), uptime())
            except PictureError as error:
                log.warning("%s", error)
                self.warnings = [str(error)]
        return None

    def close(self) -> None:
        pass
