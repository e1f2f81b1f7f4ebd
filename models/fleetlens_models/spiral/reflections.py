"""Telling a coil from its image in the cabinet's glossy side wall, which the networks take for another."""

import cv2

from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.geometry import Circle, crop_around
from fleetlens_models.spiral.layout import in_a_row

_LEAST_GAP = 1.15  # of the tray's own spacing: the wall stands a little off the last slot
_MOST_CONTRAST = 0.5  # of the coil's own
_LEAST_LIKENESS = 0.5  # a correlation
_SIDE, _PLAY = 16, 2  # a thumbnail's pixels, and those by which two may be out of step


def is_reflection(picture: Picture, ring: Circle, rings: list[Circle]) -> bool:
    """It lies beyond a gap at the end of a row, and is a faint mirror image of its neighbour."""
    row = sorted(
        (other for other in rings if in_a_row(ring, [other])), key=lambda other: abs(other.x - ring.x)
    )
    if len(row) < 2 or len({other.x > ring.x for other in row}) > 1:
        return False
    neighbour, beyond = row[:2]
    if abs(ring.x - neighbour.x) < _LEAST_GAP * abs(neighbour.x - beyond.x):
        return False
    image, mirrored = _thumbnail(picture, ring), cv2.flip(_thumbnail(picture, neighbour), 1)
    likeness = cv2.matchTemplate(image, mirrored[_PLAY:-_PLAY, _PLAY:-_PLAY], cv2.TM_CCOEFF_NORMED).max()
    return bool(image.std() < _MOST_CONTRAST * mirrored.std() and likeness > _LEAST_LIKENESS)


def _thumbnail(picture: Picture, ring: Circle) -> Picture:
    """Mostly of the product, since any two rings look alike."""
    inside = crop_around(picture, ring._replace(radius=0.8 * ring.radius))
    return cv2.resize(inside, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
