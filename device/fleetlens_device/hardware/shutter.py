"""Trading a locked camera's long exposure for gain, without changing how bright its picture is."""

import math
from collections.abc import Callable

import numpy as np

from fleetlens_models.pictures import Picture

CONTROL_DELAY_FRAMES = 6  # a new control takes this long to show in a frame
SHUTTER_STEP, GAIN_STEP = 0.7, 1 / 12
CLOSE_ENOUGH = 1.2
# As shares of the brightness that the camera chose for itself:
BRIGHT_ENOUGH = 0.92
DIMMEST = 0.8  # with no gain left, the shutter stops here: a dark picture is no better than a blurred one
TOO_BRIGHT = 1.3  # as when a lamp has been added


class Shutter:
    """Moves in small steps and watches the picture, since each webcam has its own measure of gain."""

    def __init__(self, seconds: float, gain: float, apply: Callable[[float, float], None]) -> None:
        """`gain` is a share of the camera's range. `apply` takes both."""
        self.limit = math.inf
        self._seconds, self._gain, self._first_gain = seconds, gain, gain
        self._apply = apply
        self._wanted: float | None = None
        self._making_up = False
        self._frames = 0

    def see(self, picture: Picture) -> None:
        self._frames += 1
        too_long = self._seconds > CLOSE_ENOUGH * self.limit
        if self._frames % CONTROL_DELAY_FRAMES or not (too_long or self._wanted):
            return
        brightness = float(np.median(picture[::16, ::16].max(2))) + 1  # the belt's, whatever rides on it
        self._wanted = self._wanted or brightness
        level, has_gain = brightness / self._wanted, self._gain < 1
        self._making_up &= level < BRIGHT_ENOUGH and has_gain
        if self._making_up:
            self._gain = min(self._gain + GAIN_STEP, 1)
        elif too_long and level >= DIMMEST:
            self._seconds, self._making_up = max(SHUTTER_STEP * self._seconds, self.limit), True
        elif level > TOO_BRIGHT and self._gain > self._first_gain:
            self._gain = max(self._gain - GAIN_STEP, self._first_gain)
        else:
            return
        self._apply(self._seconds, self._gain)
