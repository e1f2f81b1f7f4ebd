"""Where a coil lies in a picture, and the crop around it."""

from typing import NamedTuple

import cv2

from fleetlens_core.errors import FleetlensError
from fleetlens_models.pictures import Picture

REACH = 4 / 3  # half a crop's side, in radii: this leaves the paper's margin of 1/8


class Circle(NamedTuple):
    """The front turn of a coil, in pixels."""

    x: float
    y: float
    radius: float


def crop_around(frame: Picture, circle: Circle) -> Picture:
    """The square around a coil, with the frame's edge repeated where it overhangs."""
    height, width = frame.shape[:2]
    x, y, radius = circle
    if not (0 <= x <= width and 0 <= y <= height and 1 <= radius <= max(height, width)):
        raise FleetlensError(
            f"a coil at {x:.0f}, {y:.0f} of radius {radius:.0f} is not within the {width}x{height} picture"
        )
    side = round(2 * REACH * radius)
    left, top = round(x - side / 2), round(y - side / 2)
    overhang = (-top, top + side - height, -left, left + side - width)
    if max(overhang) <= 0:
        return frame[top : top + side, left : left + side]
    above, below, before, after = (max(pixels, 0) for pixels in overhang)
    inside = frame[top + above : top + side, left + before : left + side]
    return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)
