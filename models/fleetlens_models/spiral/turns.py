"""Learning from a vend: what goes round with the wire is the tip, and what stays is a divider or a packet."""

from collections.abc import Callable

import cv2
import numpy as np

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.chances import NEAR, Chances
from fleetlens_models.spiral.strip import BINS

_SIDE = 144
_FEWEST_VIEWS, _MOST_VIEWS = 4, 12
_LEAST_SWEEP = 200  # degrees that the tip must be seen to go round, one way
_MOST_BACK = 20  # degrees that it may seem to go the other way, between two views
_DISCOUNT = 12  # a place that drew every chance all through the turn counts about this many times less


class Turns:
    """One fixed coil's movements. They are only stored, until a doubtful answer makes them worth judging."""

    def __init__(self) -> None:
        self._crops: list[Picture] = []
        self._seen, self._every = 0, 1
        self._resting = False
        self._weights = np.ones(BINS, np.float32)

    def moved(self, crop: Picture) -> None:
        """Take in a view of the coil in motion. A long movement is thinned out evenly."""
        if self._resting:
            self._crops, self._seen, self._every, self._resting = [], 0, 1, False
        if self._seen % self._every == 0:
            self._crops.append(cv2.resize(crop, (_SIDE, _SIDE)))
        self._seen += 1
        if len(self._crops) > _MOST_VIEWS:
            self._crops, self._every = self._crops[::2], 2 * self._every

    def rested(self) -> None:
        self._resting = True

    def weights(self, view: Callable[[Picture], Chances]) -> Floats:
        """How far to trust each direction: little where a seeming tip stood still while the coil turned."""
        if self._resting and len(self._crops) >= _FEWEST_VIEWS:
            views, self._crops = [view(crop) for crop in self._crops], []
            readable = [chances for chances in views if chances.verdicts[0] > 0.5]
            if len(readable) >= _FEWEST_VIEWS:
                self._learn(readable)
        return self._weights

    def _learn(self, views: list[Chances]) -> None:
        each = np.array([view.directions for view in views], np.float32)
        near = np.sum([np.roll(each, step, axis=1) for step in range(-NEAR, NEAR + 1)], axis=0)
        # The tip passes each place once, and rests at one in the first and last views.
        standing = np.sort(near, axis=0)[:-2].mean(axis=0)
        weights = 1 / (1 + _DISCOUNT * standing)
        # A hand or a shadow moves too. Then the true tip stood still, and must not be discounted.
        if _went_round([view.weighted(weights**2).peak()[0] for view in views]):
            self._weights = weights


def _went_round(angles: list[float]) -> bool:
    steps = (np.diff(angles) + 180) % 360 - 180
    steps *= np.sign(steps.sum())
    return bool(steps.sum() >= _LEAST_SWEEP and steps.min() >= -_MOST_BACK)
