"""Noticing that part of a view has changed, and that a whole view has shifted."""

import cv2
import numpy as np

from fleetlens_device.kinds.sizing import fitted
from fleetlens_models.pictures import Picture

_SIDE = 48
_CHANGE = 14  # grey levels; noise is well under this once pixels are averaged
_CHANGED_PIXELS = 3
_SKETCH_SIDE = 320
_LEAST_MATCH = 0.12  # unrelated views score under half of this


class Stillness:
    """Compares each picture with the last one that differed, so that slow movement adds up."""

    def __init__(self) -> None:
        self._anchor: Picture | None = None

    def moved(self, picture: Picture) -> bool:
        # Two steps, since averaging is quick only at a whole ratio.
        near = cv2.resize(picture, (3 * _SIDE, 3 * _SIDE), interpolation=cv2.INTER_NEAREST)
        small = cv2.resize(
            cv2.cvtColor(near, cv2.COLOR_BGR2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
        )
        if self._anchor is not None:
            # A lamp that flickers is no movement.
            gain = (cv2.mean(self._anchor)[0] + 1) / (cv2.mean(small)[0] + 1)
            change = cv2.absdiff(cv2.convertScaleAbs(small, alpha=gain), self._anchor)
            if np.count_nonzero(change > _CHANGE) < _CHANGED_PIXELS:
                return False
        self._anchor = small
        return True


def sketch(picture: Picture) -> Picture:
    """A small grey copy, enough to measure a shift by."""
    return fitted(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), _SKETCH_SIDE)


def shift_from(reference: Picture, picture: Picture) -> complex | None:
    """How far right and down a picture's view lies from a sketch, or None if they are not alike."""
    current = sketch(picture)
    window = cv2.createHanningWindow(current.shape[::-1], cv2.CV_32F)
    before, after = ((view - np.float32(view.mean())) * window for view in (reference, current))
    (right, down), match = cv2.phaseCorrelate(before, after)
    scale: float = picture.shape[1] / current.shape[1]
    return complex(right, down) * scale if match >= _LEAST_MATCH else None
