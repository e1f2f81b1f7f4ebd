"""A picture with depth, and the random helpers that every part uses."""

from collections.abc import Sequence

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.random import Generator
from numpy.typing import ArrayLike

from fleetlens_models.runtime import Floats

FAR = 99.0
_SUBPIXEL_BITS = 3


class Canvas:
    """Colour from 0 to 1 and beyond, and depth in coil radii behind the tips."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.colour = np.zeros((height, width, 3), np.float32)
        self.depth = np.full((height, width), FAR, np.float32)
        self.front_turn = np.zeros((height, width), np.float32)  # 1 at a tip, fading along its wire

    def fill(self, corners: ArrayLike, colour: Sequence[float] | Floats | float) -> None:
        shade = np.broadcast_to(colour, 3).tolist()
        cv2.fillPoly(self.colour, [np.rint(corners).astype(np.int32)], shade)

    def box(self, left: float, top: float, right: float, bottom: float, colour: Floats | float) -> None:
        self.fill([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def blend(self, colour: MatLike, cover: MatLike) -> None:
        self.colour += (colour - self.colour) * cover[..., None]


def stencil(shape: tuple[int, ...], points: ArrayLike, thickness: float | None = None) -> Floats:
    """How far a polygon covers each pixel; or, given a thickness, a line through the points."""
    mask = np.zeros(shape[:2], np.uint8)
    path = [np.rint(np.multiply(points, 2**_SUBPIXEL_BITS)).astype(np.int32)]
    if thickness is None:
        cv2.fillPoly(mask, path, 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    else:
        cv2.polylines(mask, path, False, 255, max(round(thickness), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
    return mask * np.float32(1 / 255)


def clouds(rng: Generator, width: int, height: int, cells: int) -> MatLike:
    """Smooth noise of about unit size, with this many bumps across."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def between(rng: Generator, low: float, high: float) -> float:
    """A random size, as likely to double as to halve."""
    return float(low * (high / low) ** rng.random())


def tint(rng: Generator, strength: float) -> Floats:
    return np.asarray(np.exp(strength * rng.standard_normal(3, np.float32)))
