"""Marking coils and their answers on a picture."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2

from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import UNSURE
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.classifier import CoilAnswer
from fleetlens_models.spiral.geometry import Circle

FINE, RISKY, UNKNOWN, IN_DOUBT = (90, 200, 60), (70, 70, 255), (190, 190, 190), (40, 190, 255)
_INK = (20, 20, 20)


class Mark(NamedTuple):
    circle: Circle
    tip_degrees: float | None
    words: str
    colour: tuple[int, int, int]


def draw_coils(
    picture: Picture,
    circles: Sequence[Circle],
    answers: Sequence[CoilAnswer],
    names: Sequence[str] | None = None,
) -> Picture:
    """A copy with each coil ringed, its tip pointed out and its label in the middle."""
    marks = []
    for index, (circle, answer) in enumerate(zip(circles, answers, strict=True)):
        words = answer.label if names is None else f"{names[index]} {answer.label}"
        if answer.label == UNSURE:
            marks.append(Mark(circle, None, words, UNKNOWN))
        else:
            colour = RISKY if CoilRule().is_risky(answer.label) else FINE
            marks.append(Mark(circle, answer.tip_degrees, words, colour))
    return draw_marks(picture, marks)


def draw_marks(picture: Picture, marks: Sequence[Mark]) -> Picture:
    """The same, with any words and colours. Each line of the words gets a caption."""
    drawn = picture.copy()
    for circle, tip_degrees, words, colour in marks:
        (x, y), line = (round(circle.x), round(circle.y)), max(round(circle.radius / 35), 1)
        cv2.circle(drawn, (x, y), round(circle.radius * 1.12), colour, line, cv2.LINE_AA)
        if tip_degrees is not None:
            start, end = (_toward(circle, tip_degrees, reach) for reach in (0.5, 0.88))
            for shade, thickness in ((_INK, 2 * line + 2), (colour, 2 * line)):
                cv2.arrowedLine(drawn, start, end, shade, thickness, cv2.LINE_AA, tipLength=0.4)
        size, captions = max(round(circle.radius / 4), 11), words.splitlines()
        for below, caption in enumerate(reversed(captions)):
            _caption(drawn, caption, (x, y - below * (size * 4 // 3)), size, colour)
    return drawn


def _toward(circle: Circle, degrees: float, radii: float) -> tuple[int, int]:
    angle, length = math.radians(degrees), radii * circle.radius
    return round(circle.x + length * math.sin(angle)), round(circle.y - length * math.cos(angle))


def _caption(picture: Picture, words: str, centre: tuple[int, int], size: int, colour: Sequence[int]) -> None:
    face = cv2.FontFace("sans")
    half = cv2.getTextSize((0, 0), words, (0, 0), face, size, 600)[2] // 2
    x, y = centre
    pad = (half + size // 4, size * 2 // 3)
    cv2.rectangle(picture, (x - pad[0], y - pad[1]), (x + pad[0], y + pad[1]), colour, -1)
    cv2.putText(picture, words, (x - half, y + size // 3), _INK, face, size, 600)
