"""Finding every coil in a picture of a slot, a tray or a cabinet."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats, Model, ModelError
from fleetlens_models.spiral import pyramid
from fleetlens_models.spiral.classifier import UNCLEAR, CoilClassifier
from fleetlens_models.spiral.geometry import Circle, crop_around
from fleetlens_models.spiral.pyramid import STRIDE, USUAL_RADIUS

_BAND, _BAND_OVERLAP = 512, 48  # rows: a large photo goes through in bands, to bound the memory
_PATCH = 81  # the side of a second look, whose middle pixel is a cell
_SECOND_LOOKS = ((20, 1), (25, -1))  # the radius shown, and -1 for mirrored
_LEAST_SIZE = 0.42  # of one coil against another in the same picture
_MOST_CANDIDATES = 600  # a full cabinet has under 100 coils

Find = tuple[float, Circle]  # a score from 0 to 1, and a place


class CoilLocator:
    """Proposes rings at every size, looks again at each, and lets the classifier veto the doubtful."""

    def __init__(self, path: Path | None = None, classifier: CoilClassifier | None = None) -> None:
        self.model = Model("locator", path)
        if self.model.card.input != pyramid.RECIPE:
            raise ModelError(f"{self.model.path} wants pictures in a form that this Fleetlens cannot make")
        self.classifier = classifier or CoilClassifier()

    def locate(self, picture: Picture) -> list[Circle]:
        """The coils whose front turns are mostly in view, in reading order."""
        limits = self.model.card.thresholds
        levels = list(pyramid.levels(picture))
        proposed = [
            find for level, span in levels for find in self._propose(level, span, limits["candidate"])
        ]
        found = []
        for _, rough in _strongest_apart(sorted(proposed, reverse=True)[:_MOST_CANDIDATES]):
            score, circle = self._look_again([(picture, 1.0), *levels], rough)
            if score < limits["likely"] or not _mostly_inside(circle, picture):
                continue
            if score >= limits["sure"] or self._looks_readable(crop_around(picture, circle)):
                found.append((score, circle))
        return reading_order([circle for _, circle in _strongest_apart(_of_a_size(found))])

    def _looks_readable(self, crop: Picture) -> bool:
        return self.classifier.classify(crop).reason in (None, UNCLEAR)

    def _propose(self, level: Picture, span: float, least: float) -> Iterator[Find]:
        for start in range(0, len(level), _BAND):
            top = max(start - _BAND_OVERLAP, 0)
            cells = self.model.run(pyramid.as_input([level[top : start + _BAND + _BAND_OVERLAP]]))[0][0]
            peaks = (cells[0] >= least) & (cells[0] == cv2.dilate(cells[0], np.ones((3, 3), np.uint8)))
            for row, column in np.argwhere(peaks).tolist():
                if start <= top + row * STRIDE < start + _BAND:
                    score, (x, y, radius) = _read_cell(cells, row, column)
                    yield score, Circle((x + 0.5) * span - 0.5, (top + y + 0.5) * span - 0.5, radius * span)

    def _look_again(self, levels: list[tuple[Picture, float]], rough: Circle) -> Find:
        """The mean of several centred views: steadier than the first find, in both score and place."""
        patches = [_patch(levels, rough, radius, mirror) for radius, mirror in _SECOND_LOOKS]
        middle, looks = _PATCH // 2, []
        results = self.model.run(pyramid.as_input(patches))[0]
        for cells, (shown, mirror) in zip(results, _SECOND_LOOKS, strict=True):
            score, (x, y, radius) = _read_cell(cells, middle // STRIDE, middle // STRIDE)
            looks.append(
                (score, *np.multiply([(x - middle) * mirror, y - middle, radius], rough.radius / shown))
            )
        scores, places = np.array(looks)[:, 0], np.array(looks)[:, 1:]
        right, down, radius = np.average(places, axis=0, weights=scores + 1e-6).tolist()
        return float(scores.mean()), Circle(rough.x + right, rough.y + down, radius)


def reading_order(circles: list[Circle]) -> list[Circle]:
    """Rows from the top, each from the left. Rows are followed coil by coil, so a tilted one stays whole."""
    rows: list[list[Circle]] = []
    for circle in sorted(circles):
        nearest = min(rows, key=lambda row: abs(row[-1].y - circle.y), default=None)
        if nearest and abs(nearest[-1].y - circle.y) < 0.6 * (nearest[-1].radius + circle.radius):
            nearest.append(circle)
        else:
            rows.append([circle])
    rows.sort(key=lambda row: sum(circle.y for circle in row) / len(row))
    return [circle for row in rows for circle in row]


def _read_cell(cells: Floats, row: int, column: int) -> Find:
    score, right, down, size = cells[:, row, column].tolist()
    return score, Circle((column + right) * STRIDE, (row + down) * STRIDE, USUAL_RADIUS * math.exp(size))


def _patch(levels: list[tuple[Picture, float]], circle: Circle, shown: float, mirror: int) -> Picture:
    sharp_enough = [level for level in levels if circle.radius / level[1] >= shown]
    level, span = sharp_enough[-1] if sharp_enough else levels[0]
    step, middle = circle.radius / span / shown, _PATCH // 2
    x, y = (circle.x + 0.5) / span - 0.5, (circle.y + 0.5) / span - 0.5
    view = np.array([[step * mirror, 0, x - step * mirror * middle], [0, step, y - step * middle]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(level, view, (_PATCH, _PATCH), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _strongest_apart(finds: list[Find]) -> list[Find]:
    """Coils do not overlap, so of like-sized finds that do, only the best stands."""
    kept: list[Find] = []
    for score, circle in sorted(finds, reverse=True):
        if not any(_clash(circle, other) for _, other in kept):
            kept.append((score, circle))
    return kept


def _clash(first: Circle, second: Circle) -> bool:
    small, large = sorted((first.radius, second.radius))
    return small > _LEAST_SIZE * large and math.dist(first[:2], second[:2]) < 0.7 * (small + large)


def _of_a_size(finds: list[Find]) -> list[Find]:
    """A machine's coils are much of a size. Far smaller rings are biscuits and badges on the packets."""
    if not finds:
        return []
    radii = [circle.radius for _, circle in finds]
    weights = [score**4 * circle.radius for score, circle in finds]
    usual = np.quantile(radii, 0.5, weights=weights, method="inverted_cdf")
    return [find for find in finds if _LEAST_SIZE < find[1].radius / usual < 1 / _LEAST_SIZE]


def _mostly_inside(circle: Circle, picture: Picture) -> bool:
    height, width = picture.shape[:2]
    return min(circle.x, circle.y, width - circle.x, height - circle.y) >= 0.6 * circle.radius
