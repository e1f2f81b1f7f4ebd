"""Painting mango skin: its colour, the blemishes that count, and the gloss and pores that do not."""

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_core.vocabulary import Appearance, Maturity
from fleetlens_models.painters.layers import (
    ACROSS,
    DOWN,
    OUTWARD,
    REACH,
    SIZE,
    as_bytes,
    as_layer,
    blend,
    clouds,
)
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats

# Skin from unripe (0) to ripe (1), as BGR. Green cultivars differ, so the unripe end is drawn afresh.
_RIPENESS = (0.0, 0.25, 0.5, 0.75, 1.0)
_SKINS = ((32, 125, 98), (28, 158, 155), (22, 175, 205), (20, 155, 228))
_RANGES = {"immature": (0.0, 0.31, 0.045), "partial": (0.48, 0.71, 0.13), "mature": (0.87, 1.05, 0.035)}
# The share of the skin that is blemished.
_SHARES = {"first": (0.0002, 0.002), "second": (0.006, 0.014), "third": (0.03, 0.4)}
_STAINS = ((22, 24, 28), (28, 36, 52), (24, 48, 84), (40, 44, 48), (62, 78, 100), (30, 62, 112))


def skin_colour(rng: Generator, maturity: Maturity) -> Floats:
    """Unshaded skin, under any blush."""
    side = SIZE // 4
    low, high, variety = _RANGES[maturity]
    across, down = ACROSS[2::4, 2::4], DOWN[2::4, 2::4]
    slope = rng.choice([-1.0, 1.0]) * rng.uniform(0.4, 1.5) * across + rng.normal(0, 0.5) * down
    ripeness = rng.uniform(low, high) + variety * (
        slope + 0.5 * clouds(rng, 5, side) + 0.2 * clouds(rng, 14, side)
    )
    if maturity == "mature" and rng.random() < 0.3:  # a bruise or a sap burn stays green
        ripeness = np.maximum(ripeness, 1) - np.clip(clouds(rng, 6, side) - 0.9, 0, 0.6)
    stops = np.array([(rng.uniform(25, 65), rng.uniform(100, 135), rng.uniform(55, 80)), *_SKINS])
    colour = np.dstack([np.interp(ripeness, _RIPENESS, channel) for channel in stops.T])
    colour += rng.uniform(0, 0.55) ** 2 * (colour.max(2, keepdims=True) - colour)  # waxy bloom
    return np.asarray(cv2.resize(colour.astype(np.float32), (SIZE, SIZE)))


def blush(rng: Generator, reach: float) -> Picture:
    """How red each pixel is. A `reach` of 1 covers one cheek, and 3 the whole fruit."""
    cheek = np.hypot(ACROSS - rng.uniform(0.3, 1), DOWN - rng.uniform(-0.7, 0.7))
    freckles = rng.uniform(0, 0.4) ** 2 * (clouds(rng, 70) + clouds(rng, 30))
    red = (reach - cheek) * rng.uniform(0.7, 2.2) + rng.uniform(0.02, 0.16) * clouds(rng, 9)
    return as_bytes(255 * (np.clip(red, 0, rng.uniform(0.7, 1)) + freckles * np.clip(red + 0.3, 0, 1)))


def blushed(rng: Generator, layer: Picture, red: Picture) -> Picture:
    """A fruit's layer under a blush, which comes from the sun and says nothing of its grade.

    The pigment takes out green light, so green skin turns purple, yellow skin scarlet, and scars stay dark.
    """
    green, blue = rng.uniform(0.24, 0.55), rng.uniform(0.02, 0.22)
    pigment = np.array([[0.55, blue, 0.03, 0], [0.3, green - 0.06, 0, 0], [0, 0.14, rng.uniform(0.75, 1), 0]])
    cover = cv2.multiply(red, cv2.extractChannel(layer, 3), scale=1 / 255)
    return blend(layer, cv2.merge([cv2.transform(layer, pigment), cover]))


def blemishes(rng: Generator, appearance: Appearance) -> Picture:
    """A layer of spots, rot, scabs or scratches, as much as this class allows."""
    low, high = _SHARES[appearance]
    share = low * (high / low) ** rng.random() ** 1.5
    faint = appearance == "second" and rng.random() < 0.4
    share *= 3 if faint else 1
    kinds = rng.choice(4, rng.integers(1, 3), p=(0.3, 0.3, 0.25, 0.15))
    depth = np.max([(_spots, _rot, _scab, _scratches)[kind](rng) for kind in kinds], axis=0)
    depth += 0.04 * clouds(rng, 60)
    inside = depth[::2, ::2][OUTWARD[::2, ::2] < 0.97]
    edge, core = np.quantile(inside, [1 - share, 1 - share / 3])
    cover = np.clip(0.6 + (depth - edge) / (core - edge + 1e-3) * rng.uniform(0.6, 3), 0, 1) ** 2
    inner, outer = (np.array(_STAINS[index], np.float32) for index in rng.integers(len(_STAINS), size=2))
    colour = (outer + (inner - outer) * cover[..., None]) * (1 + 0.15 * clouds(rng, 50))[..., None]
    strength = rng.uniform(0.22, 0.42) * (1 + 0.4 * clouds(rng, 70)) if faint else rng.uniform(0.75, 1)
    return as_layer(colour, cv2.GaussianBlur(cover, (3, 3), 0.6) * strength)


def _from_point(rng: Generator, furthest: float = 1) -> Floats:
    turn, far = rng.uniform(0, 2 * np.pi), furthest * rng.random() ** 0.5
    x, y, stretch = float(far * np.cos(turn)), float(far * np.sin(turn)), rng.uniform(0.7, 1.4)
    return np.asarray(cv2.magnitude((ACROSS - x) * stretch, (DOWN - y) / stretch))


def _spots(rng: Generator) -> Floats:
    return np.asarray(
        0.25 * clouds(rng, int(rng.integers(14, 40))) - rng.uniform(0.1, 0.8) * _from_point(rng)
    )


def _rot(rng: Generator) -> Floats:
    centres = [_from_point(rng) + rng.uniform(0, 0.12) for _ in range(rng.integers(1, 6))]
    return np.asarray(0.6 - 2 * np.min(centres, axis=0) + rng.uniform(0.02, 0.12) * clouds(rng, 18))


def _scab(rng: Generator) -> Floats:
    return np.asarray(0.3 - _from_point(rng) + 0.12 * clouds(rng, 14) + 0.12 * clouds(rng, 70))


def _scratches(rng: Generator) -> Floats:
    heading = rng.uniform(0, np.pi)
    paper = np.full((SIZE, SIZE), 255, np.uint8)
    for _ in range(rng.integers(1, 5)):
        turns = heading + rng.normal(0, 0.25, 8).cumsum()
        path = np.stack([np.cos(turns), np.sin(turns)], 1).cumsum(0) * rng.uniform(4, 12)
        cv2.polylines(paper, [(path - path[4] + rng.uniform(55, 145, 2)).astype(np.int32)], False, [0])
    return np.asarray(0.4 - cv2.distanceTransform(paper, cv2.DIST_L2, 3) / 14 + 0.1 * clouds(rng, 25))


def pores(rng: Generator) -> Picture:
    """A layer of lenticels, pale or brown."""
    cover = np.zeros((SIZE, SIZE), np.float32)
    pale = rng.random() < 0.75
    rows, columns = rng.integers(SIZE, size=(2, rng.integers(150, 1500 if pale else 700)))
    cover[rows, columns] = rng.uniform(0.4, 2.4 if pale else 1.0, len(rows))
    colour = np.array((140, 215, 215) if pale else (30, 70, 90), np.float32)
    return as_layer(colour, np.asarray(cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.55, 0.9))))


def mottle(rng: Generator) -> Picture:
    """A layer of paler or greener skin, in streaks or patches, as many sound fruit have."""
    if rng.random() < 0.4:
        dried_sap = np.clip(2 * _scratches(rng), 0, 1) * rng.uniform(0.2, 0.5)
        return as_layer(np.array((190, 215, 210), np.float32), dried_sap)
    tone = ((90, 190, 190), (150, 175, 160), (35, 115, 70))[rng.integers(3)]
    patches = clouds(rng, int(rng.integers(8, 40))) + 0.5 * clouds(rng, 80)
    return as_layer(np.array(tone, np.float32), rng.uniform(0.05, 0.13) * np.clip(patches, 0, 2))


def bloom(rng: Generator) -> Picture:
    """A layer of the grey wax that many red cultivars wear, partly rubbed off."""
    rubbed = clouds(rng, int(rng.integers(3, 9))) + 0.4 * clouds(rng, 20) + 0.2 * clouds(rng, 60)
    wax = np.array((175, 170, 172), np.float32) * rng.uniform(0.7, 1.1)
    return as_layer(wax, rng.uniform(0.15, 0.5) * np.clip(0.65 + rng.uniform(0.1, 0.4) * rubbed, 0, 1))


def gloss(rng: Generator) -> Picture:
    """A layer of reflected lamps and dusty bloom."""
    cover = np.clip(
        rng.uniform(0, 0.3) ** 2 * (clouds(rng, 7) + 0.5 * clouds(rng, 25) + 3 * OUTWARD**4), 0, 1
    )
    grain = 1 + rng.uniform(0, 0.3) * clouds(rng, 90)
    for _ in range(rng.integers(1, 4)):
        width = 0.05 * 9 ** rng.random()
        lamp = np.exp(-((_from_point(rng, 0.7) / width) ** 2)) * grain
        cover += lamp * rng.uniform(0.2, 1.5 - 2 * width)
    return as_layer(rng.uniform(225, 255, 3).astype(np.float32), np.minimum(cover, 0.95))


def with_stalk(rng: Generator, body: Picture) -> Picture:
    """A fruit's layer with the stem's scar and stub at its right-hand end."""
    layer = np.zeros((SIZE, SIZE, 4), np.uint8)
    colour = (np.array((32, 55, 72)) * rng.uniform(0.6, 1.6) * rng.uniform(0.9, 1.1, 3)).tolist()
    cv2.rectangle(layer, (SIZE // 2, 0), (SIZE, SIZE), (*colour, 0), -1)
    root = np.array([SIZE / 2 + REACH * rng.uniform(0.86, 1), SIZE / 2 + rng.normal(0, 8)])
    tip = root + np.array([rng.uniform(6, 22), rng.normal(0, 5)])
    start, end = root.astype(int).tolist(), tip.astype(int).tolist()
    cv2.ellipse(layer, start, (3, int(rng.integers(4, 8))), 0, 0, 360, (*colour, 230), -1)
    cv2.line(layer, start, end, (*colour, 255), int(rng.integers(3, 7)))
    stalk = cv2.GaussianBlur(layer, (3, 3), 0)
    body = blend(body, stalk)
    body[..., 3] = cv2.max(body[..., 3], stalk[..., 3])
    return body
