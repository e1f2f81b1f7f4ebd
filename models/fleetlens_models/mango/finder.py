"""Finding every fruit in a frame of the belt."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fleetlens_models.mango.views import Oval, as_batch, halved
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats, Model

PIXELS = 160 * 120  # every frame is reduced to about this many
STRIDE = 4
USUAL_RADIUS = 12  # in the reduced frame
THRESHOLD = 0.3
THUMBNAIL = 64  # a side: enough to place a fruit that is the subject of a photo


class Sighting(NamedTuple):
    oval: Oval
    score: float
    tint: tuple[float, float]  # its skin's shares of green and red, which help to tell it from its neighbours


def encode_oval(oval: Oval, column: int, row: int) -> list[float]:
    """What the network should say of this oval in that cell."""
    stretch = math.log(oval.along / oval.across)
    place = [(oval.x + 0.5) / STRIDE - column - 0.5, (oval.y + 0.5) / STRIDE - row - 0.5]
    shape = [stretch * math.cos(2 * oval.turn), stretch * math.sin(2 * oval.turn)]
    return [*place, math.log(oval.radius / USUAL_RADIUS), *shape]


def decode_oval(code: Sequence[float], column: int, row: int) -> Oval:
    right, down, size, cos, sin = code
    radius, stretch = USUAL_RADIUS * math.exp(size), math.exp(math.hypot(cos, sin) / 2)
    x, y = (column + 0.5 + right) * STRIDE - 0.5, (row + 0.5 + down) * STRIDE - 0.5
    return Oval(x, y, radius * stretch, radius / stretch, math.atan2(sin, cos) / 2)


class FruitFinder:
    """A small network that marks the middle of each fruit, so that touching ones stay apart."""

    def __init__(self, path: Path | None = None) -> None:
        self.model = Model("belt", path)

    def find(self, frame: Picture) -> list[Sighting]:
        small = _reduced(frame)
        heat, codes = self._maps(small)
        peaks = (heat[0] >= THRESHOLD) & (heat[0] == cv2.dilate(heat[0], np.ones((3, 3), np.uint8)))
        found: list[Sighting] = []
        for row, column in sorted(np.argwhere(peaks).tolist(), key=lambda cell: -heat[0, cell[0], cell[1]]):
            oval = decode_oval(codes[:, row, column].tolist(), column, row)
            skin = small[oval.box(small, 0.55)]
            oval = oval.scaled(frame.shape[1] / small.shape[1])
            if skin.size and not any(_same_fruit(oval, other.oval) for other in found):
                blue, green, red, _ = cv2.mean(skin)
                total = blue + green + red + 1
                found.append(Sighting(oval, float(heat[0, row, column]), (green / total, red / total)))
        return found

    def glance(self, photo: Picture) -> Oval | None:
        """The plainest fruit in a thumbnail of the photo, at a quarter of the cost of `find`."""
        scale = THUMBNAIL / max(photo.shape[:2])
        height, width = (max(round(side * scale), 1) for side in photo.shape[:2])
        small = halved(cv2.resize(photo, (2 * width, 2 * height)))
        heat, codes = self._maps(small)
        _, score, _, (column, row) = cv2.minMaxLoc(heat[0])
        if score < THRESHOLD:
            return None
        return decode_oval(codes[:, row, column].tolist(), column, row).scaled(1 / scale)

    def _maps(self, small: Picture) -> list[Floats]:
        # The network halves its input four times.
        padded = cv2.copyMakeBorder(
            small, 0, -small.shape[0] % 16, 0, -small.shape[1] % 16, cv2.BORDER_REPLICATE
        )
        return [output[0] for output in self.model.run(as_batch([padded]))]


def _same_fruit(one: Oval, other: Oval) -> bool:
    return math.hypot(one.x - other.x, one.y - other.y) < 0.95 * max(one.across, other.across)


def _reduced(frame: Picture) -> Picture:
    while frame.size / 3 >= 4 * PIXELS and min(frame.shape[:2]) > 1:
        frame = halved(frame)
    scale = math.sqrt(3 * PIXELS / frame.size)
    return cv2.resize(frame, (max(round(frame.shape[1] * scale), 1), max(round(frame.shape[0] * scale), 1)))
