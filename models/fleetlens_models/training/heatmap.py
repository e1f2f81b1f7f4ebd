"""Showing where a network looked."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fleetlens_models.pictures import Picture

STRONGEST_TINT = 0.6


def overlay(picture: Picture, heat: NDArray[np.floating[Any]]) -> Picture:
    """Tint `picture` from blue to red by `heat`, stretched to fit. Cold parts stay nearly as they are."""
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    height, width = picture.shape[:2]
    level = np.maximum(cv2.resize(np.nan_to_num(heat).astype(np.float32), (width, height)), 0)
    level /= max(float(level.max()), 1e-12)
    colours = cv2.applyColorMap((level * 255).astype(np.uint8), cv2.COLORMAP_TURBO)
    tint = (STRONGEST_TINT * (0.25 + 0.75 * np.sqrt(level))).astype(np.float32)
    return cv2.blendLinear(picture, colours, 1 - tint, tint)
