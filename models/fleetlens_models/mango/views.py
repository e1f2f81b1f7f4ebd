"""What the grader looks at: one fruit, turned and stretched until it fills a square."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats

SIDE = 160
RADIUS = 72  # of the fruit within a view
GREY = 115  # stands for whatever lies outside the picture
SPREAD = 58


class Oval(NamedTuple):
    """Where a fruit lies, in pixels."""

    x: float
    y: float
    along: float  # half of its length
    across: float
    turn: float = 0.0  # of its length from the x axis, in radians

    @classmethod
    def of(cls, cover: Picture) -> Self:
        """The oval with the same moments as a mask or a contour, which must not be empty."""
        moments = cv2.moments(cover)
        x, y, xx, xy, yy = (moments[name] / moments["m00"] for name in ("m10", "m01", "mu20", "mu11", "mu02"))
        middle, swing = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        along, across = (2 * math.sqrt(max(spread, 0.25)) for spread in (middle + swing, middle - swing))
        return cls(x, y, along, across, math.atan2(2 * xy, xx - yy) / 2)

    @classmethod
    def filling(cls, picture: Picture) -> Self:
        """The oval whose view is the whole picture."""
        height, width = picture.shape[:2]
        return cls((width - 1) / 2, (height - 1) / 2, width * RADIUS / SIDE, height * RADIUS / SIDE)

    @property
    def radius(self) -> float:
        return math.sqrt(self.along * self.across)

    def reach(self, bearing: float) -> float:
        """How far it is from the middle to the edge in this direction."""
        return 1 / math.hypot(
            math.cos(bearing - self.turn) / self.along, math.sin(bearing - self.turn) / self.across
        )

    def matrix(self, side: int = SIDE, radius: float = RADIUS) -> NDArray[np.float64]:
        """The affine map onto this oval from a circle in the middle of a square."""
        cos, sin = math.cos(self.turn) / radius, math.sin(self.turn) / radius
        a, b, c, d = cos * self.along, -sin * self.across, sin * self.along, cos * self.across
        middle = (side - 1) / 2
        return np.array([[a, b, self.x - (a + b) * middle], [c, d, self.y - (c + d) * middle]])

    def box(self, picture: Picture, margin: float = 1.15) -> tuple[slice, slice]:
        """The rows and columns of a picture that hold this oval."""
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        wide = margin * math.hypot(self.along * cos, self.across * sin)
        high = margin * math.hypot(self.along * sin, self.across * cos)
        rows, columns = (
            slice(min(max(round(middle - half), 0), size), min(max(round(middle + half) + 1, 0), size))
            for middle, half, size in ((self.y, high, picture.shape[0]), (self.x, wide, picture.shape[1]))
        )
        return rows, columns

    def scaled(self, factor: float) -> Self:
        """The same place in a picture that is `factor` times as large."""
        x, y = (self.x + 0.5) * factor - 0.5, (self.y + 0.5) * factor - 0.5
        return self._replace(x=x, y=y, along=self.along * factor, across=self.across * factor)


def halved(picture: Picture) -> Picture:
    height, width = picture.shape[0] // 2, picture.shape[1] // 2
    return cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def shrunk(picture: Picture, longest: int) -> Picture:
    """The picture, halved until no side is over `longest`."""
    while max(picture.shape[:2]) > longest and min(picture.shape[:2]) > 1:
        picture = halved(picture)
    return picture


def view_of(picture: Picture, oval: Oval, side: int = SIDE, radius: float = RADIUS) -> Picture:
    """The square in which `oval` becomes a circle."""
    while oval.radius > 2.6 * radius and min(picture.shape[:2]) > 1:
        picture, oval = halved(picture), oval.scaled(0.5)
    if oval.radius > 1.3 * radius:  # a warp alone would skip pixels, and turn fine skin into specks
        return halved(_warp(picture, oval, 2 * side, 2 * radius))
    return _warp(picture, oval, side, radius)


def _warp(picture: Picture, oval: Oval, side: int, radius: float) -> Picture:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    outside = (GREY, GREY, GREY, 0)
    return cv2.warpAffine(picture, oval.matrix(side, radius), (side, side), flags=flags, borderValue=outside)


def as_batch(views: Sequence[Picture]) -> Floats:
    """The network's input, on a unit and in training alike."""
    # Planes first and in one piece, or onnxruntime would make a second copy.
    batch = np.stack(views).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    batch -= GREY
    batch *= 1 / SPREAD
    return batch
