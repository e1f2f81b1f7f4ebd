"""Clear, well-lit pictures of coils with known tips, for the demo and for tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fleetlens_models.painters.vending.cabinet import Machine, Slot, draw_cabinet
from fleetlens_models.painters.vending.camera import develop
from fleetlens_models.painters.vending.canvas import Canvas
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.painters.vending.wire import random_finish
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.geometry import REACH, Circle

_SPACING = 2.7  # in radii, as is the next
_TRAY_HEIGHT = 4.0
_STOCK = Stock(variety=120)


def paint_coil(seed: int, tip_degrees: float, size: int = 224) -> Picture:
    """The crop around one coil."""
    circle = Circle((size - 1) / 2, (size - 1) / 2, size / 2 / REACH)
    return _paint(seed, [[Slot(circle, tip_degrees)]], (size, size), 7)


def paint_tray(
    seed: int, tips: Sequence[Sequence[float]], size: tuple[int, int] = (1280, 720)
) -> tuple[Picture, list[Circle]]:
    """Trays with these rows of tips, and their coils in reading order. One seed gives one scene."""
    width, height = size
    radius = min(width / (_SPACING * max(map(len, tips)) + 0.6), height / (_TRAY_HEIGHT * len(tips) + 0.2))
    trays = []
    for row, row_tips in enumerate(tips):
        y = height / 2 + ((row - (len(tips) - 1) / 2) * _TRAY_HEIGHT + 0.3) * radius
        left = width / 2 - (len(row_tips) - 1) / 2 * _SPACING * radius
        circles = (Circle(left + column * _SPACING * radius, y, radius) for column in range(len(row_tips)))
        trays.append([Slot(circle, tip) for circle, tip in zip(circles, row_tips, strict=True)])
    picture = _paint(seed, trays, size, 2.5 * max(size) / radius)
    return picture, [slot.circle for tray in trays for slot in tray]


def _paint(seed: int, trays: Sequence[Sequence[Slot]], size: tuple[int, int], distance: float) -> Picture:
    rng = np.random.default_rng(seed)
    finish = random_finish(rng, "steel")
    bright = finish.ball * np.float32(0.62 / finish.ball.mean())
    machine = Machine(
        finish=replace(finish, ball=bright, mirror=0, patchiness=0.05, dimming=0.9, top_light=0),
        gauge=0.045,
        pitch=0.7,
        distance=distance,
        vanishing=(size[0] / 2, size[1] * 0.4),
        spacing=_SPACING,
        kinds=("bar",),
        wall=0.11,
        tidy=True,
    )
    canvas = Canvas(*size)
    draw_cabinet(canvas, rng, _STOCK, machine, trays)
    return develop(canvas)
