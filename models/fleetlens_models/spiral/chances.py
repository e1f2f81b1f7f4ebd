"""What a coil network makes of a coil, from one view or from several."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats, Stage
from fleetlens_models.spiral.geometry import Circle, crop_around
from fleetlens_models.spiral.strip import BINS, Form, standardise

NEAR = 2  # directions to each side of the likeliest that count as the same answer

# Shifts right and down, and sizes, in radii. Later turns draw a found ring aside, and people crop loosely.
_AROUND = ((0, 0, 1), (0, 0, 0.95), (0, 0.12, 1.03), (0, -0.12, 1.03), (0.12, 0, 1.03), (-0.12, 0, 1.03))
_WITNESSES = 1.3  # the views share most of their pixels, so together they weigh as little more than one


class Chances(NamedTuple):
    """On so few numbers, lists beat arrays."""

    directions: list[float]  # that the tip lies in each, clockwise from 12 o'clock
    verdicts: list[float]  # the first is "readable"

    def peak(self) -> tuple[float, float]:
        """The likeliest angle, and the chance that the tip is near it."""
        peak = BINS + self.directions.index(max(self.directions))
        near = (self.directions * 3)[peak - NEAR : peak + NEAR + 1]
        agreement = sum(near)
        shift = sum(step * chance for step, chance in enumerate(near, -NEAR)) / agreement
        return round((peak + 0.5 + shift) * 360 / BINS % 360, 1) % 360, agreement

    def certainty(self) -> float:
        """The chance that the picture is readable and the tip is near the likeliest angle."""
        return self.peak()[1] * self.verdicts[0]

    def weighted(self, weights: Floats) -> "Chances":
        directions = weights * self.directions
        return Chances((directions / directions.sum()).tolist(), self.verdicts)


class Viewer:
    """One stage of a model, and the form of strip that it takes."""

    def __init__(self, stage: Stage, form: Form) -> None:
        self.limits = stage.card.thresholds
        self._stage, self._form = stage, form

    def view(self, crop: Picture, *, flipped: bool = False) -> tuple[Chances, float]:
        """The chances, and the grey level of the ring's brighter parts.

        Upside down, a network errs in other ways, and the strip's ends meet in another place.
        """
        batch, brightest = standardise(self._form.unwrap(crop, flipped=flipped))
        # One at a time: a batch is no quicker, and onnxruntime would keep its larger memory for good.
        chances = self._stage.run(batch)[0][0].tolist()
        directions = chances[:BINS]
        if flipped:
            directions = directions[BINS // 2 - 1 :: -1] + directions[: BINS // 2 - 1 : -1]
        return Chances(directions, chances[BINS:]), brightest

    def views_around(self, frame: Picture, circle: Circle, first: Chances | None = None) -> Iterator[Chances]:
        """The chances from one view, then from two together, and so on. The `first` may be known already."""
        height, width = frame.shape[:2]
        seen = []
        if first:
            seen.append(first)
            yield first
        for number, (right, down, size) in enumerate(_AROUND[len(seen) :], len(seen)):
            x = min(max(circle.x + right * circle.radius, 0), width)
            y = min(max(circle.y + down * circle.radius, 0), height)
            radius = min(max(size * circle.radius, 1), max(height, width))
            seen.append(self.view(crop_around(frame, Circle(x, y, radius)), flipped=number % 2 == 1)[0])
            yield _together(seen)


def _together(views: Sequence[Chances]) -> Chances:
    if len(views) == 1:
        return views[0]
    directions = np.mean([view.directions for view in views], axis=0) ** _WITNESSES
    verdicts = np.mean([view.verdicts for view in views], axis=0)
    return Chances((directions / directions.sum()).tolist(), verdicts.tolist())
