"""Grading a mango: find it in the picture, look closely, and judge maturity and appearance apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fleetlens_core.vocabulary import (
    APPEARANCES,
    MATURITIES,
    UNSURE,
    Appearance,
    MangoLabel,
    Maturity,
    grade_of,
)
from fleetlens_models.mango.finder import FruitFinder
from fleetlens_models.mango.views import RADIUS, SIDE, Oval, as_batch, shrunk, view_of
from fleetlens_models.pictures import ENOUGH_PIXELS, Picture, read_picture
from fleetlens_models.runtime import Floats, Model, ModelError

# An opinion is seven chances: that a fruit is in view, of each maturity, and of each appearance.
FRUIT, MATURITY, APPEARANCE = 0, slice(1, 4), slice(4, 7)
THRESHOLDS = {"fruit": 0.5, "confidence": 0.3}
_SMALL = 0.25  # a radius, as a share of the picture
_SURE_OF_FRUIT, _BEYOND_DOUBT = 0.95, 0.99
_FIRST_PIXELS = 190  # a side: enough for a fruit that spans 70% of it
_FIT = 0.15  # in radii: a view that is off by less is as good as those that it learnt from
_CLEAR = (0.7, 0.6, 0.55)  # after one, two and three views, the chances that more would not overturn
_GRADES = np.array([[grade_of(maturity, looks) for looks in APPEARANCES] for maturity in MATURITIES])


@dataclass(frozen=True)
class MangoAnswer:
    """A grade. Maturity and appearance are best guesses even when the label is Unsure."""

    label: MangoLabel
    confidence: float
    maturity: Maturity
    appearance: Appearance


class _Look(NamedTuple):
    """What the network made of the view of one oval."""

    oval: Oval
    view: Picture
    opinion: Floats
    outline: Oval | None  # of the largest patch of fruit in that view


class MangoGrader:
    """The shipped model, or the one at `path`."""

    def __init__(self, path: Path | None = None) -> None:
        self.model = Model("mango", path)
        if self.model.card.input.get("framing", "oval") != "oval":
            raise ModelError(f"{path} comes from the paper's study: it can be explained, but cannot grade")
        self._thresholds = THRESHOLDS | self.model.card.thresholds

    def grade(self, photo: Picture) -> MangoAnswer:
        """Grade any photo of one fruit."""
        photo = shrunk(photo, 1400)
        return self._judge(photo, self._close_in(photo, self._finder.glance(photo)))

    def grade_file(self, path: Path) -> MangoAnswer:
        """As `grade`, but a large fruit's photo is decoded at no more than the size of its view."""
        photo = read_picture(path, _FIRST_PIXELS)
        guess = self._finder.glance(photo)
        if guess and guess.radius >= 0.9 * RADIUS:
            look = self._close_in(photo, guess)
            if look.oval.radius >= 0.9 * RADIUS:
                return self._judge(photo, look)
        return self.grade(read_picture(path, ENOUGH_PIXELS))

    def find(self, photo: Picture) -> Oval:
        """Where the fruit is. With none in view, this is the whole picture."""
        return self._close_in(photo, self._finder.glance(photo)).oval

    def opinions(self, views: Sequence[Picture]) -> Floats:
        """One opinion of each view."""
        return self.model.run(as_batch(views))[0]

    def sees_fruit(self, opinion: Floats) -> bool:
        return bool(opinion[FRUIT] >= self._thresholds["fruit"])

    def answer(self, opinion: Floats) -> MangoAnswer:
        maturity = MATURITIES[int(opinion[MATURITY].argmax())]
        # The median class, so that a doubt between first and third comes out as second.
        appearance = APPEARANCES[int((opinion[APPEARANCE].cumsum()[:2] < 0.5).sum())]
        grade = grade_of(maturity, appearance)
        chances = np.outer(opinion[MATURITY], opinion[APPEARANCE])
        confidence = min(float(opinion[FRUIT] * chances[grade == _GRADES].sum()), 1.0)
        sure = self.sees_fruit(opinion) and confidence >= self._thresholds["confidence"]
        return MangoAnswer(grade if sure else UNSURE, confidence, maturity, appearance)

    @cached_property
    def _finder(self) -> FruitFinder:
        return FruitFinder()

    def _judge(self, photo: Picture, look: _Look) -> MangoAnswer:
        """From the mean over up to four turns of the view: as many as it takes to be clear."""
        oval, view, opinion, _ = look
        for seen, clear in enumerate(_CLEAR, 1):
            if _least_chance(opinion) >= clear:
                break
            view = cv2.flip(view, -1) if seen % 2 else cv2.transpose(view)
            opinion += (self.opinions([view])[0] - opinion) / (seen + 1)
        # A patch of print may pass for a fruit, or be a picture of one. Its surroundings give it away.
        small = oval.radius < _SMALL * min(photo.shape[:2])
        if self.sees_fruit(opinion) and (small or opinion[FRUIT] < _BEYOND_DOUBT):
            whole = self.opinions([view_of(photo, Oval.filling(photo))])[0]
            if not self.sees_fruit(whole) or (small and opinion[FRUIT] < _SURE_OF_FRUIT):
                opinion[FRUIT] = 0
        return self.answer(opinion)

    def _close_in(self, photo: Picture, guess: Oval | None) -> _Look:
        """Start from the finder's quick guess or, if that is not plainly a fruit, from the whole picture."""
        look = guess and self._look(photo, guess)
        if not look or look.opinion[FRUIT] < _SURE_OF_FRUIT:
            look = self._look(photo, Oval.filling(photo))
        for _ in range(4):
            if look.outline is None or _misfit(look.oval, look.outline) < _FIT:
                break
            look = self._look(photo, look.outline)
        return look

    def _look(self, photo: Picture, oval: Oval) -> _Look:
        view = view_of(photo, oval)
        opinions, covers = self.model.run(as_batch([view]))
        return _Look(oval, view, opinions[0], _outline(covers[0, 0], oval))


def _least_chance(opinion: Floats) -> float:
    """Of the likeliest answers to the three questions, the chance of the least sure."""
    chances = opinion.tolist()
    return float(
        min(max(chances[FRUIT], 1 - chances[FRUIT]), max(chances[MATURITY]), max(chances[APPEARANCE]))
    )


def _misfit(one: Oval, other: Oval) -> float:
    """How far apart their middles or their edges lie, in radii."""
    bearings = (one.turn + step * math.pi / 4 for step in range(4))
    edges = (abs(one.reach(bearing) / other.reach(bearing) - 1) for bearing in bearings)
    return max(math.hypot(one.x - other.x, one.y - other.y) / other.radius, *edges)


def _outline(cover: Floats, oval: Oval) -> Oval | None:
    """The largest patch of fruit on the network's coarse map of the view of `oval`."""
    fine = cv2.resize(cover, (SIDE // 2, SIDE // 2), interpolation=cv2.INTER_CUBIC)
    if (most := fine.max()) < 0.1:
        return None
    # A small fruit covers only part of any one cell.
    level = min(0.5, 0.6 * most)
    patches, _ = cv2.findContours((fine > level).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    edge = cv2.convexHull(max(patches, key=cv2.contourArea)).astype(np.float32) * 2 + 0.5
    if (area := cv2.contourArea(edge)) < 16:
        return None
    found = Oval.of(cv2.transform(edge, oval.matrix()))
    # So coarse a map places a small fruit only roughly: leave room around it for the next look.
    room = max(1, (2500 / area) ** 0.5)
    return found._replace(along=found.along * room, across=found.across * room)
