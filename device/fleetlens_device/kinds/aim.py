"""Finding the coil, or the label, that a camera is pointed at."""

import math
from functools import cached_property

import cv2

from fleetlens_device.kinds.sizing import fitted
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.geometry import REACH, Circle
from fleetlens_models.spiral.locator import CoilLocator

SEARCH_SIDE = 480  # a coil held up to the camera is large, so a small copy of the frame will do
LABEL_SIDE = 720  # a larger copy would take a handheld past 120 MB


def filling(picture: Picture) -> Circle:
    """The coil whose crop is the middle square of the picture."""
    height, width = picture.shape[:2]
    return Circle(width / 2, height / 2, max(min(height, width) / 2 / REACH, 1))


def is_crop(picture: Picture) -> bool:
    """No camera's frame is square, so a square picture is already the crop of one coil."""
    height, width = picture.shape[:2]
    return bool(max(height, width) < 1.15 * min(height, width))


def read_qr(picture: Picture) -> str:
    """The text of a QR code in view, or nothing."""
    try:
        return cv2.QRCodeDetector().detectAndDecode(fitted(picture, LABEL_SIDE))[0]
    except (cv2.error, UnicodeError):
        return ""


class Aim:
    @cached_property
    def locator(self) -> CoilLocator:
        return CoilLocator()

    def nearest(self, picture: Picture) -> Circle | None:
        """The coil nearest the middle."""
        middle = filling(picture)
        small = fitted(picture, SEARCH_SIDE)
        scale = small.shape[1] / picture.shape[1]
        found = [Circle(*(length / scale for length in circle)) for circle in self.locator.locate(small)]
        return min(found, key=lambda circle: math.dist(circle[:2], middle[:2]), default=None)
