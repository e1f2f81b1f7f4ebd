"""An endless belt of mangoes, as a camera above it would see it."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from fleetlens_core.errors import FleetlensError
from fleetlens_models.mango.views import Oval
from fleetlens_models.painters.clutter import paint_hand
from fleetlens_models.painters.fruit import paint_fruit
from fleetlens_models.painters.layers import Cutout, as_bytes, blend, cut_out, posed, shadow_of
from fleetlens_models.pictures import Picture, read_picture

USUAL_MIX = {"A": 0.45, "B": 0.2, "C": 0.1, "D": 0.1, "E": 0.15}
_CYCLE = 4096  # fruit before the sequence repeats
_LOOKS = 24  # painted fruit of each grade
# A troubled belt's round: seconds, and seconds' worth of travel. It runs, stops, slips back and runs on.
_ROUND = ((0, 4, 4.8, 5.2, 5.5, 7.3), (0, 4, 4, 3.75, 3.75, 5.55))
_HAND_EVERY, _HAND_FOR = 5.1, 1.2


class PaintedBelt:
    """Fruit ride from left to right, `per_second` of them while the belt runs. At time 0 it is empty.

    `mix` weighs the grades. With `photos` (one fruit each, on a plain background) it carries those instead.
    `troubles` adds touching fruit, stops, slips, a passing hand and changing light. Above five a second
    they ride in two lanes, unless `lanes` says otherwise.
    """

    def __init__(
        self,
        seed: int,
        per_second: float,
        size: tuple[int, int] = (640, 480),
        mix: Mapping[str, float] | None = None,
        photos: Sequence[Path] = (),
        *,
        colour: tuple[int, int, int] = (74, 62, 54),
        troubles: bool = False,
        lanes: int | None = None,
    ) -> None:
        rng = np.random.default_rng(seed)
        self._seed, self._size, self._photos, self._troubles = seed, size, photos, troubles
        mix = mix or USUAL_MIX
        weights = np.array(list(mix.values()), float)
        self._grades: list[str] = rng.choice(list(mix), _CYCLE, p=weights / weights.sum()).tolist()
        self._draws = rng.random((_CYCLE, 5))
        self._lanes = lanes or (1 if per_second <= 5 else 2)
        self._radius = min(size) * (0.13 if self._lanes == 1 else 0.1)
        self._pitch = 3.4 * self._radius
        self._speed = per_second * self._pitch / self._lanes
        grain = cv2.blur(rng.normal(0, 5, size[::-1]), (9, 1))
        lamp = 1 - 0.12 * np.linspace(-1, 1, size[1])[:, None] ** 2
        self._belt = as_bytes((grain[..., None] + colour) * lamp[..., None])
        self._cutout = lru_cache(256)(self._make_cutout)
        self._sprite = lru_cache(32)(self._make_sprite)

    def frame(self, t: float) -> Picture:
        width, travel = self._size[0], self._travel(t)
        frame = np.roll(self._belt, round(travel) % width, axis=1)
        spacing = self._pitch / self._lanes
        first, last = (round((travel + side * (width / 2 + 2 * self._pitch)) / spacing) for side in (-1, 1))
        for index in range(max(first, 0), last + 1):
            x = width / 2 + travel - self._position(index)
            if abs(x - width / 2) < width / 2 + 2 * self._radius:
                _paste(frame, self._sprite(index), round(x), round(self._row(index)))
        return self._troubled(frame, t) if self._troubles else frame

    def passed(self, t: float) -> list[str | None]:
        """The intended grades of the fruit that have passed the middle of the frame; None for a photo."""
        furthest = max(self._travel(max(t - back, 0)) for back in np.arange(0, 2, 0.1))
        count = max(int(furthest * self._lanes / self._pitch) + 3, 0)
        while count and self._position(count - 1) > furthest:
            count -= 1
        return [None if self._photos else self._grades[index % _CYCLE] for index in range(count)]

    def oval_at(self, index: int, t: float) -> Oval:
        """Where a fruit is, in or beyond the frame. They are numbered from 0."""
        x = self._size[0] / 2 + self._travel(t) - self._position(index)
        return self._oval(index)._replace(x=x, y=self._row(index))

    def body_of(self, index: int) -> Picture:
        """The mask of a fruit without its stalk, as large as it is painted."""
        side, stalk = round(4 * self._radius), round(self._radius / 3) | 1
        cover = posed(self._fruit(index).layer, self._oval(index), (side, side))[..., 3] > 127
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (stalk, stalk))
        return cv2.morphologyEx(cover.view(np.uint8), cv2.MORPH_OPEN, disc)

    def _travel(self, t: float) -> float:
        if self._troubles:
            rounds, within = divmod(t, _ROUND[0][-1])
            t = rounds * _ROUND[1][-1] + float(np.interp(within, *_ROUND))
        return self._speed * t - self._size[0] / 2 - 2 * self._radius

    def _position(self, index: int) -> float:
        """How far along the belt a fruit lies. They come in twos, lane by lane, and a two may touch."""
        pair, second = divmod(index, 2)
        start, chance = 2 * pair * self._pitch / self._lanes, self._draws[index % _CYCLE, 0]
        if second and self._troubles and chance < 0.4:
            return start + 0.95 * (self._oval(index - 1).reach(0) + self._oval(index).reach(0))
        return float(start + second * self._pitch * (0.88 + 0.12 * chance))

    def _row(self, index: int) -> float:
        lane = index // 2 % self._lanes
        middle = self._size[1] / 2 + (lane - (self._lanes - 1) / 2) * 3.6 * self._radius
        return float(middle + (self._draws[index % _CYCLE, 1] - 0.5) * 0.6 * self._radius)

    def _oval(self, index: int) -> Oval:
        size, turn = self._draws[index % _CYCLE, 2:4]
        radius, stretch = self._radius * (0.85 + 0.25 * size), math.sqrt(self._fruit(index).aspect)
        return Oval(
            2 * self._radius, 2 * self._radius, radius * stretch, radius / stretch, 2 * math.pi * turn
        )

    def _fruit(self, index: int) -> Cutout:
        look = int(self._draws[index % _CYCLE, 4] * (len(self._photos) or _LOOKS))
        return self._cutout(look, "" if self._photos else self._grades[index % _CYCLE])

    def _make_cutout(self, look: int, grade: str) -> Cutout:
        if grade:
            return paint_fruit(np.random.default_rng([self._seed, look, *grade.encode()]), grade)
        for path in (*self._photos[look:], *self._photos[:look]):
            if cutout := cut_out(read_picture(path)):
                return cutout
        raise FleetlensError("none of the photos shows one fruit on a plain background")

    def _make_sprite(self, index: int) -> Picture:
        side = round(4 * self._radius)
        fruit = posed(self._fruit(index).layer, self._oval(index), (side, side))
        shadow = shadow_of(fruit, (self._radius / 12, self._radius / 7), 0.4)
        sprite = blend(shadow, fruit)
        sprite[..., 3] = cv2.max(shadow[..., 3], fruit[..., 3])
        return sprite

    def _troubled(self, frame: Picture, t: float) -> Picture:
        visit, within = divmod(t, _HAND_EVERY)
        if visit and within < _HAND_FOR:
            rng = np.random.default_rng([self._seed, abs(int(visit))])
            x, depth = self._size[0] * rng.uniform(0.15, 0.85), math.sin(math.pi * within / _HAND_FOR)
            y = (0.7 * self._size[1] + 3 * self._radius) * depth - 3 * self._radius
            paint_hand(
                frame, rng, (x + 2 * self._radius * within, y), self._radius, rng.normal(math.pi / 2, 0.2)
            )
        lamp_failed = t % 11 > 8
        return cv2.convertScaleAbs(frame, alpha=(1 + 0.2 * math.sin(t * 1.3)) * (0.65 if lamp_failed else 1))


def _paste(frame: Picture, sprite: Picture, x: int, y: int) -> None:
    top, left = y - len(sprite) // 2, x - len(sprite) // 2
    patch = frame[max(top, 0) : max(top + len(sprite), 0), max(left, 0) : max(left + len(sprite), 0)]
    if patch.size:
        patch[:] = blend(patch, sprite[max(-top, 0) :, max(-left, 0) :][: patch.shape[0], : patch.shape[1]])
