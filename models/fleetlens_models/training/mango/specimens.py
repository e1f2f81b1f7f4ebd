"""Fruit to learn from: photographed, recoloured or painted, each with what is known of it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_core.vocabulary import APPEARANCES, MATURITIES, Appearance, Maturity
from fleetlens_models.painters.fruit import paint_body
from fleetlens_models.painters.layers import OUTWARD, SIZE, as_bytes
from fleetlens_models.painters.skin import skin_colour
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats

# Shares of marked skin, as `find_marks` measures them, that leave little doubt of the class.
PLAINLY: dict[Appearance, tuple[float, float]] = {
    "first": (0, 0.005),
    "second": (0.009, 0.02),
    "third": (0.04, 1),
}
_BRUSH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (25, 25))


@dataclass(frozen=True)
class Specimen:
    layer: Picture  # see painters.layers
    marks: Picture  # how blemished each pixel is
    maturity: Maturity | None
    appearance: Appearance | None
    photographed: bool = True  # so the layer's clear parts still hold the real table, stalk and shadow

    @property
    def labelled(self) -> bool:
        return bool(self.maturity or self.appearance)

    @property
    def measured(self) -> Appearance | None:
        """The class that the area of its marks points to, if it plainly points to one."""
        share = self.marks.mean() / self.layer[..., 3].mean()
        return next((looks for looks, (low, high) in PLAINLY.items() if low <= share < high), None)


def photographed(layer: Picture, label: str) -> Specimen:
    """A fruit labelled with a maturity or an appearance. A missing appearance is measured."""
    maturity = next((word for word in MATURITIES if word == label), None)
    appearance = next((word for word in APPEARANCES if word == label), None)
    specimen = Specimen(layer, find_marks(layer), maturity, appearance)
    return specimen if appearance else replace(specimen, appearance=specimen.measured)


def unlabelled(layer: Picture) -> Specimen:
    """A red fruit, whose marks `find_marks` cannot tell from its blush."""
    return Specimen(layer, np.zeros((SIZE, SIZE), np.uint8), None, None)


def painted(rng: Generator) -> Specimen:
    maturity = MATURITIES[rng.integers(3)]
    return Specimen(paint_body(rng, maturity), np.zeros((SIZE, SIZE), np.uint8), maturity, "first", False)


def recoloured(rng: Generator, specimen: Specimen, like: Specimen | None = None) -> Specimen:
    """The same blemishes at another maturity, or on skin `like` another's, so that colour says nothing."""
    if like:
        maturity, new = like.maturity, _sound_skin(like)
    else:
        maturity = MATURITIES[rng.integers(3)]
        new = skin_colour(rng, maturity)
    colour = specimen.layer[..., :3].astype(np.float32)
    old = _sound_skin(specimen)
    new *= (old[..., 1:2] / old[OUTWARD < 0.7, 1].mean()) ** 0.7  # keep most of the shading
    # Scars keep most of their own colour.
    strength = np.minimum(colour[..., 1] / old[..., 1], 1) * (1 - specimen.marks / np.float32(400))
    colour += (new - old) * (strength * specimen.layer[..., 3] / 255)[..., None]
    return replace(specimen, layer=cv2.merge([as_bytes(colour), specimen.layer[..., 3]]), maturity=maturity)


def graft(specimen: Specimen) -> Picture:
    """A layer of this fruit's blemishes alone, to lay on another."""
    cover = cv2.GaussianBlur(cv2.convertScaleAbs(specimen.marks, alpha=1.6), (3, 3), 0)
    return cv2.merge([specimen.layer[..., :3], cover])


def find_marks(layer: Picture) -> Picture:
    """Where skin is darker, or darker and greyer, than the skin around it. Rough, but it needs no labels."""
    blue, green, red, cover = cv2.split(cv2.GaussianBlur(layer, (3, 3), 0))
    inside = cv2.erode(cv2.compare(cover, np.array(250.0), cv2.CMP_GT), np.ones((5, 5), np.uint8))
    darker, greyer = (
        _shortfall(cv2.min(plane, inside)) for plane in (green, cv2.subtract(cv2.max(green, red), blue))
    )
    vivid = 1 - blue / (cv2.max(green, red) + np.float32(1))
    usual = OUTWARD < 0.8
    pale = np.minimum(
        (0.66 - vivid / np.median(vivid[usual])) / 0.15, (0.96 - green / np.median(green[usual])) / 0.08
    )
    scarred = np.minimum((greyer - 0.22) / 0.2, (darker - 0.03) / 0.06)
    marks = np.max([(darker - 0.13) / 0.16, scarred, np.where(OUTWARD < 0.9, pale, 0)], axis=0)
    return cv2.min(as_bytes(255 * marks), inside)


def _shortfall(plane: Picture) -> Floats:
    around = cv2.morphologyEx(cv2.medianBlur(plane[::2, ::2], 5), cv2.MORPH_CLOSE, _BRUSH)
    return np.asarray(1 - (plane + np.float32(8)) / (cv2.resize(around, (SIZE, SIZE)) + np.float32(8)))


def _sound_skin(specimen: Specimen) -> Floats:
    weight = (specimen.layer[2::4, 2::4, 3] * (1 - specimen.marks[2::4, 2::4] / np.float32(256)) + 0.01)[
        ..., None
    ]
    colour = cv2.GaussianBlur((specimen.layer[2::4, 2::4, :3] + np.float32(1)) * weight, (0, 0), 3)
    spread = cv2.merge([cv2.GaussianBlur(weight, (0, 0), 3)] * 3)
    return np.asarray(cv2.resize(cv2.divide(colour, spread), (SIZE, SIZE)), np.float32)
