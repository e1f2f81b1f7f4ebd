"""Painted cabinets, as a phone's photos of them."""

import io
import math
from functools import cache

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from fleetlens_models.painters.coils import paint_tray

FINE = ((5, 350, 80, 10, 280), (355, 15, 0, 270, 20), (90, 5, 345, 10, 0), (10, 275, 0, 350, 85))
NAMES = [f"{tray}{place}" for tray in "ABCD" for place in range(1, 6)]


def tips(**slipped):
    """The angle of each coil, by name."""
    return dict(zip(NAMES, (tip for tray in FINE for tip in tray), strict=True)) | slipped


@cache
def cabinet(**slipped):
    """Four trays of five, with room round them. The coils that are named rest at the angles given."""
    angles = list(tips(**slipped).values())
    picture, _ = paint_tray(3, [angles[first : first + 5] for first in range(0, 20, 5)], (900, 1100))
    return cv2.copyMakeBorder(picture, 250, 250, 150, 150, cv2.BORDER_CONSTANT, value=(35, 35, 35))


def aslant(picture, roll, yaw):
    """As seen by a phone that is tilted, and held to one side, by so many degrees."""
    height, width = picture.shape[:2]
    lens = np.array([[1.1 * height, 0, width / 2], [0, 1.1 * height, height / 2], [0, 0, 1]])
    turn = cv2.Rodrigues(np.array([0, 0, math.radians(roll)]))[0]
    turn = turn @ cv2.Rodrigues(np.array([0, math.radians(yaw), 0]))[0]
    turn[:, 2] = (0, 0, 1)
    return cv2.warpPerspective(picture, lens @ turn @ np.linalg.inv(lens), (width, height))


def photo(picture, taken=None, offset=None, kind="JPEG"):
    """The file as a phone writes it: on its side, with a tag to say so, and with the place of taking."""
    tags = Image.Exif()
    tags[Base.Orientation] = 6
    tags.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (51.0, 30.0, 0.0)})
    if taken:
        tags.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    if offset:
        tags.get_ifd(IFD.Exif)[Base.OffsetTimeOriginal] = offset
    options = {"quality": 92}
    if kind == "HEIF":
        from pillow_heif import register_heif_opener

        register_heif_opener()
        options = {"quality": 70, "enc_params": {"preset": "ultrafast"}}
    file = io.BytesIO()
    Image.fromarray(np.rot90(picture[..., ::-1])).save(file, kind, exif=tags.tobytes(), **options)
    return file.getvalue()
