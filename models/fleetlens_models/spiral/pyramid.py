"""A picture at halving sizes, so that every coil is of the locator's size in one of them."""

from collections.abc import Iterator

import cv2
import numpy as np

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats

STRIDE = 8  # pixels to each of the locator's cells; the first cell lies on pixel 0
SEEN_RADII = (14, 28)  # what it is asked to find in each level
USUAL_RADIUS = 20  # it gives sizes as the logarithm of their ratio to this
SMALLEST_RADIUS = 25  # in the picture itself
RECIPE = {"form": "log pyramid", "stride": STRIDE, "radii": list(SEEN_RADII)}

_MOST_RADII = 160  # along a picture. A whole machine is about 45 tall, so a large photo needs no finer search
# On a log scale a coil on the dim bottom tray has the same contrast as one under the lamp.
_LOG = (np.log(np.arange(256) + 16) - 4.3).astype(np.float32)


def levels(picture: Picture) -> Iterator[tuple[Picture, float]]:
    """Each level, and how many of the picture's pixels one of its own spans."""
    span, shrink = 1.0, SEEN_RADII[0] / max(SMALLEST_RADIUS, max(picture.shape[:2]) / _MOST_RADII)
    while shrink < 0.3 and min(picture.shape[:2]) > 1:  # one long step would skip thin wire
        picture, span, shrink = cv2.resize(picture, None, fx=0.5, fy=0.5), 2 * span, 2 * shrink
    while min(picture.shape[:2]) * shrink >= 2 * SEEN_RADII[0]:
        picture, span = cv2.resize(picture, None, fx=shrink, fy=shrink), span / shrink
        yield picture, span
        shrink = 0.5


def as_input(pictures: list[Picture]) -> Floats:
    """Pictures of one size as a batch."""
    batch = np.empty((len(pictures), 3, *pictures[0].shape[:2]), np.float32)
    for planes, picture in zip(batch, pictures, strict=True):
        for plane, channel in zip(planes, cv2.split(picture), strict=True):
            cv2.LUT(channel, _LOG, plane)
    return batch
