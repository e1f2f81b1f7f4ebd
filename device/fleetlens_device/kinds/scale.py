"""A line unit's calibration: how long a pixel is, at the height of the fruit."""

from pathlib import Path
from typing import Self

import cv2
import msgspec
import numpy as np

from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import write_atomically
from fleetlens_models.mango.finder import FruitFinder
from fleetlens_models.mango.outline import trace_outline
from fleetlens_models.pictures import Picture

FILE = "scale.json"
SHORTEST_PIXELS = 40  # below this, one pixel's doubt is too large a share

Ends = tuple[complex, complex]


class Scale(msgspec.Struct):
    mm_per_pixel: float
    size: tuple[int, int]  # of the picture that it was measured in
    format: int = 1

    def fits(self, picture: Picture) -> bool:
        return sorted(self.size) == sorted(picture.shape[:2])

    def save(self, folder: Path) -> None:
        write_atomically(folder / FILE, msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        try:
            return msgspec.json.decode((folder / FILE).read_bytes(), type=cls)
        except (OSError, ValueError):
            return None


def find_ends(picture: Picture) -> Ends:
    """The two ends of the one thing that lies on the belt: a fruit, or else a card, a block or a ball."""
    fruit = FruitFinder().find(picture)
    patch = _patch_of(picture)
    # The finder may take a card for a fruit, but no fruit fills the corners of its box.
    if patch is not None and (not fruit or _is_oblong(patch)):
        (x, y), (width, height), degrees = cv2.minAreaRect(patch)
        length, turn = max(width, height) + 1, np.radians(degrees + (90 if height > width else 0))
    elif len(fruit) == 1:
        x, y, _, _, turn = oval = fruit[0].oval
        length = trace_outline(picture, oval, 0).length
    else:
        raise FleetlensError(
            f"{len(fruit)} fruit are in view" if fruit else "nothing stands out from the belt"
        )
    half = complex(np.cos(turn), np.sin(turn)) * length / 2
    ends = (complex(x, y) - half, complex(x, y) + half)
    if not all(2 < end.real < picture.shape[1] - 3 and 2 < end.imag < picture.shape[0] - 3 for end in ends):
        raise FleetlensError("the object is not wholly in view")
    if length < SHORTEST_PIXELS:
        raise FleetlensError("the object is too small to measure by")
    return ends


def _patch_of(picture: Picture) -> Picture | None:
    """The outline of the largest patch that differs from the belt and is clear of the picture's edges."""
    smooth = cv2.medianBlur(picture, 5).astype(np.float32)
    apart = np.linalg.norm(smooth - np.median(smooth[::4, ::4], axis=(0, 1)), axis=2)
    shades = np.minimum(apart / 2, 255).astype(np.uint8)
    level = max(cv2.threshold(shades, 0, 1, cv2.THRESH_OTSU)[0], 20)
    patches, _ = cv2.findContours((shades > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    far_corner = np.array(picture.shape[1::-1]) - 1
    inside = [patch for patch in patches if patch.min() > 0 and (patch < far_corner).all()]
    return max(inside, key=cv2.contourArea, default=None)


def _is_oblong(patch: Picture) -> bool:
    width, height = cv2.minAreaRect(patch)[1]
    return cv2.contourArea(patch) > 0.92 * width * height > SHORTEST_PIXELS**2 / 2
