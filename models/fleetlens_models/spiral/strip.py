"""The ring around a coil, unwrapped into a strip. Training and units share this.

Columns run clockwise from 12 o'clock and rows run outward, so turning the coil only slides the strip.
"""

from functools import lru_cache

import cv2
import numpy as np
from cv2.typing import MatLike

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import REACH

ROWS = 32
COLUMNS = 160
OVERLAP = 8  # columns repeated at each end, so that convolutions meet no seam
# Each row's distance from the centre, in radii. They lie closest where the wire usually does.
RADII = np.polyval([0.07, 0, 0.285, 0.97], np.linspace(-1, 1, ROWS))
BINS = 40  # directions that the network scores
VERDICTS = ("Readable", "No coil", "Hand", "Glare", "Blurred")
RECIPE = {
    "form": "polar strip",
    "rows": ROWS,
    "columns": COLUMNS,
    "overlap": OVERLAP,
    "radii": RADII.round(3).tolist(),
}

_LEAST_SPREAD = 6  # grey levels: keeps the noise in a blank picture from being stretched into detail
_LARGEST_SIDE = 560  # beyond this, samples fall too far apart to meet every glint


def _ring() -> Floats:
    angles = (np.arange(-OVERLAP, COLUMNS + OVERLAP) + 0.5) * (2 * np.pi / COLUMNS)
    radii = RADII[:, None]
    return np.dstack([radii * np.sin(angles), -radii * np.cos(angles)]).astype(np.float32)


RING = _ring()  # where each pixel of the strip lies, in radii from the centre


def unwrap(crop: Picture, size: float = 1) -> Picture:
    """The strip of a crop with a margin of about 1/8. `size` scales the radius that this implies."""
    while min(crop.shape[:2]) > _LARGEST_SIDE:
        crop = cv2.resize(crop, None, fx=0.5, fy=0.5)
    places, fractions = _places(crop.shape[1], crop.shape[0], size)
    return cv2.remap(crop, places, fractions, cv2.INTER_LINEAR)


@lru_cache(maxsize=256)
def _places(width: int, height: int, size: float) -> tuple[MatLike, MatLike]:
    sides = np.array([width, height], np.float32)
    places = np.clip(RING * (size * sides / 2 / REACH) + (sides - 1) / 2, 0, sides - 1)
    return cv2.convertMaps(places[..., 0], places[..., 1], cv2.CV_16SC2)


def standardise(strip: Picture) -> tuple[Floats, float]:
    """The network's input, as a batch of one; and the grey level of the strip's brighter parts."""
    planes = cv2.vconcat(cv2.split(strip))
    means, spreads = cv2.meanStdDev(planes)
    level, spread = means.item(), spreads.item()
    gain = 1 / (spread + _LEAST_SPREAD)
    scaled = cv2.addWeighted(planes, gain, planes, 0, -level * gain, dtype=cv2.CV_32F)
    return np.asarray(scaled, np.float32).reshape(1, 3, ROWS, -1), level + 2 * spread
