"""Finding the one coil that a picture is of, whether or not it was cropped."""

import math
from functools import cached_property

import cv2

from fleetlens_core.vocabulary import UNSURE
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral import paper_view
from fleetlens_models.spiral.classifier import TOO_DARK, CoilAnswer, CoilClassifier
from fleetlens_models.spiral.geometry import REACH, Circle
from fleetlens_models.spiral.locator import CoilLocator

SEARCH_SIDE = 480  # a coil held up to the camera is large, so a small copy of the frame will do

_WIDER_SEARCH_SIDE = 1280
_FILLS = 0.2  # radii by which a coil may be off in centre or size, and still be what was cropped


def filling(picture: Picture) -> Circle:
    """The coil whose crop is the middle square of the picture."""
    height, width = picture.shape[:2]
    return Circle(width / 2, height / 2, max(min(height, width) / 2 / REACH, 1))


def is_crop(picture: Picture) -> bool:
    """No camera's frame is square, so a square picture is most likely the crop of one coil."""
    height, width = picture.shape[:2]
    return bool(max(height, width) < 1.15 * min(height, width))


class Aim:
    """The locator is loaded when it is first needed, which for clear crops is never."""

    def __init__(self, classifier: CoilClassifier | None = None) -> None:
        self._given = classifier

    @cached_property
    def locator(self) -> CoilLocator:
        return CoilLocator(classifier=self._classifier)

    def nearest(self, picture: Picture, side: int = SEARCH_SIDE) -> Circle | None:
        """The coil nearest the middle, sought in a copy that is at most `side` pixels long."""
        middle, scale = filling(picture), min(side / max(picture.shape[:2]), 1)
        size = [max(round(length * scale), 1) for length in picture.shape[1::-1]]
        small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        found = [Circle(*(length / scale for length in circle)) for circle in self.locator.locate(small)]
        return min(found, key=lambda circle: math.dist(circle[:2], middle[:2]), default=None)

    def classify(self, picture: Picture) -> CoilAnswer:
        """Judge a crop around one coil, or else the coil nearest the middle of a wider picture."""
        classifier = self._classifier
        if classifier.model.card.architecture == paper_view.ARCHITECTURE:  # it makes its own crop
            return classifier.classify(picture)
        as_crop = classifier.classify(picture) if is_crop(picture) else None
        if as_crop and (as_crop.label != UNSURE or as_crop.reason == TOO_DARK):
            return as_crop
        found = self.nearest(picture)
        if not found and max(picture.shape[:2]) > SEARCH_SIDE:
            found = self.nearest(picture, _WIDER_SEARCH_SIDE)
        middle = filling(picture)
        if found and not (as_crop and math.dist(found, middle) < _FILLS * middle.radius):
            return classifier.classify_near(picture, [found])[0]
        return as_crop or classifier.classify(picture)

    @cached_property
    def _classifier(self) -> CoilClassifier:
        return self._given or CoilClassifier()
