"""Laying pictures out on a sheet."""

from collections.abc import Sequence

import cv2
import numpy as np

from fleetlens_models.pictures import Picture


def captioned(picture: Picture, text: str) -> Picture:
    tile = cv2.copyMakeBorder(picture, 24, 0, 0, 0, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    return cv2.putText(tile, text, (3, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (30, 30, 30), 1, cv2.LINE_AA)


def tiled(tiles: Sequence[Picture], columns: int) -> Picture:
    """Pictures of one size in rows, on white."""
    height, width = (side + 2 for side in tiles[0].shape[:2])
    sheet = np.full((-(-len(tiles) // columns) * height, columns * width, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + height - 2, left : left + width - 2] = tile
    return sheet
