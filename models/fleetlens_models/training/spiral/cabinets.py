"""Painted lessons for the locator: whole trays, and patches cut from them at every size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending import camera
from fleetlens_models.painters.vending.cabinet import Slot, draw_cabinet, random_machine
from fleetlens_models.painters.vending.canvas import Canvas, between
from fleetlens_models.painters.vending.lookalikes import draw_lookalike
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.pictures import Picture
from fleetlens_models.progress import with_progress
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.training.spiral.scenes import paint_something_else

PATCH = 112

_WIDTH, _HEIGHT, _RADIUS = 352, 256, 32


@dataclass(frozen=True)
class Cabinet:
    picture: Picture
    coils: Floats  # a row of x, y and radius for each


def paint_cabinets(seeds: range, stock: Stock) -> list[Cabinet]:
    return [_paint(np.random.default_rng(seed), stock) for seed in with_progress(seeds, "Painting trays")]


def _paint(rng: Generator, stock: Stock) -> Cabinet:
    canvas, trays = Canvas(_WIDTH, _HEIGHT), []
    if rng.random() < 0.25:
        paint_something_else(canvas, rng, stock)
        for _ in range(rng.integers(12)):
            circle = Circle(rng.uniform(0, _WIDTH), rng.uniform(0, _HEIGHT), between(rng, 20, 45))
            draw_lookalike(canvas, rng, stock, circle)
    else:
        machine = random_machine(rng, Circle(_WIDTH / 2, _HEIGHT / 2, _RADIUS))
        machine = replace(machine, distance=machine.distance + 5)  # far enough back to see several
        across, down = machine.spacing * _RADIUS, rng.uniform(3.4, 6) * _RADIUS
        for y in np.arange(rng.uniform(0.9, 3.5) * _RADIUS, _HEIGHT, down):
            places = np.arange(rng.uniform(0, across), _WIDTH, across)[rng.integers(2) :]
            circles = [Circle(float(x), float(y + rng.normal(0, 1)), _RADIUS) for x in places]
            trays.append([Slot(at, rng.uniform(0, 360) if rng.random() < 0.88 else None) for at in circles])
        draw_cabinet(canvas, rng, stock, machine, trays)
    camera.light_unevenly(canvas, rng, stock)
    coils = [slot.circle for tray in trays for slot in tray if slot.tip_degrees is not None]
    return Cabinet(camera.photograph(canvas, rng, softest=1), np.array(coils, np.float32).reshape(-1, 3))


def cut_patch(rng: Generator, cabinet: Cabinet) -> Cabinet:
    """A part, tilted and scaled. One in six shows coils that are too small or too large for one level."""
    radius = between(rng, *((12, 32), (7, 12), (32, 64))[rng.choice(3, p=[0.84, 0.05, 0.11])])
    zoom, size = radius / _RADIUS, np.array([_WIDTH, _HEIGHT])
    slack = np.maximum(size - 0.8 * PATCH / zoom, 0)
    centre = size / 2 + rng.uniform(-0.5, 0.5, 2) * slack
    tilt = rng.normal(0, 0.08) if rng.random() < 0.9 else rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    linear = zoom * turn * np.exp(rng.normal(0, 0.05) * np.array([1, -1])) * (rng.choice([-1, 1]), 1)
    view = np.column_stack([linear, (PATCH - 1) / 2 - linear @ centre])
    # Drawn at twice the size and then halved, so that thin wire does not break up.
    doubled = 2 * view + [0, 0, 0.5]
    large = cv2.warpAffine(cabinet.picture, doubled, (2 * PATCH,) * 2, borderValue=[rng.uniform(0, 110)] * 3)
    patch = cv2.resize(large, (PATCH, PATCH))
    centres = cabinet.coils[:, :2] @ linear.T + view[:, 2]
    return Cabinet(patch, np.column_stack([centres, cabinet.coils[:, 2] * zoom]).astype(np.float32))
