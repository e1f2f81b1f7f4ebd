"""Learning from a vend: what goes round with the wire is the tip, and what stays is a divider or a packet."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.chances import NEAR, Chances
from fleetlens_models.spiral.strip import BINS

_SIDE = 144
_FEWEST_VIEWS, _MOST_VIEWS = 5, 12
_SWEEPS = (300, 330, 360, 390)  # degrees: a vend is one turn, give or take a slip
_LEAST_CHANCE = 0.12  # that the turn's path gains as the tip passes, in three views of four
_DISCOUNT = 12  # a place that drew every chance all through the turn counts about this many times less
_OFF_PATH = 0.08  # how much a place counts at which the turn cannot have ended


class Turns:
    """One fixed coil's movements. They are only stored, until a doubtful answer makes them worth judging."""

    def __init__(self) -> None:
        self._crops: list[Picture] = []
        self._seen, self._every = 0, 1
        self._resting = False
        self._moving = np.ones(BINS)  # low where a seeming tip stood still while the coil turned
        self._ends = np.ones(BINS)  # high where that turn can have ended

    def moved(self, crop: Picture) -> None:
        """Take in a view of the coil in motion. A long movement is thinned out evenly."""
        if self._resting:
            self._crops, self._seen, self._every, self._resting = [], 0, 1, False
            self._ends = np.ones(BINS)  # a technician may be turning it by hand
        if self._seen % self._every == 0:
            self._crops.append(cv2.resize(crop, (_SIDE, _SIDE)))
        self._seen += 1
        if len(self._crops) > _MOST_VIEWS:
            self._crops, self._every = self._crops[::2], 2 * self._every

    def rested(self) -> None:
        self._resting = True

    def weights(self, view: Callable[[Picture], Chances]) -> Floats:
        """How far to trust each direction, by the last movement that was a turn."""
        if self._resting and len(self._crops) >= _FEWEST_VIEWS:
            views, self._crops = [view(crop) for crop in self._crops], []
            self._learn(np.array([np.multiply(each.directions, each.verdicts[0]) for each in views]))
        return np.asarray(self._moving * self._ends, np.float32)

    def _learn(self, directions: np.ndarray) -> None:
        near = _nearby(directions)
        # The tip passes each place once, so what draws the chances in view after view is something else.
        standing = np.sort(near, axis=0)[:-2].mean(axis=0)
        moving = 1 / (1 + _DISCOUNT * standing)
        paths, turning = _paths(len(near))
        on_path = near[np.arange(len(near)), paths]
        # Views at rest have no say here: they would only repeat the mistake that is to be caught.
        fit = (np.log(on_path * moving[paths] + 0.02) - np.log(0.1)) * turning
        scores = fit.sum(axis=1)
        best = scores.argmax()
        # A hand or a shadow moves too. Then the true tip stood still, and must not be discounted.
        gains = (on_path[best] - standing[paths[best]])[turning[best]]
        if np.quantile(gains, 0.25, method="lower") >= _LEAST_CHANCE:
            ends = np.zeros(BINS)
            np.maximum.at(ends, paths[:, -1], np.exp(scores - scores[best]))
            self._moving, self._ends = moving, np.clip(_nearby(ends), _OFF_PATH, 1)


def _nearby(chances: np.ndarray) -> np.ndarray:
    return np.asarray(np.sum([np.roll(chances, step, axis=-1) for step in range(-NEAR, NEAR + 1)], axis=0))


@cache
def _paths(views: int) -> tuple[np.ndarray, np.ndarray]:
    """Each way that a motor could turn a tip: its direction in each view, and whether it is still turning.

    The first view already differs from the coil at rest, and a falling packet may move on after the turn.
    """
    start, stop, sweep, way, end = (
        axis.reshape(-1, 1)
        for axis in np.meshgrid(
            (-0.8, -0.2), np.arange(max(3.25, views / 2), views - 0.9, 0.5), _SWEEPS, (-1, 1), np.arange(BINS)
        )
    )
    left = np.clip((stop - np.arange(views)) / (stop - start), 0, 1)
    return np.rint(end - way * left * sweep * BINS / 360).astype(np.int8) % BINS, left > 0
