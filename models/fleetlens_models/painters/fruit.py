"""Painted mangoes of a known grade, for the demo, for tests and for training."""

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import APPEARANCES, GRADES, MATURITIES, Appearance, Maturity, grade_of
from fleetlens_models.mango.views import Oval
from fleetlens_models.painters import skin
from fleetlens_models.painters.layers import (
    ACROSS,
    DOWN,
    OUTWARD,
    REACH,
    Cutout,
    as_bytes,
    as_layer,
    blend,
    clouds,
    posed,
    shadow_of,
)
from fleetlens_models.pictures import Picture

_BEARING = np.arctan2(DOWN, ACROSS)


def paint_mango(seed: int, grade: str, size: int = 224) -> Picture:
    """A photo of one fruit of this grade (A-E) on a pale table."""
    rng = np.random.default_rng(seed)
    fruit = paint_fruit(rng, grade)
    table = rng.uniform(190, 225) + rng.uniform(-6, 6, 3) + 4 * clouds(rng, 3, size)[..., None]
    along = size * rng.uniform(0.36, 0.41)
    oval = Oval(size / 2, size / 2, along, along / fruit.aspect, rng.uniform(0, 2 * np.pi))
    layer = posed(fruit.layer, oval, (size, size))
    return blend(blend(as_bytes(table), shadow_of(layer, (size / 40, size / 25), 0.45)), layer)


def paint_fruit(rng: Generator, grade: str) -> Cutout:
    """A finished cut-out of this grade."""
    if grade not in GRADES:
        raise FleetlensError(f"{grade!r} is not a grade; use one of {', '.join(GRADES)}")
    fitting = [
        (ripe, looks) for ripe in MATURITIES for looks in APPEARANCES if grade_of(ripe, looks) == grade
    ]
    maturity, appearance = fitting[rng.integers(len(fitting))]
    return Cutout(_finish(rng, paint_body(rng, maturity), appearance), rng.uniform(1.2, 1.55))


def paint_body(rng: Generator, maturity: Maturity) -> Picture:
    """The layer of a flawless, matt fruit."""
    beak = np.exp(-(((_BEARING - rng.uniform(2.3, 2.8)) / 0.3) ** 2))
    rim = (
        1 + rng.uniform(0, 0.07) * beak - rng.uniform(0.01, 0.05) * np.cos(3 * _BEARING + rng.normal(0, 0.7))
    )
    outward = OUTWARD / rim
    height = np.sqrt(np.maximum(1 - outward**2, 0))
    light = (
        rng.normal(0, 0.13) * ACROSS + rng.normal(0, 0.13) * DOWN + 1 - rng.uniform(0.25, 0.55) * (1 - height)
    )
    texture = rng.uniform(0.005, 0.025) * (clouds(rng, 6) + 0.6 * clouds(rng, 24) + clouds(rng, 110))
    sunned = rng.random() < 0.22
    colour = skin.skin_colour(rng, maturity) * (light + texture)[..., None]
    body = as_layer(colour, (1 - outward) * REACH / 1.5 + 0.5)
    if sunned:
        body = skin.blushed(rng, body, skin.blush(rng, rng.uniform(0.7, 1.3)))
    body = blend(body, skin.pores(rng))
    return skin.with_stalk(rng, body) if rng.random() < 0.8 else body


def _finish(rng: Generator, body: Picture, appearance: Appearance) -> Picture:
    gloss = cv2.transform(skin.gloss(rng), np.diag([1, 1, 1, 1 / 3]))
    return blend(blend(body, skin.blemishes(rng, appearance)), gloss)
