"""Where a coil's tip rests, from the crop around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fleetlens_core.vocabulary import PLACEMENTS, UNSURE, CoilLabel, middle_of, placement_at
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats, Model, ModelError
from fleetlens_models.spiral import paper_view, strip
from fleetlens_models.spiral.geometry import Circle, crop_around
from fleetlens_models.spiral.strip import BINS, VERDICTS

TOO_DARK = "Too dark"
UNCLEAR = "Unclear"

_NEAR = 2  # directions to each side of the likeliest that count as the same answer
_QUARTER = BINS // 4
_BEYOND_DOUBT = 0.9
_SMALLER = 0.94  # people crop to the outside of the wire, so a coil is more often small than large
# Shifts right and down, and sizes, in radii.
_AROUND = ((0, 0, 1), (0, 0.12, 1.03), (0, -0.12, 1.03), (0.12, 0, 1.03), (-0.12, 0, 1.03))


@dataclass(frozen=True, slots=True)
class CoilAnswer:
    """As the camera sees it. When Unsure, the angle is a best guess and `reason` says why."""

    label: CoilLabel
    confidence: float  # the chance that the tip lies in the placement of `tip_degrees`
    tip_degrees: float
    reason: str | None = None


class CoilClassifier:
    """Runs the shipped model, one retrained from it, or the paper's network."""

    def __init__(self, path: Path | None = None) -> None:
        self.model = Model("spiral", path)
        card = self.model.card
        self._is_paper = card.architecture == paper_view.ARCHITECTURE
        if self._is_paper:
            known = {"mean", "deviation"} <= card.input.keys()
        else:
            known = card.input == strip.RECIPE and {"sure", "readable", "dark"} <= card.thresholds.keys()
        if not known:
            raise ModelError(f"{self.model.path} wants pictures in a form that this Fleetlens cannot make")

    def classify(self, crop: Picture) -> CoilAnswer:
        """Judge a crop that leaves a margin of about 1/8 around one coil."""
        if self._is_paper:
            return self._as_the_paper_does(crop)
        batch, brightest = strip.standardise(strip.unwrap(crop))
        chances = self.model.run(batch)[0][0].tolist()
        degrees, agreement = _peak(chances[:BINS])
        if agreement < _BEYOND_DOUBT and chances[BINS] > 0.1:
            chances = self._look_again(crop, batch)
            degrees, agreement = _peak(chances[:BINS])
        return self._answer(chances, degrees, agreement, brightest)

    def classify_at(self, frame: Picture, circles: Sequence[Circle]) -> list[CoilAnswer]:
        """Judge the coils at known places in a frame."""
        return [self.classify(crop_around(frame, circle)) for circle in circles]

    def classify_near(self, frame: Picture, circles: Sequence[Circle]) -> list[CoilAnswer]:
        """Judge coils that the locator found. Later turns draw its rings aside, so each gets five views."""
        if self._is_paper:
            return self.classify_at(frame, circles)
        return [self._look_around(frame, circle) for circle in circles]

    def _look_around(self, frame: Picture, circle: Circle) -> CoilAnswer:
        height, width = frame.shape[:2]
        views = []
        for right, down, size in _AROUND:
            x = min(max(circle.x + right * circle.radius, 0), width)
            y = min(max(circle.y + down * circle.radius, 0), height)
            views.append(
                strip.standardise(strip.unwrap(crop_around(frame, Circle(x, y, size * circle.radius))))
            )
        batches, levels = zip(*views, strict=True)
        each = self._run_mirroring_two(batches)
        # The views share most of their pixels, so together they weigh as one and a half witnesses.
        directions = np.exp(1.5 * np.log(each[:, :BINS] + 0.002).mean(axis=0))
        chances = [*(directions / directions.sum()).tolist(), *each[:, BINS:].mean(axis=0).tolist()]
        return self._answer(chances, *_peak(chances[:BINS]), levels[0])

    def _look_again(self, crop: Picture, first: Floats) -> list[float]:
        """The mean chances over two sizes and their mirror images, which err in different ways."""
        plain = [first, strip.standardise(strip.unwrap(crop, _SMALLER))[0]]
        return list(self._run_mirroring_two(plain * 2).mean(axis=0).tolist())

    def _run_mirroring_two(self, strips: Sequence[Floats]) -> Floats:
        """The chances for each strip. The last two are seen in a mirror, and their answers turned back."""
        mirrored = [np.ascontiguousarray(view[..., ::-1]) for view in strips[-2:]]
        # One at a time: a batch is no quicker, and onnxruntime would keep its larger memory for good.
        chances = np.concatenate([self.model.run(view)[0] for view in (*strips[:-2], *mirrored)])
        chances[-2:, :BINS] = np.flip(chances[-2:, :BINS], axis=1)
        return chances

    def _answer(self, chances: list[float], degrees: float, agreement: float, brightest: float) -> CoilAnswer:
        directions, verdicts = chances[:BINS], chances[BINS:]
        placement, readable = placement_at(degrees), verdicts[0]
        first = (PLACEMENTS.index(placement) * _QUARTER - _QUARTER // 2) % BINS
        confidence = min(sum((directions * 2)[first : first + _QUARTER]), 1) * readable

        limits = self.model.card.thresholds
        if brightest < limits["dark"]:
            return CoilAnswer(UNSURE, 0.0, degrees, TOO_DARK)
        if readable < limits["readable"]:
            return CoilAnswer(UNSURE, confidence, degrees, VERDICTS[verdicts.index(max(verdicts[1:]), 1)])
        # A tip on a border splits its chance between two placements, yet its angle is not in doubt.
        if max(agreement * readable, confidence) < limits["sure"]:
            return CoilAnswer(UNSURE, confidence, degrees, UNCLEAR)
        return CoilAnswer(placement, confidence, degrees)

    def _as_the_paper_does(self, picture: Picture) -> CoilAnswer:
        """It has four classes, so it knows no finer angle and never declines."""
        recipe = self.model.card.input
        grey = paper_view.shrink(paper_view.paper_crop(picture))
        logits = self.model.run(paper_view.normalise(grey, recipe["mean"], recipe["deviation"]))[0][0]
        placement = PLACEMENTS[logits.argmax()]
        return CoilAnswer(placement, float(1 / np.exp(logits - logits.max()).sum()), middle_of(placement))


def _peak(directions: list[float]) -> tuple[float, float]:
    """The likeliest angle, and the chance that the tip is near it. On so few numbers, lists beat arrays."""
    peak = BINS + directions.index(max(directions))
    near = (directions * 3)[peak - _NEAR : peak + _NEAR + 1]
    agreement = sum(near)
    shift = sum(step * chance for step, chance in enumerate(near, -_NEAR)) / agreement
    return round((peak + 0.5 + shift) * 360 / BINS % 360, 1) % 360, agreement
