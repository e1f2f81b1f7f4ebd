"""Keeping a mounted unit's crops on its coils when the camera is nudged."""

import statistics

from fleetlens_core.errors import FleetlensError
from fleetlens_device.kinds.calibration import Calibration
from fleetlens_device.kinds.motion import shift_from, sketch
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.geometry import Circle

# In radii. Coils are over two radii apart, so within this a coil cannot be taken for its neighbour.
MOST_FOLLOWED = 0.75
LEAST_NOTICED = 0.03


class Alignment:
    def __init__(self, calibration: Calibration) -> None:
        self.circles = [coil.circle for coil in calibration.coils]  # where the coils are now
        self.calibration = calibration
        self._radius = statistics.median(circle.radius for circle in self.circles)
        self._shift = 0j
        self._reference = calibration.sketch()
        self._reference_shift = 0j

    def follow(self, picture: Picture, classifier: CoilClassifier) -> bool:
        """Move `circles` with the view. False if it has moved too far, or cannot be recognised."""
        shift = None if self._reference is None else shift_from(self._reference, picture)
        if shift is None:
            return self._accept_restocking(picture, classifier)
        shift += self._reference_shift
        if abs(shift) > MOST_FOLLOWED * self._radius:
            return False
        if abs(shift - self._shift) < LEAST_NOTICED * self._radius:
            return True
        height, width = picture.shape[:2]
        circles = [
            Circle(x + shift.real, y + shift.imag, radius)
            for x, y, radius in (coil.circle for coil in self.calibration.coils)
        ]
        if not all(0 <= x <= width and 0 <= y <= height for x, y, _ in circles):
            return False
        self.circles, self._shift = circles, shift
        return True

    def _accept_restocking(self, picture: Picture, classifier: CoilClassifier) -> bool:
        """New products change the whole view. If the coils are still in their places, nothing has moved."""
        try:
            answers = classifier.classify_at(picture, self.circles)
        except FleetlensError:
            return False
        if sum(answer.reason is None for answer in answers) < 0.7 * len(answers):
            return False
        self._reference, self._reference_shift = sketch(picture), self._shift
        return True
