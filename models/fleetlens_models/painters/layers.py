"""Fruit as cut-outs: BGRA squares in which every fruit is a circle, so that any layer fits any fruit."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from fleetlens_models.mango.views import Oval, shrunk, view_of
from fleetlens_models.painters.vending import canvas
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats

SIZE = 200
REACH = 78  # the fruit's radius; the rest is room for a beak or a stalk
DOWN, ACROSS = (np.mgrid[:SIZE, :SIZE].astype(np.float32) - (SIZE - 1) / 2) / REACH
OUTWARD: Floats = np.hypot(ACROSS, DOWN)


class Cutout(NamedTuple):
    layer: Picture
    aspect: float  # length over width


def clouds(rng: Generator, cells: int, size: int = SIZE) -> Floats:
    """Smooth noise of about unit spread, with `cells` bumps across."""
    return np.asarray(canvas.clouds(rng, size, size, cells))


def as_bytes(values: ArrayLike) -> Picture:
    return np.asarray(np.clip(np.asarray(values), 0, 255), np.uint8)


def as_layer(colour: Floats, cover: Floats) -> Picture:
    return cv2.merge([as_bytes(np.broadcast_to(colour, (SIZE, SIZE, 3))), as_bytes(255 * cover)])


def blend(base: Picture, layer: Picture) -> Picture:
    """A BGRA layer over a picture. A base with transparency of its own keeps it."""
    cover = cv2.extractChannel(layer, 3)
    if base.shape[2] == 4:
        weight = cv2.merge([cover, cover, cover, np.zeros_like(cover)])
    else:
        weight, layer = cv2.cvtColor(cover, cv2.COLOR_GRAY2BGR), cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR)
    return cv2.add(
        cv2.multiply(base, cv2.bitwise_not(weight), scale=1 / 255), cv2.multiply(layer, weight, scale=1 / 255)
    )


def posed(layer: Picture, oval: Oval, size: tuple[int, int]) -> Picture:
    """A cut-out's layer as it lies on `oval` in a picture of this width and height."""
    return cv2.warpAffine(layer, oval.matrix(SIZE, REACH), size)


def shadow_of(layer: Picture, drift: tuple[float, float], depth: float) -> Picture:
    """The soft shadow that a posed layer casts, `drift` pixels away."""
    height, width = layer.shape[:2]
    shift = np.array([[1 / 8, 0, drift[0] / 8], [0, 1 / 8, drift[1] / 8]])
    small = cv2.warpAffine(cv2.extractChannel(layer, 3), shift, (width // 8 + 1, height // 8 + 1))
    cover = cv2.resize(cv2.convertScaleAbs(cv2.blur(small, (3, 3)), alpha=depth), (width, height))
    black = np.zeros_like(cover)
    return cv2.merge([black, black, black, cover])


def cut_out(photo: Picture) -> Cutout | None:
    """The fruit in a photo with a plain background, or None if none stands out."""
    photo = shrunk(photo, 1000)
    small = cv2.GaussianBlur(shrunk(photo, 300), (3, 3), 0).astype(np.float32) + 12
    # Shares of blue, green and red, which a shadow leaves nearly as they are.
    tint = small / small.sum(2, keepdims=True)
    border = np.median(np.concatenate([tint[0], tint[-1], tint[:, 0], tint[:, -1]]), axis=0)
    apart = as_bytes(np.abs(tint - border).sum(2) * 400)
    level = min(max(cv2.threshold(apart, 0, 1, cv2.THRESH_OTSU)[0], 30), 62)
    patches, _ = cv2.findContours((apart > level).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = max(patches, key=cv2.contourArea, default=None)
    if largest is None or not 0.04 < cv2.contourArea(largest) / apart.size < 0.9:
        return None
    return _cut_along(photo, cv2.fillPoly(np.zeros_like(apart), [largest], [255]))


def cut_out_of_box(photo: Picture, box: tuple[int, ...]) -> Cutout | None:
    """The fruit within a left, top, width and height, for one too like its background for `cut_out`."""
    small = shrunk(photo, 320)
    left, top, width, height = (side * small.shape[1] / photo.shape[1] for side in box)
    guess = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    for size, belief in ((1.1, cv2.GC_PR_BGD), (0.92, cv2.GC_PR_FGD), (0.7, cv2.GC_FGD)):
        oval = (left + width / 2, top + height / 2), (size * width, size * height), 0
        cv2.ellipse(guess, oval, [belief], -1)
    cv2.grabCut(small, guess, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    return _cut_along(photo, 255 * np.isin(guess, (cv2.GC_FGD, cv2.GC_PR_FGD)).view(np.uint8))


def _cut_along(photo: Picture, body: Picture) -> Cutout | None:
    """`body` is a mask of the fruit, at any scale."""
    stalk = int(Oval.of(body).across / 3) | 1
    body = cv2.morphologyEx(
        body, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (stalk, stalk))
    )
    if not body.any():
        return None
    # The hull wins back grey scars on the rim, which have the background's tint.
    cv2.fillConvexPoly(body, cv2.convexHull(cv2.findNonZero(body)), [255])
    oval = Oval.of(body)
    cover = cv2.GaussianBlur(view_of(cv2.merge([body] * 4), oval, SIZE, REACH)[..., 3], (0, 0), 2)
    colour = view_of(photo, oval.scaled(photo.shape[1] / body.shape[1]), SIZE, REACH)
    return Cutout(cv2.merge([colour, as_bytes((cover - 160.0) * 4)]), oval.along / oval.across)
