"""What is printed on packets, and how their foil crumples."""

import colorsys
import string
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import between, clouds
from fleetlens_models.pictures import Picture, read_picture
from fleetlens_models.spiral.geometry import Circle, crop_around

SIDE = 256
_LETTERS = list(string.ascii_letters + string.digits + "CGOSJU")


class Stock:
    """Prints and crumples to choose from, each painted when it is first wanted."""

    def __init__(self, photos: Sequence[Path] = (), variety: int = 1500) -> None:
        self._photos = [
            cv2.resize(read_picture(path), (SIDE + 64, SIDE + 64), interpolation=cv2.INTER_AREA)
            for path in photos
        ]
        self._variety = variety
        self._prints: dict[int, Picture] = {}
        self._crumples: dict[int, MatLike] = {}

    def print(self, rng: Generator) -> Picture:
        if self._photos and rng.random() < 0.7:
            return self._part_of_photo(rng)
        number = int(rng.integers(self._variety))
        if number not in self._prints:
            self._prints[number] = _bold_print(np.random.default_rng(number))
        return self._prints[number]

    def round_part(self, rng: Generator) -> Picture:
        """The crop around something round in a photo, or else any print."""
        return (
            self._round_parts[rng.integers(len(self._round_parts))] if self._round_parts else self.print(rng)
        )

    @cached_property
    def _round_parts(self) -> list[Picture]:
        parts = []
        for photo in self._photos:
            grey = cv2.GaussianBlur(cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY), (0, 0), 1.2)
            for least in (14, 28, 56):
                found = cv2.HoughCircles(
                    grey, cv2.HOUGH_GRADIENT, 1.5, least, None, 120, 25, least, 2 * least
                )
                circles = [] if found is None else found[0, :3].tolist()
                inside = [
                    circle for circle in circles if 0 <= min(circle[:2]) <= max(circle[:2]) < len(photo)
                ]
                parts += [crop_around(photo, Circle(*circle)) for circle in inside]
        return parts

    def crumple(self, rng: Generator) -> MatLike:
        """Planes of shade, highlight and height."""
        number = int(rng.integers(self._variety // 4 + 1))
        if number not in self._crumples:
            self._crumples[number] = _crumple(np.random.default_rng(number))
        return self._crumples[number]

    def _part_of_photo(self, rng: Generator) -> Picture:
        photo = self._photos[rng.integers(len(self._photos))]
        side = int(len(photo) * rng.uniform(0.4, 1))
        top, left = rng.integers(len(photo) - side + 1, size=2)
        part = cv2.rotate(photo[top : top + side, left : left + side], int(rng.integers(3)))
        contrast = rng.uniform(1, 1.7)
        return cv2.addWeighted(part, contrast, part, 0, (1 - contrast) * rng.uniform(60, 130))


def _ink(rng: Generator) -> list[float]:
    kind = rng.random()
    if kind < 0.35:
        return [rng.uniform(215, 255) if kind < 0.2 else rng.uniform(5, 50)] * 3
    shade = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.5, 1), rng.uniform(0.35, 1))
    return [255 * channel for channel in shade]


def _bold_print(rng: Generator) -> Picture:
    picture = np.full((SIDE, SIDE, 3), _ink(rng), np.uint8)
    for _ in range(rng.integers(1, 9)):
        _shape(rng, picture)
    if rng.random() < 0.5:
        _snacks(rng, picture)
    for _ in range(rng.integers(2, 8)):
        _lettering(rng, picture)
    return picture


def _shape(rng: Generator, picture: Picture) -> None:
    """A panel, a badge, stripes or a swoosh. The last two imitate wire."""
    kind, ink = rng.random(), _ink(rng)
    centre, axes = rng.integers(0, SIDE, 2).tolist(), rng.integers(12, 110, 2).tolist()
    if kind < 0.3:
        corners = rng.integers(-SIDE // 2, SIDE * 3 // 2, (4, 2), np.int32)
        cv2.fillPoly(picture, [cv2.convexHull(corners)], ink, cv2.LINE_AA)
    elif kind < 0.55:
        cv2.ellipse(picture, centre, axes, rng.uniform(0, 180), 0, 360, ink, -1, cv2.LINE_AA)
    elif kind < 0.8:
        sweep, thickness = rng.uniform(40, 360), int(rng.integers(2, 10))
        cv2.ellipse(picture, centre, axes, rng.uniform(0, 360), 0, sweep, ink, thickness, cv2.LINE_AA)
    else:
        lean, gap = int(rng.integers(-80, 80)), int(rng.integers(6, 18))
        for x in range(centre[0], centre[0] + gap * int(rng.integers(1, 5)), gap):
            cv2.line(picture, (x, 0), (x + lean, SIDE), ink, gap // 3, cv2.LINE_AA)


def _snacks(rng: Generator, picture: Picture) -> None:
    golden = np.array([rng.uniform(20, 150), rng.uniform(120, 210), rng.uniform(200, 250)])
    size = between(rng, 12, 60)
    angles = np.linspace(0, 2 * np.pi, rng.choice([4, 20]), endpoint=False) + rng.random()
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    for centre in rng.normal(SIDE / 2, 50, (rng.integers(2, 9), 2)):
        outline = [(centre + ring * size * rng.normal(1, 0.05, ring.shape)).astype(np.int32)]
        cv2.fillPoly(picture, outline, (golden * rng.uniform(0.7, 1.05)).tolist(), cv2.LINE_AA)
        cv2.polylines(picture, outline, True, (golden * 0.5).tolist(), 1, cv2.LINE_AA)
        for hole in centre + rng.uniform(-0.5, 0.5, (5, 2)) * size:
            cv2.circle(picture, hole.astype(int).tolist(), 1, (golden * 0.5).tolist(), -1, cv2.LINE_AA)


def _lettering(rng: Generator, picture: Picture) -> None:
    word = "".join(rng.choice(_LETTERS, rng.integers(3, 11)))
    word = word.upper() if rng.random() < 0.5 else word
    mask = np.zeros((SIDE, SIDE), np.uint8)
    face = cv2.FontFace("italic" if rng.random() < 0.4 else "sans")
    corner = (int(rng.integers(-10, SIDE // 2)), int(rng.integers(20, SIDE)))
    cv2.putText(mask, word, corner, (255,), face, int(between(rng, 11, 95)), int(rng.integers(350, 900)))
    turn = rng.normal(0, 12) + (90 if rng.random() < 0.25 else 0)
    letters = cv2.warpAffine(mask, cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), turn, 1), (SIDE, SIDE))
    outlined = [cv2.dilate(letters, np.ones((5, 5), np.uint8))] if rng.random() < 0.4 else []
    for layer in (*outlined, letters):
        inked = layer > 0
        cover = layer[inked, None] / 255
        picture[inked] = picture[inked] * (1 - cover) + np.array(_ink(rng)) * cover


def _crumple(rng: Generator) -> MatLike:
    """Foil as a sum of creases, lit from one side. Its highlights are streaks, much like wire."""
    height = clouds(rng, SIDE, SIDE, 4) * 9
    for cells in (3, 4, 6, 10):
        height = height + np.abs(clouds(rng, SIDE, SIDE, cells)) * (rng.uniform(-60, 60) / cells)
    height = cv2.GaussianBlur(height, (0, 0), 1.2)
    down, across = np.gradient(height)
    toward = rng.normal(0, 0.4, 2)
    shade = np.tanh(down * rng.uniform(0.6, 1.5) + across * rng.normal(0, 0.6))
    miss = (down - toward[0]) ** 2 + (across - toward[1]) ** 2
    highlight = np.exp(-miss / between(rng, 0.002, 0.02))
    return np.dstack([shade, highlight, height / height.std()]).astype(np.float32)
