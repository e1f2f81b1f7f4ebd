"""Backgrounds, hands and other things that are not fruit."""

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.layers import as_bytes, clouds
from fleetlens_models.pictures import Picture

_SURFACES = (
    (225, 225, 225), (190, 192, 195), (120, 120, 120), (45, 45, 45), (18, 18, 20), (245, 245, 245),
    (60, 110, 40), (70, 135, 75), (150, 85, 35), (70, 110, 155),
)  # fmt: skip
_SKIN_TONES = ((150, 180, 230), (120, 150, 205), (95, 125, 180), (60, 85, 130), (48, 60, 88))


def paint_surface(rng: Generator, size: int) -> Picture:
    """A table or a belt, unevenly lit."""
    colour = _SURFACES[rng.integers(len(_SURFACES))] if rng.random() < 0.8 else rng.uniform(0, 255, 3)
    grain = cv2.blur(clouds(rng, size // int(rng.integers(1, 9)), size), (int(rng.choice([1, 1, 15])), 1))
    light = 1 + rng.uniform(0, 0.35) ** 2 * clouds(rng, 4, size) + rng.uniform(0, 0.4) ** 2 * grain
    return as_bytes(light[..., None] * (colour + rng.normal(0, 7, 3)))


def paint_clutter(rng: Generator, size: int) -> Picture:
    """Noise, or a surface strewn with boxes, wire, print, balls or a hand."""
    kind = rng.integers(6)
    if kind == 0:
        cells = int(size ** rng.uniform(0.3, 1))
        noise = np.dstack([clouds(rng, cells, size) for _ in range(3)][: rng.choice([1, 3])])
        return as_bytes(rng.uniform(60, 190, 3) + rng.uniform(15, 80) * noise)
    picture = paint_surface(rng, size)
    for _ in range(1 if kind < 3 else rng.integers(2, 25)):
        here, there = rng.integers(size, size=(2, 2)).tolist()
        colour, shape = rng.uniform(0, 255, 3).tolist(), kind if kind < 3 else rng.integers(3, 7)
        if shape == 1:
            palm = size * (0.5 + rng.normal(0, 0.08, 2))
            paint_hand(picture, rng, (palm[0], palm[1]), size * rng.uniform(0.12, 0.35), rng.uniform(0, 7))
        elif shape == 2:
            ball = skin_tone(rng) if rng.random() < 0.5 else [max(colour), *colour[1:]]
            axes = rng.integers(size // 5, size // 2, 2).tolist()
            cv2.ellipse(picture, (size // 2, size // 2), axes, 0, 0, 360, ball, -1, cv2.LINE_AA)
        elif shape == 3:
            cv2.rectangle(picture, here, there, colour, -1)
        elif shape == 4:
            cv2.circle(picture, here, there[0] // 2, colour, int(rng.integers(2, 8)), cv2.LINE_AA)
        elif shape == 5:
            cv2.line(picture, here, there, colour, int(rng.integers(1, 12)), cv2.LINE_AA)
        else:
            cv2.putText(picture, f"{rng.integers(2**24):X}", here, cv2.FONT_HERSHEY_DUPLEX, 1, colour, 2)
    return picture


def skin_tone(rng: Generator) -> list[float]:
    return list(_SKIN_TONES[rng.integers(len(_SKIN_TONES))] * rng.uniform(0.95, 1.05, 3))


def paint_hand(
    picture: Picture, rng: Generator, palm: tuple[float, float], radius: float, turn: float
) -> None:
    """Paint a hand whose fingers point along `turn`, with an arm that leaves the picture."""

    def limb(heading: float, length: float, width: float, shade: float) -> None:
        end = palm[0] + length * np.cos(heading), palm[1] + length * np.sin(heading)
        start, colour = (round(palm[0]), round(palm[1])), [shade * channel for channel in tone]
        cv2.line(picture, start, (round(end[0]), round(end[1])), colour, max(round(width), 1), cv2.LINE_AA)

    tone, spread = skin_tone(rng), rng.uniform(0.17, 0.3)
    for shade, slim in ((0.85, 1.0), (0.94, 0.85), (1.0, 0.6)):
        limb(turn + np.pi, sum(picture.shape[:2]), 1.4 * radius * slim, shade)
        limb(turn, 0.1 * radius, 2 * radius * slim, shade)
        for finger, length in ((-4, 1.6), (-1.5, 2.2), (-0.5, 2.4), (0.5, 2.3), (1.5, 1.9)):
            limb(turn + finger * spread, length * radius, 0.42 * radius * slim, shade)
