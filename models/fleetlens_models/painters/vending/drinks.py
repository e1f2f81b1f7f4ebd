"""Cans and bottles, whose rims and glints look much like wire."""

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import Canvas, between, clouds, stencil, tint
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import Circle

_WIDTH, _HEIGHT = 64, 200  # of a drink before it is placed
_ACROSS = np.linspace(-1, 1, _WIDTH, dtype=np.float32)
_BULGE = np.sqrt(1 - _ACROSS**2)


def draw_drink(canvas: Canvas, rng: Generator, stock: Stock, foot: Circle, depth: float) -> None:
    """A can or a bottle that stands on the middle of `foot`, and is as wide."""
    colour, cover = _can(rng, stock) if rng.random() < 0.5 else _bottle(rng, stock)
    colour *= ((0.25 + 0.75 * _BULGE ** rng.uniform(0.3, 2)) * between(rng, 0.3, 1.2))[:, None]
    for _ in range(rng.integers(4)):
        streak = np.exp(-(((_ACROSS - rng.uniform(-0.9, 0.9)) / between(rng, 0.03, 0.14)) ** 2))
        broken = np.clip(clouds(rng, _WIDTH, _HEIGHT, 7) + rng.uniform(-0.6, 0.8), 0, 1)
        colour += (streak * broken * between(rng, 0.15, 1))[..., None]
    leaning = cv2.getRotationMatrix2D((_WIDTH / 2, _HEIGHT), rng.normal(0, 7), 2 * foot.radius / _WIDTH)
    place = np.add(leaning, [[0, 0, foot.x - _WIDTH / 2], [0, 0, foot.y - _HEIGHT]])
    size = (canvas.width, canvas.height)
    placed = cv2.warpAffine(cover, place, size)
    canvas.blend(cv2.warpAffine(colour, place, size, borderMode=cv2.BORDER_REPLICATE), placed)
    canvas.depth[placed > 0.5] = depth


def _label(rng: Generator, stock: Stock) -> Floats:
    return np.asarray(cv2.resize(stock.print(rng), (2 * _WIDTH, _HEIGHT))[:, :_WIDTH] / np.float32(255))


def _oval(middle: float, half_width: float, half_height: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 32)
    return np.column_stack([_WIDTH / 2 + half_width * np.cos(angles), middle + half_height * np.sin(angles)])


def _can(rng: Generator, stock: Stock) -> tuple[Floats, Floats]:
    """It leans back in its coil, and shows its bright base."""
    colour, tilt = _label(rng, stock), rng.uniform(0.12, 0.75) * _WIDTH / 2
    middle, shape = _HEIGHT - 2 - tilt, (_HEIGHT, _WIDTH)
    cover = stencil(shape, _oval(middle, _WIDTH / 2 - 1, tilt))
    cover[int(rng.integers(70)) : int(middle)] = 1
    metal = np.exp(0.5 * clouds(rng, _WIDTH, _HEIGHT, 9))[..., None] * tint(rng, 0.04)
    for shrink, shade in ((1, 0.55), (0.85, 0.25), (0.76, 0.9), (0.66, 0.25)):
        ring = stencil(shape, _oval(middle + 4 * (1 - shrink), shrink * _WIDTH / 2, shrink * tilt))
        colour += (metal * shade * between(rng, 0.6, 1.5) - colour) * ring[..., None]
    return colour, cover


def _bottle(rng: Generator, stock: Stock) -> tuple[Floats, Floats]:
    colour, rows = _label(rng, stock), np.arange(_HEIGHT, dtype=np.float32)[:, None]
    liquid = rng.random(3, np.float32) * between(rng, 0.03, 1)
    bowed = rows - rng.uniform(-10, 10) * _BULGE
    low = rng.uniform(120, 180)
    colour[(bowed > low) | (bowed < low - rng.uniform(40, 80))] = liquid
    colour[:12] = rng.random(3)
    colour *= np.exp(0.2 * clouds(rng, _WIDTH, _HEIGHT, 8))[..., None]
    outline = np.interp(rows, [0, 20, 60, _HEIGHT - 28, _HEIGHT - 10, _HEIGHT], [0.4, 0.4, 1, 1, 0.85, 0.5])
    feet = _HEIGHT - 1 - rng.uniform(0, 9) * np.abs(np.sin(_ACROSS * 4.5 + rng.uniform(0, 3)))
    cover = np.clip((outline - np.abs(_ACROSS)) * _WIDTH / 2, 0, 1) * np.clip(feet - rows, 0, 1)
    return colour, cover.astype(np.float32)
