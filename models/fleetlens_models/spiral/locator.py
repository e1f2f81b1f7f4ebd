"""Finding every coil in a picture of a slot, a tray or a cabinet."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats, Model, ModelError
from fleetlens_models.spiral import pyramid
from fleetlens_models.spiral.classifier import CoilAnswer, CoilClassifier, Glance
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.layout import ROW_SIZE, Find, in_a_row, of_a_size, strongest_apart
from fleetlens_models.spiral.pyramid import STRIDE, USUAL_RADIUS
from fleetlens_models.spiral.reflections import is_reflection

_BAND, _BAND_OVERLAP = 512, 48  # rows: a large photo goes through in bands, to bound the memory
_PATCH = 81  # the side of a second look, whose middle pixel is a cell
_SECOND_LOOKS = ((20, 1), (25, -1))  # the radius shown, and -1 for mirrored
_MOST_CANDIDATES = 600  # a full cabinet has under 100 coils
_POSSIBLE, _SURE = 1.0, 8.0  # the log odds of a coil, by the locator and the classifier together
_FAINTEST = 0.01  # the score at which a ring in a row of coils is still shown to the classifier
_CLOSE = 0.1  # of the picture's shorter side: the radius of a coil in a close view


class CoilLocator:
    """Proposes rings at every size, and keeps those that the classifier and the layout bear out."""

    def __init__(self, path: Path | None = None, classifier: CoilClassifier | None = None) -> None:
        self.model = Model("locator", path)
        if self.model.card.input != pyramid.RECIPE:
            raise ModelError(f"{self.model.path} wants pictures in a form that this Fleetlens cannot make")
        self.classifier = classifier or CoilClassifier()

    def locate(self, picture: Picture) -> list[Circle]:
        """The coils whose front turns are mostly in view, in reading order."""
        return [glance.circle for glance in self._find(picture)]

    def survey(self, picture: Picture) -> dict[Circle, CoilAnswer]:
        """The same, each with its answer."""
        return {glance.circle: self.classifier.conclude(glance) for glance in self._find(picture)}

    def _find(self, picture: Picture) -> list[Glance]:
        limits = self.model.card.thresholds
        levels = list(pyramid.levels(picture))
        proposed = [
            find for level, span in levels for find in self._propose(level, span, limits["candidate"])
        ]
        # Rings of another size stay for now, since a bold logo would otherwise hide the coil before it.
        rough = strongest_apart(sorted(proposed, reverse=True)[:_MOST_CANDIDATES], ROW_SIZE)
        finds = [self._look_again([(picture, 1.0), *levels], circle) for _, circle in rough]
        finds = [find for find in finds if _mostly_inside(find[1], picture)]
        glances: dict[Circle, Glance] = {}

        def weigh(score: float, circle: Circle) -> float:
            glances[circle] = self.classifier.glance(picture, circle)
            return _log_odds(score) + _log_odds(glances[circle].chance_of_coil)

        evidence = {circle: weigh(score, circle) for score, circle in finds if score >= limits["likely"]}
        sure = _at_least(_SURE, evidence)
        faint = [find for find in finds if _FAINTEST <= find[0] < limits["likely"]]
        evidence |= {circle: weigh(score, circle) for score, circle in faint if in_a_row(circle, sure)}
        rings = reading_order(_coils_among(evidence, min(picture.shape[:2])))
        return [glances[ring] for ring in rings if not is_reflection(picture, ring, rings)]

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


def _coils_among(evidence: dict[Circle, float], picture_side: int) -> list[Circle]:
    """A doubtful ring stands beside a sure one, or if the picture is plainly of it. Alone it is a logo."""

    def apart(circles: Iterable[Circle]) -> list[Circle]:
        return [circle for _, circle in strongest_apart([(evidence[circle], circle) for circle in circles])]

    sized = of_a_size(_at_least(_POSSIBLE, evidence), _at_least(_SURE, evidence))
    sure = apart(circle for circle in sized if evidence[circle] >= _SURE)
    return apart(
        circle
        for circle in sized
        if circle in sure or in_a_row(circle, sure) or (not sure and circle.radius > _CLOSE * picture_side)
    )


def _at_least(least: float, evidence: dict[Circle, float]) -> list[Circle]:
    return [circle for circle, odds in evidence.items() if odds >= least]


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


def _log_odds(chance: float) -> float:
    """Capped, so that neither network alone can outweigh the other's firm no."""
    return math.log((chance + 0.002) / (1.002 - chance))


def _mostly_inside(circle: Circle, picture: Picture) -> bool:
    height, width = picture.shape[:2]
    return min(circle.x, circle.y, width - circle.x, height - circle.y) >= 0.6 * circle.radius
