"""Grouping the coils in a photo into rows, however the phone was tilted or turned."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetlens_models.spiral.geometry import Circle

Numbers = NDArray[np.floating[Any]]

_MOST_ROLL = math.radians(40)
_MOST_CONVERGENCE = 0.5  # about 35 degrees to one side, with a phone's main camera
_NEIGHBOURS = 12  # in radii, as are the next three
_LEVEL = 0.25  # how far from level two coils of a tray usually are
_ON_ROW = 0.6
_LOWEST_TRAY = 2.4
_SIZES = 1.7  # the widest coil of a tray against its usual one


@dataclass(frozen=True)
class View:
    """How a cabinet lies in a photo. Flattened, its trays are level and their coils evenly spaced."""

    width: int
    height: int
    roll: float = 0.0  # clockwise, in radians
    convergence: float = 0.0  # positive where the trays spread apart towards the right

    def flatten(self, circles: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """For rows of x, y and radius: how far along and down the cabinet each is, and its radius there."""
        return _flatten(self, circles, self.roll, self.convergence)

    def shows(self, along: float, down: float, margin: float) -> bool:
        """Whether a flattened place lies at least so far within the photo."""
        depth = 1 - self.convergence * along / self.reach
        if depth <= 0:
            return False
        cos, sin = math.cos(self.roll), math.sin(self.roll)
        x, y = (cos * along - sin * down) / depth, (sin * along + cos * down) / depth
        return min(self.width / 2 - abs(x), self.height / 2 - abs(y)) >= margin / depth

    def axes(self, circle: Circle) -> Numbers:
        """The cabinet's right and its down at a coil, as the columns of a matrix."""
        down = self.flatten(np.array([circle]))[1][0]
        slope = self.roll + math.atan(self.convergence * down / self.reach)
        return np.array([[math.cos(slope), -math.sin(self.roll)], [math.sin(slope), math.cos(self.roll)]])

    @property
    def reach(self) -> float:
        return max(self.width, self.height) / 2


@dataclass(frozen=True, eq=False)
class Row:
    """Two or more finds that lie level, from the left. Lengths are flattened."""

    view: View
    finds: list[int]  # their places among the photo's circles
    along: list[float]
    radii: list[float]
    down: float
    radius: float

    @property
    def may_be_cut(self) -> bool:
        """Whether the photo ends too near to show that the tray does."""
        ends = (self.along[0] - 2 * self.radius, self.along[-1] + 2 * self.radius)
        return not all(self.view.shows(along, self.down, self.radius / 2) for along in ends)


def find_view(circles: Sequence[Circle], width: int, height: int) -> View:
    """The tilt and perspective that bring the most neighbours level."""
    square, places = View(width, height), np.array(circles).reshape(-1, 3)
    first, second, weights = _neighbours(places)
    if not weights.size:
        return square
    roll = convergence = 0.0
    for zoom in (1, 1 / 10):
        rolls = roll + zoom * np.linspace(-_MOST_ROLL, _MOST_ROLL, 41)[:, None, None]
        convergences = convergence + 1.5 * zoom * np.linspace(-1, 1, 13)[None, :, None] * _MOST_CONVERGENCE
        convergences = convergences.clip(-_MOST_CONVERGENCE, _MOST_CONVERGENCE)
        _, down, radii = _flatten(square, places, rolls, convergences)
        uneven = (down[..., first] - down[..., second]) / (_LEVEL * (radii[..., first] + radii[..., second]))
        unlike = np.log(radii[..., first] / radii[..., second]) / 0.4
        scores = np.exp(-2 * uneven**2 - unlike**2 / 2) @ weights
        # One row, or a few coils, fit many views equally well. The plainest of them is taken.
        scores -= 0.1 * convergences[..., 0] ** 2 + 0.02 * rolls[..., 0] ** 2
        best = np.unravel_index(scores.argmax(), scores.shape)
        roll, convergence = float(rolls.flat[best[0]]), float(convergences.flat[best[1]])
    return View(width, height, roll, convergence)


def lies_on_its_side(circles: Sequence[Circle]) -> bool:
    """Whether the coils nearly touch from top to bottom, as no two trays can, and not from side to side."""
    places = np.array(circles).reshape(-1, 3)
    first, second, weights = _neighbours(places)
    across, down = np.abs(places[first, :2] - places[second, :2])[weights > 1 / 3.3].T
    return int((down > across).sum()) > 3 + 3 * int((down <= across).sum())


def find_rows(circles: Sequence[Circle], view: View, without: Collection[int] = ()) -> list[Row]:
    """The rows from the top. A ring that is alone, or between two trays, is in none."""
    along, down, radii = view.flatten(np.array(circles).reshape(-1, 3))
    like_sized = np.abs(np.log(radii / radii[:, None])) < math.log(_SIZES)
    offsets = np.abs(down - down[:, None]) / radii[:, None]
    company = like_sized * np.exp(-((offsets / _ON_ROW) ** 2))
    rows, free = [], ~np.isin(np.arange(len(circles)), list(without))
    while free.any():
        seed = int(((company @ free) * free).argmax())
        near = free & like_sized[seed] & (offsets[seed] < _ON_ROW)
        level, radius = float(np.median(down[near])), float(np.median(radii[near]))
        members = np.flatnonzero(free & like_sized[seed] & (np.abs(down - level) < _ON_ROW * radius))
        free[seed] = False
        if len(members) > 1:
            members = members[along[members].argsort()]
            rows.append(
                Row(view, members.tolist(), along[members].tolist(), radii[members].tolist(), level, radius)
            )
            free &= np.abs(down - level) > _LOWEST_TRAY * radius
    return sorted(rows, key=lambda row: row.down)


def _flatten(view: View, circles: Numbers, roll: Any, convergence: Any) -> tuple[Numbers, Numbers, Numbers]:
    x, y = circles[:, 0] - view.width / 2, circles[:, 1] - view.height / 2
    along, down = np.cos(roll) * x + np.sin(roll) * y, np.cos(roll) * y - np.sin(roll) * x
    nearness = 1 + convergence * along / view.reach
    # Turning away squeezes a ring's width by the square, and its height only once.
    return along / nearness, down / nearness, circles[:, 2] / nearness**1.5


def _neighbours(circles: Numbers) -> tuple[NDArray[np.intp], NDArray[np.intp], Numbers]:
    """Pairs of nearby coils, and a weight for each: one over the distance in radii."""
    first, second = np.triu_indices(len(circles), 1)
    radii = (circles[first, 2] + circles[second, 2]) / 2
    apart = np.hypot(*(circles[first, :2] - circles[second, :2]).T) / radii
    near = (apart > 1) & (apart < _NEIGHBOURS)
    return first[near], second[near], 1 / apart[near]
