"""Painted lessons for the classifier: coils of every sort, and pictures that it should decline."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fleetlens_models.painters.vending import camera
from fleetlens_models.painters.vending.cabinet import Slot, draw_cabinet, random_machine
from fleetlens_models.painters.vending.canvas import Canvas, between, clouds, stencil
from fleetlens_models.painters.vending.lookalikes import draw_lookalike
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.progress import with_progress
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.strip import VERDICTS

SIDE = 152
MIDDLE = Circle((SIDE - 1) / 2, (SIDE - 1) / 2, 54)

_SHARES = (0.83, 0.125, 0.02, 0.013, 0.012)  # of each verdict


@dataclass(frozen=True)
class Scenes:
    """Pictures with a coil at MIDDLE. The fourth channel marks the front turn of the wire."""

    pictures: NDArray[np.uint8]
    tips: Floats  # degrees
    verdicts: NDArray[np.int64]


def paint_scenes(seeds: range, stock: Stock) -> Scenes:
    count = len(seeds)
    scenes = Scenes(np.empty((count, SIDE, SIDE, 4), np.uint8), np.empty(count, "f"), np.empty(count, "q"))
    for index, seed in enumerate(with_progress(seeds, "Painting coils")):
        rng = np.random.default_rng(seed)
        # Low tips lie among the packet's folds and are the hardest. Lessons turn every scene at random,
        # so painting more of them favours no answer.
        tip = rng.uniform(0, 360) if rng.random() < 0.7 else rng.uniform(105, 255)
        verdict = int(rng.choice(len(VERDICTS), p=_SHARES))
        canvas = _paint(rng, stock, tip, VERDICTS[verdict])
        scenes.pictures[index, ..., :3] = camera.photograph(canvas, rng, softest=1.5)
        scenes.pictures[index, ..., 3] = canvas.front_turn * 255
        scenes.tips[index], scenes.verdicts[index] = tip, verdict
    return scenes


def _paint(rng: Generator, stock: Stock, tip: float, verdict: str) -> Canvas:
    canvas = Canvas(SIDE, SIDE)
    if verdict == "No coil" and rng.random() < 0.6:
        paint_something_else(canvas, rng, stock)
    else:
        _paint_slot(canvas, rng, stock, None if verdict == "No coil" else tip)
    x, y, radius = MIDDLE
    if verdict == "No coil" and rng.random() < 0.65:
        draw_lookalike(canvas, rng, stock, Circle(x, y, radius * rng.uniform(0.85, 1.1)))
    at_tip = (x + radius * np.sin(np.radians(tip)), y - radius * np.cos(np.radians(tip)))
    if verdict == "Hand":
        camera.reach_in(canvas, rng, at_tip, radius)
    camera.light_unevenly(canvas, rng, stock)
    if verdict == "Glare":
        size = between(rng, 0.4, 1.3) * radius
        inward = rng.uniform(0, 0.6) * size / radius
        camera.dazzle(
            canvas, rng, (at_tip[0] + (x - at_tip[0]) * inward, at_tip[1] + (y - at_tip[1]) * inward), size
        )
    elif verdict == "Blurred":
        camera.smear(canvas, rng, radius)
    elif rng.random() < 0.05:  # a small reflection that leaves the tip in view
        away = np.array([x, y]) + (np.array([x, y]) - at_tip) * 0.6 + rng.normal(0, 0.35 * radius, 2)
        camera.dazzle(canvas, rng, (away[0], away[1]), between(rng, 0.05, 0.2) * radius)
    return canvas


def _paint_slot(canvas: Canvas, rng: Generator, stock: Stock, tip: float | None) -> None:
    machine = random_machine(rng, MIDDLE)
    x, y, radius = MIDDLE
    tray = [Slot(MIDDLE, tip)]
    for side in [rng.choice([-1, 1])] if machine.twins else (-1, 1):
        if machine.twins or machine.spacing < 2.4:
            circle = Circle(x + side * machine.spacing * radius, y + rng.normal(0, 0.03) * radius, radius)
            tray.insert(0 if side < 0 else 2, Slot(circle, rng.uniform(0, 360)))
    draw_cabinet(canvas, rng, stock, machine, [tray])
    if tip is None:
        canvas.front_turn[:] = 0


def paint_something_else(canvas: Canvas, rng: Generator, stock: Stock) -> None:
    """A print, a blank or noise, often under something round that is no coil."""
    width, height, kind = canvas.width, canvas.height, rng.random()
    if kind < 0.55:
        canvas.colour[:] = cv2.resize(stock.print(rng), (width, height)) / 255
    elif kind < 0.87:
        paper = rng.uniform(0.05, 1) * rng.uniform(0.8, 1, 3)
        canvas.colour[:] = paper * (1 + rng.uniform(0, 0.1) * clouds(rng, width, height, 5))[..., None]
    else:
        cells = int(between(rng, 12, 2 * width))
        canvas.colour[:] = 0.5 + 0.3 * np.dstack([clouds(rng, width, height, cells) for _ in range(3)])
    if rng.random() < 0.5:
        axes = np.array([width, height]) * between(rng, 0.22, 0.45) * rng.uniform(0.75, 1.15, 2)
        centre = np.array([width, height]) * rng.normal(0.5, 0.04, 2)
        angles = np.linspace(0, 2 * np.pi, 60)
        cover = stencil((height, width), centre + axes * np.column_stack([np.cos(angles), np.sin(angles)]))
        shadow = np.roll(cv2.blur(cover, (9, 9)), rng.integers(-7, 8, 2), (0, 1))
        canvas.colour *= (1 - rng.uniform(0, 0.7) * shadow)[..., None]
        shade = cv2.blur(cover, (25, 25)) ** rng.uniform(0, 1.5) * (1 + 0.1 * clouds(rng, width, height, 8))
        skin = cv2.resize(stock.print(rng), (width, height)) / 255 if rng.random() < 0.3 else rng.random(3)
        canvas.blend(shade[..., None] * skin, cover)
