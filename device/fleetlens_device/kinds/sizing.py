"""Making a smaller copy of a picture."""

import cv2

from fleetlens_models.pictures import Picture

SHORTEST_SIDE = 16  # the least that the backend stores


def fitted(picture: Picture, longest_side: int) -> Picture:
    height, width = picture.shape[:2]
    scale = min(longest_side / max(height, width), 1)
    size = (max(round(width * scale), SHORTEST_SIDE), max(round(height * scale), SHORTEST_SIDE))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
