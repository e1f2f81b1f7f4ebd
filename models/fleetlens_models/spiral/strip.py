"""The ring around a coil, unwrapped into a strip. Training and units share this.

Columns run clockwise from 12 o'clock and rows run outward, so turning the coil only slides the strip.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np
from cv2.typing import MatLike

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import REACH

BINS = 40  # directions that the networks score
VERDICTS = ("Readable", "No coil", "Hand", "Glare", "Blurred")

_LEAST_SPREAD = 6  # grey levels: keeps the noise in a blank picture from being stretched into detail


@dataclass(frozen=True, eq=False)
class Form:
    """The shape of one network's strips."""

    rows: int
    columns: int
    overlap: int  # columns repeated at each end, so that convolutions meet no seam
    middle: float  # the middle row's distance from the centre, in radii
    slope: float  # how quickly the rows leave it
    largest_side: int  # a larger crop is halved, since samples would fall too far apart to meet every glint

    @cached_property
    def radii(self) -> np.ndarray:
        """Each row's distance from the centre. They lie closest where the wire usually does."""
        return np.polyval([0.07, 0, self.slope, self.middle], np.linspace(-1, 1, self.rows))

    @cached_property
    def ring(self) -> Floats:
        """Where each pixel of the strip lies, in radii from the centre."""
        angles = (np.arange(-self.overlap, self.columns + self.overlap) + 0.5) * (2 * np.pi / self.columns)
        radii = self.radii[:, None]
        return np.dstack([radii * np.sin(angles), -radii * np.cos(angles)]).astype(np.float32)

    @property
    def recipe(self) -> dict[str, Any]:
        """What a model's card says of its input."""
        sizes = {"rows": self.rows, "columns": self.columns, "overlap": self.overlap}
        return {"form": "polar strip", **sizes, "radii": self.radii.round(3).tolist()}

    def unwrap(self, crop: Picture, *, flipped: bool = False) -> Picture:
        """The strip of a crop with a margin of about 1/8. If `flipped`, of the crop upside down."""
        while min(crop.shape[:2]) > self.largest_side:
            crop = cv2.resize(crop, None, fx=0.5, fy=0.5)
        places, fractions = _places(self, crop.shape[1], crop.shape[0], flipped)
        return cv2.remap(crop, places, fractions, cv2.INTER_LINEAR)


COARSE = Form(rows=32, columns=160, overlap=8, middle=0.97, slope=0.285, largest_side=560)
FINE = Form(rows=40, columns=320, overlap=16, middle=0.95, slope=0.31, largest_side=280)


@lru_cache(maxsize=64)
def _places(form: Form, width: int, height: int, flipped: bool) -> tuple[MatLike, MatLike]:
    sides = np.array([width, height], np.float32)
    ring = form.ring * np.array([1, -1 if flipped else 1], np.float32)
    places = np.clip(ring * (sides / 2 / REACH) + (sides - 1) / 2, 0, sides - 1)
    return cv2.convertMaps(places[..., 0], places[..., 1], cv2.CV_16SC2)


def standardise(strip: Picture) -> tuple[Floats, float]:
    """The network's input, as a batch of one; and the grey level of the strip's brighter parts."""
    planes = cv2.vconcat(cv2.split(strip))
    means, spreads = cv2.meanStdDev(planes)
    level, spread = means.item(), spreads.item()
    gain = 1 / (spread + _LEAST_SPREAD)
    scaled = cv2.addWeighted(planes, gain, planes, 0, -level * gain, dtype=cv2.CV_32F)
    return np.asarray(scaled, np.float32).reshape(1, 3, len(strip), -1), level + 2 * spread
