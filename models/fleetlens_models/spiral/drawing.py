"""Marking coils and their answers on a picture."""

import math
from collections.abc import Sequence

import cv2

from fleetlens_core.vocabulary import UNSURE, is_risky
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.classifier import CoilAnswer
from fleetlens_models.spiral.geometry import Circle

_FINE, _RISKY, _UNKNOWN = (90, 200, 60), (70, 70, 255), (190, 190, 190)
_INK = (20, 20, 20)


def draw_coils(
    picture: Picture,
    circles: Sequence[Circle],
    answers: Sequence[CoilAnswer],
    names: Sequence[str] | None = None,
) -> Picture:
    """A copy with each coil ringed, its tip pointed out and its label in the middle."""
    drawn = picture.copy()
    for index, (circle, answer) in enumerate(zip(circles, answers, strict=True)):
        colour = _UNKNOWN if answer.label == UNSURE else _RISKY if is_risky(answer.label) else _FINE
        centre, line = (round(circle.x), round(circle.y)), max(round(circle.radius / 35), 1)
        cv2.circle(drawn, centre, round(circle.radius * 1.12), colour, line, cv2.LINE_AA)
        if answer.label != UNSURE:
            start, end = (_toward(circle, answer.tip_degrees, reach) for reach in (0.5, 0.88))
            for shade, thickness in ((_INK, 2 * line + 2), (colour, 2 * line)):
                cv2.arrowedLine(drawn, start, end, shade, thickness, cv2.LINE_AA, tipLength=0.4)
        words = answer.label if names is None else f"{names[index]} {answer.label}"
        _caption(drawn, words, centre, max(round(circle.radius / 4), 11), colour)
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
