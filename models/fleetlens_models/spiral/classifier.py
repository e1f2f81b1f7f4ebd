"""Where a coil's tip rests, from the crop around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fleetlens_core.vocabulary import PLACEMENTS, UNSURE, CoilLabel, degrees_apart, middle_of, placement_at
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Model, ModelError, Stage
from fleetlens_models.spiral import paper_view
from fleetlens_models.spiral.chances import Chances, Viewer
from fleetlens_models.spiral.geometry import REACH, Circle, crop_around
from fleetlens_models.spiral.strip import BINS, COARSE, FINE, VERDICTS
from fleetlens_models.spiral.turns import Turns

TOO_DARK = "Too dark"
UNCLEAR = "Unclear"

_QUARTER = BINS // 4
_CLEAR = 0.9  # the certainty at which a stage looks no further, unless its card gives another
_HOPELESS = 0.02  # the chance of being readable under which it gives up
_ALIKE = 15  # degrees between two guesses at the same tip


@dataclass(frozen=True, slots=True)
class CoilAnswer:
    """As the camera sees it. When Unsure, the angle is a best guess and `reason` says why."""

    label: CoilLabel
    confidence: float  # the chance that the tip lies in the placement of `tip_degrees`
    tip_degrees: float
    reason: str | None = None


class Glance(NamedTuple):
    """One view of a ring by the first stage and, if that left doubt, one by the last."""

    frame: Picture
    circle: Circle
    chances: Chances
    brightest: float
    closer: Chances | None

    @property
    def chance_of_coil(self) -> float:
        """That the ring is a coil at all, readable or not."""
        return 1 - (self.closer or self.chances).verdicts[1]


class CoilClassifier:
    """Runs the shipped model, one retrained from it, or the paper's network.

    A fast first stage answers for clear coils. The rest go to the second, if the model has one.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.model = Model("spiral", path)
        card = self.model.card
        self._is_paper = (
            card.architecture == paper_view.ARCHITECTURE and {"mean", "deviation"} <= card.input.keys()
        )
        if not self._is_paper:
            self._first = self._viewer(self.model)
            self._last = self._viewer(self.model.second_stage or self.model)

    def classify(self, crop: Picture) -> CoilAnswer:
        """Judge a crop that leaves a margin of about 1/8 around one coil."""
        if self._is_paper:
            return self._as_the_paper_does(crop)
        chances, brightest = self._first.view(crop)
        if self._needs_more(chances, brightest):
            side = min(max(crop.shape[:2]), FINE.largest_side)
            square = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
            views = self._last.views_around(square, Circle(side / 2, side / 2, side / 2 / REACH))
            chances = self._look_closely(views, chances)
        return self._answer(chances, brightest)

    def classify_at(self, frame: Picture, circles: Sequence[Circle]) -> list[CoilAnswer]:
        """Judge the coils at known places in a frame."""
        return [self.classify(crop_around(frame, circle)) for circle in circles]

    def classify_near(self, frame: Picture, circles: Sequence[Circle]) -> list[CoilAnswer]:
        """Judge coils that the locator found. Later turns draw its rings aside, so each gets more views."""
        return [self.classify_turned(frame, circle, None) for circle in circles]

    def classify_turned(self, frame: Picture, circle: Circle, turns: Turns | None) -> CoilAnswer:
        """Judge one found coil, discounting whatever stood still when it was last seen to turn."""
        return self.conclude(self.glance(frame, circle), turns)

    def glance(self, frame: Picture, circle: Circle) -> Glance:
        """As much as it takes to tell a coil from another ring. `conclude` goes on from there."""
        crop = crop_around(frame, circle)
        if self._is_paper:  # it takes anything for a coil
            return Glance(frame, circle, Chances([], [1, 0]), 0, None)
        chances, brightest = self._first.view(crop)
        closer = self._last.view(crop)[0] if self._needs_more(chances, brightest) else None
        return Glance(frame, circle, chances, brightest, closer)

    def conclude(self, glance: Glance, turns: Turns | None = None) -> CoilAnswer:
        frame, circle, chances, brightest, closer = glance
        crop = crop_around(frame, circle)
        if self._is_paper:
            return self._as_the_paper_does(crop)
        if closer or self._needs_more(*self._first.view(crop, flipped=True)):
            chances = self._look_closely(self._last.views_around(frame, circle, closer), chances)
            if turns:
                chances = chances.weighted(turns.weights(lambda moving: self._last.view(moving)[0]))
        return self._answer(chances, brightest)

    def classify_by_stage(self, crop: Picture) -> list[CoilAnswer]:
        """What each stage says from one view, since either would hide a fault in the other."""
        if self._is_paper:
            return [self._as_the_paper_does(crop)]
        return [self._answer(*viewer.view(crop)) for viewer in (self._first, self._last)]

    def _viewer(self, stage: Stage) -> Viewer:
        for form in (COARSE, FINE):
            if (
                stage.card.input == form.recipe
                and {"sure", "readable", "dark"} <= stage.card.thresholds.keys()
            ):
                return Viewer(stage, form)
        raise ModelError(f"{self.model.path} wants pictures in a form that this Fleetlens cannot make")

    def _needs_more(self, chances: Chances, brightest: float) -> bool:
        limits = self._first.limits
        return chances.certainty() < limits.get("clear", _CLEAR) and brightest >= limits["dark"]

    def _look_closely(self, views: Iterator[Chances], guess: Chances) -> Chances:
        """More views while there is doubt. One is enough only if it bears out the first stage's `guess`."""
        clear = self._last.limits.get("clear", _CLEAR)
        for count, chances in enumerate(views, 1):
            is_settled = chances.certainty() >= clear or chances.verdicts[0] < _HOPELESS
            if is_settled and (count > 1 or (self.model.second_stage and _agree(guess, chances))):
                break
        return chances

    def _answer(self, chances: Chances, brightest: float) -> CoilAnswer:
        (directions, verdicts), (degrees, agreement) = chances, chances.peak()
        placement, readable = placement_at(degrees), verdicts[0]
        first = (PLACEMENTS.index(placement) * _QUARTER - _QUARTER // 2) % BINS
        confidence = min(sum((directions * 2)[first : first + _QUARTER]), 1) * readable

        limits = self._last.limits
        if brightest < limits["dark"]:
            return CoilAnswer(UNSURE, 0.0, degrees, TOO_DARK)
        if readable < limits["readable"]:
            return CoilAnswer(UNSURE, confidence, degrees, VERDICTS[verdicts.index(max(verdicts[1:]), 1)])
        # Chiefly by the angle: a tip on a border is in no doubt, and a home needs the angle right.
        if agreement * readable < limits["sure"] and confidence < _CLEAR:
            return CoilAnswer(UNSURE, confidence, degrees, UNCLEAR)
        return CoilAnswer(placement, confidence, degrees)

    def _as_the_paper_does(self, picture: Picture) -> CoilAnswer:
        """It has four classes, so it knows no finer angle and never declines."""
        recipe = self.model.card.input
        grey = paper_view.shrink(paper_view.paper_crop(picture))
        logits = self.model.run(paper_view.normalise(grey, recipe["mean"], recipe["deviation"]))[0][0]
        placement = PLACEMENTS[logits.argmax()]
        return CoilAnswer(placement, float(1 / np.exp(logits - logits.max()).sum()), middle_of(placement))


def _agree(first: Chances, second: Chances) -> bool:
    return first.certainty() > 0.5 and degrees_apart(first.peak()[0], second.peak()[0]) < _ALIKE
