"""What on a tray hides the wire or passes for its end: dividers, rails, rods, price tags and kickers."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import Canvas, between, stencil, tint
from fleetlens_models.painters.vending.wire import Helix
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import Circle


@dataclass(frozen=True)
class Kicker:
    """A plastic fin clipped to the front turn, to push packets off. Places are in turns from the tip."""

    start: float
    length: float
    width: float  # in radii; a fin of none is a sleeve
    colour: Floats


def random_kicker(rng: Generator) -> Kicker:
    pale = rng.uniform(0.45, 1) * tint(rng, 0.08)
    colours = (pale, pale * np.float32(0.12), rng.random(3, np.float32))
    return Kicker(
        start=rng.uniform(0.22, 0.58) if rng.random() < 0.82 else rng.uniform(0, 0.2),
        length=rng.uniform(0.12, 0.3),
        width=rng.uniform(0.12, 0.42) * (rng.random() < 0.75),
        colour=colours[rng.choice(3, p=[0.75, 0.13, 0.12])],
    )


def draw_kicker(canvas: Canvas, rng: Generator, helix: Helix, kicker: Kicker) -> None:
    steps = np.linspace(0, 1, 16, dtype=np.float32)
    start = max(kicker.start + rng.normal(0, 0.03), 0)
    wire = np.column_stack(helix.points(start + kicker.length * steps))
    inward = helix.circle[:2] - wire
    taper = np.minimum((1 - steps) ** rng.uniform(0.5, 1.2), 0.4 + steps * rng.uniform(3, 20))
    taper = taper if rng.random() < 0.7 else taper[::-1]
    outer = wire - inward * helix.gauge * rng.uniform(-0.8, 1.4)
    inner = wire + inward * (1.3 * helix.gauge + kicker.width * taper)[:, None]
    cover = stencil(canvas.depth.shape, [*outer, *inner[::-1]]) * (canvas.depth > 0.7 * start * helix.pitch)
    lit = 1 - rng.uniform(0, 0.5) * (1 - cv2.blur(np.roll(cover, -2, 0), (5, 5)))
    canvas.blend(lit[..., None] * kicker.colour, cover * rng.uniform(0.8, 1))


def draw_dividers(canvas: Canvas, rng: Generator, helix: Helix, sides: Sequence[float], wall: float) -> None:
    """The front edges of the walls beside a coil, `sides` radii from it. Later turns pass behind them."""
    x, y, radius = helix.circle
    for side in sides:
        half, lean = between(rng, 0.015, 0.11), rng.normal(0, 0.06)
        top = rng.uniform(-1.8, 0.3)
        corners = np.array([(-half + lean, top), (half + lean, top), (half, 1.15), (-half, 1.15)])
        corners = np.add(corners, (side, 0)) * radius + (x, y)
        cover = stencil(canvas.depth.shape, corners)
        shade = wall * between(rng, 0.4, 3) if rng.random() < 0.75 else between(rng, 0.2, 0.9)
        canvas.blend(shade * tint(rng, 0.05), cover)
        if rng.random() < 0.6:
            edge = stencil(cover.shape, corners[1:3], between(rng, 0.015, 0.04) * radius)
            canvas.blend(between(rng, 0.1, 0.8) * tint(rng, 0.05), edge)
        canvas.depth[cover > 0.5] = rng.uniform(0.12, 0.5) * helix.pitch


def draw_rod(canvas: Canvas, rng: Generator, circle: Circle) -> None:
    """A retaining rod, or a door frame's reflection, across the front of a tray."""
    heading = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.08)
    through = circle[:2] + rng.uniform(-1.1, 1.1, 2) * circle.radius
    ends = through + np.outer([-1, 1], [np.cos(heading), np.sin(heading)]) * (canvas.width + canvas.height)
    cover = stencil(canvas.depth.shape, ends, between(rng, 0.03, 0.16) * circle.radius) * rng.uniform(0.5, 1)
    canvas.blend(between(rng, 0.05, 0.9) * tint(rng, 0.1), cover)
    canvas.front_turn *= 1 - cover


def draw_rail(
    canvas: Canvas, rng: Generator, circles: Sequence[Circle], spacing: float, wall: float, lip: float
) -> None:
    """The tray's front, with its price tags. Raised by `lip` radii, it hides the foot of the coils."""
    radius = circles[0].radius
    top = max(circle.y for circle in circles) + (rng.uniform(1.07, 1.3) - lip) * radius
    left, right = circles[0].x - spacing * radius / 2, circles[-1].x + spacing * radius / 2
    if lip:
        left, right = left - radius, right + radius
    shade = wall * between(rng, 0.5, 2.2)
    canvas.box(left, top, right, top + (0.5 + lip) * radius, shade)
    canvas.box(left, top, right, top + 0.02 * radius, shade + between(rng, 0.01, 0.4))
    canvas.front_turn[max(round(top), 0) : max(round(top + (0.5 + lip) * radius), 0)] = 0
    if rng.random() < 0.35:
        return
    aside, paper = rng.uniform(-1.4, 0.7), between(rng, 0.35, 1)
    top += (rng.uniform(-0.35, 0.1) if aside < -1.2 else 0.06) * radius
    for circle in circles:
        x, height = circle.x + aside * radius, max(int(0.32 * radius), 4)
        tag = np.full((height, int(height * 1.9)), 255, np.uint8)
        price = f"{rng.integers(1, 4)}.{rng.integers(20) * 5:02}"
        cv2.putText(tag, price, (1, int(height * 0.8)), (20,), cv2.FontFace("sans"), int(height * 0.8), 600)
        place = np.array([[1, 0, x], [0, 1, top]], np.float32)
        card = cv2.merge([tag * np.float32(paper / 255)] * 3)
        size = (canvas.width, canvas.height)
        cv2.warpAffine(card, place, size, canvas.colour, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
