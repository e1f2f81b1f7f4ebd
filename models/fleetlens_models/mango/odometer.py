"""How far a belt has run. The fruit tell; with none in view, the belt's own surface does."""

from collections import deque

import cv2
import numpy as np

from fleetlens_models.mango.tracker import Tracker
from fleetlens_models.mango.views import shrunk
from fleetlens_models.pictures import Picture

SIDE = 200  # frames are halved until they are no larger
CLEAR_PEAK = 0.25  # of a phase correlation; noise stays under half of it
PROVING_FRAME_LENGTHS = 2  # more than a single seam or stain stays in view
SAME_SPEED = 0.15


class Odometer:
    """Distances are in pixels, along the belt's usual direction."""

    def __init__(self) -> None:
        self.travelled = 0.0
        self.speed = 0.0
        self._frames: deque[Picture] = deque(maxlen=3)
        self._fruit_speed = 0.0  # when they last moved
        self._surface_followed = 0.0  # in frame lengths, without a break
        self._is_textured = False  # the surface shows movement, so that no sign of it means a stop

    def advance(self, frame: Picture, elapsed: float, tracker: Tracker) -> None:
        """Take in a frame that `tracker` has just seen."""
        if self._frames and self._frames[-1].shape != frame.shape:
            self._frames.clear()
        self._frames.append(frame)
        if not elapsed:
            return
        along = tracker.heading.conjugate()
        if tracker.has_measured:
            self.speed = (tracker.velocity * along).real
            if self.speed * elapsed > 1:
                self._fruit_speed += 0.15 * (self.speed - self._fruit_speed)
        elif shift := self._surface_shift():
            self._surface_followed += abs(shift) / max(frame.shape)
            self._is_textured |= self._surface_followed > PROVING_FRAME_LENGTHS
            speed = (shift * along).real / elapsed
            # The belt is further from the camera than the fruit's outlines, and so seems a little slower.
            if self._is_textured:
                self.speed = self._usual(speed)
            elif not tracker.tracks:
                self.speed = self._usual(self.speed)
        elif not tracker.tracks:
            self._surface_followed = 0.0
            self.speed = 0.0 if self._is_textured else self._usual(self.speed)
        self.travelled += self.speed * elapsed

    def _usual(self, speed: float) -> float:
        """The fruit's speed over several frames, in place of one frame's that is much the same."""
        return self._fruit_speed if abs(speed - self._fruit_speed) < SAME_SPEED * self._fruit_speed else speed

    def _surface_shift(self) -> complex:
        """Zero where none shows. Changes between frames are compared, as rails and lighting stay put."""
        if len(self._frames) < 3:
            return 0j
        first, second, third = map(_grey, self._frames)
        window = cv2.createHanningWindow(first.shape[::-1], cv2.CV_32F)
        (right, down), peak = cv2.phaseCorrelate(second - first, third - second, window)
        shift = complex(right, down)
        return (
            shift * self._frames[0].shape[1] / first.shape[1]
            if peak > CLEAR_PEAK and abs(shift) > 0.5
            else 0j
        )


def _grey(frame: Picture) -> Picture:
    grey = shrunk(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), SIDE).astype(np.float32)
    return grey / np.float32(grey.mean() + 1)
