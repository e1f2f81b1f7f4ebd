"""How the spiral paper prepares a picture for its network."""

import cv2
import numpy as np

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats

ARCHITECTURE = "paper-resnet-10"
FRAME = (1280, 720)
CROP = 420
SIDE = 160


def paper_crop(picture: Picture, *, left: bool = False) -> Picture:
    """The middle 420x420 of a 1280x720 capture, mirrored for a left coil. Other sizes count as cropped."""
    if picture.shape[1::-1] == FRAME:
        x, y = ((length - CROP) // 2 for length in FRAME)
        picture = picture[y : y + CROP, x : x + CROP]
    return cv2.flip(picture, 1) if left else picture


def shrink(crop: Picture) -> Picture:
    """160x160 and grey."""
    return cv2.resize(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), (SIDE, SIDE))


def normalise(greys: Picture, mean: float, deviation: float) -> Floats:
    """One shrunk picture, or a stack of them, as a batch."""
    batch = greys.astype(np.float32).reshape(-1, 1, SIDE, SIDE)
    batch -= mean
    batch *= 1 / deviation
    return batch
