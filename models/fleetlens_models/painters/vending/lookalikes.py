"""Round things that are no coil: badges, lettering, knobs, drinks and whatever is round on a packet."""

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import Canvas, between, clouds, stencil, tint
from fleetlens_models.painters.vending.drinks import draw_drink
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.spiral.geometry import REACH, Circle


def draw_lookalike(canvas: Canvas, rng: Generator, stock: Stock, circle: Circle) -> None:
    kinds = (_badge, _lettering, _knob, _drinks, _round_print)
    kinds[rng.choice(len(kinds), p=[0.25, 0.15, 0.1, 0.15, 0.35])](canvas, rng, stock, circle)


def _ink(rng: Generator) -> np.ndarray:
    return rng.random(3) if rng.random() < 0.5 else np.full(3, rng.choice([0.08, 0.95]))


def _badge(canvas: Canvas, rng: Generator, stock: Stock, circle: Circle) -> None:
    """A biscuit, a lid, a printed seal, or a logo of words within a ring or a swoosh."""
    size, angles = (canvas.width, canvas.height), np.linspace(0, 2 * np.pi, 48)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.normal(1, 0.07, 2) * circle.radius
    if rng.random() < 0.2:
        ring *= rng.normal(1, 0.03, (len(ring), 1))
    outline, kind, ink = ring + circle[:2], rng.random(), _ink(rng)
    if kind < 0.1:
        canvas.blend(ink, stencil(canvas.depth.shape, outline, rng.uniform(0.2, 0.5) * circle.radius))
    elif kind < 0.3:  # a stroke of a brush, which unlike wire swells and thins
        arc = np.roll(ring[:-1], rng.integers(47), axis=0)[: rng.integers(18, 44)]
        swell = np.sin(np.linspace(0, np.pi, len(arc)))[:, None] * rng.uniform(0.1, 0.3)
        canvas.blend(
            ink, stencil(canvas.depth.shape, np.vstack([arc, (arc * (1 - swell))[::-1]]) + circle[:2])
        )
    else:
        face = cv2.resize(stock.print(rng), size) / np.float32(255)
        plain = rng.uniform(0.3, 1) * (kind < 0.8)
        face = face * (1 - plain) + plain * rng.random(3, np.float32)
        canvas.blend(face, stencil(canvas.depth.shape, outline))
        for shrink in (1, 0.8, 0.55)[: rng.choice([0, 1, 1, 3])]:
            thickness = rng.uniform(0.03, 0.15) * circle.radius
            canvas.blend(ink, stencil(canvas.depth.shape, ring * shrink + circle[:2], thickness))
    if rng.random() < 0.5:
        word = "".join(rng.choice(list("PESRTZDCoaeplsn"), rng.integers(4, 7)))
        _write(canvas, rng, word, circle, rng.uniform(0.55, 0.95), ink if rng.random() < 0.5 else _ink(rng))


def _lettering(canvas: Canvas, rng: Generator, _stock: Stock, circle: Circle) -> None:
    _write(canvas, rng, str(rng.choice(list("CGOQDS0689@ceoa"))), circle, rng.uniform(2.6, 3.6), _ink(rng))


def _write(canvas: Canvas, rng: Generator, word: str, circle: Circle, radii: float, ink: np.ndarray) -> None:
    face, size = cv2.FontFace("italic" if rng.random() < 0.4 else "sans"), int(radii * circle.radius)
    weight, mask = int(rng.integers(450, 900)), np.zeros(canvas.depth.shape, np.uint8)
    width = cv2.getTextSize((0, 0), word, (0, 0), face, size, weight)[2]
    cv2.putText(
        mask, word, (int(circle.x - width / 2), int(circle.y + 0.36 * size)), (255,), face, size, weight
    )
    if rng.random() < 0.4:
        canvas.blend(_ink(rng), cv2.dilate(mask, np.ones((5, 5), np.uint8)) / np.float32(255))
    canvas.blend(ink, mask / np.float32(255))


def _knob(canvas: Canvas, rng: Generator, _stock: Stock, circle: Circle) -> None:
    """A lock, a button or a cap: closed rings about one centre, on a bare panel."""
    x, y, radius = circle
    panel, angles = between(rng, 0.02, 0.6) * tint(rng, 0.15), np.linspace(0, 2 * np.pi, 48)
    canvas.box(x - 1.5 * radius, y - 1.5 * radius, x + 1.5 * radius, y + 1.5 * radius, panel)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * (1, rng.uniform(0.75, 1)) * radius
    shine = np.exp(0.8 * clouds(rng, canvas.width, canvas.height, max(int(canvas.width / radius), 2)))[
        ..., None
    ]
    for shrink in (1, *np.sort(rng.uniform(0.4, 0.92, rng.integers(1, 4)))[::-1]):
        outline = ring * shrink + (x, y)
        canvas.blend(panel * between(rng, 0.4, 2.5) * shine**0.4, stencil(canvas.depth.shape, outline))
        rim = stencil(canvas.depth.shape, outline, between(rng, 0.02, 0.08) * radius)
        canvas.blend((panel + 0.05) * between(rng, 0.3, 3) * shine, rim)


def _drinks(canvas: Canvas, rng: Generator, stock: Stock, circle: Circle) -> None:
    x, y, radius = circle
    foot, half = y + radius * rng.uniform(0.8, 4), radius * rng.uniform(0.8, 1.2)
    for step in (-1, 1, 0):
        draw_drink(canvas, rng, stock, Circle(x + step * half * rng.uniform(2, 2.6), foot, half), 1)


def _round_print(canvas: Canvas, rng: Generator, stock: Stock, circle: Circle) -> None:
    part = stock.round_part(rng)
    zoom = 2 * REACH * circle.radius / len(part)
    place = np.array(
        [[zoom, 0, circle.x - REACH * circle.radius], [0, zoom, circle.y - REACH * circle.radius]]
    )
    # The whole of a close view is covered, so that no edge of the part gives it away.
    close = 3 * circle.radius > canvas.width
    border = cv2.BORDER_REFLECT if close else cv2.BORDER_TRANSPARENT
    size = (canvas.width, canvas.height)
    cv2.warpAffine(part / np.float32(255), place, size, canvas.colour, cv2.INTER_LINEAR, border)
