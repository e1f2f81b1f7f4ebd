"""Decoding a webcam's MJPG frames. OpenCV would fill a torn one out with grey, or repeat the one before."""

import re

import simplejpeg

from fleetlens_models.pictures import Picture

# Many webcams pad every frame by a few bytes, which libjpeg also calls corrupt.
_PADDING = re.compile(r": \d{1,2} extraneous bytes before marker")


def decode_frame(jpeg: bytes) -> Picture | None:
    """None for a frame that is empty, cut short or missing a piece."""
    for strict in (True, False):
        try:
            picture: Picture = simplejpeg.decode_jpeg(jpeg, "BGR", strict=strict)
        except ValueError as error:
            if not _PADDING.search(str(error)):
                return None
        else:
            return picture if jpeg.rstrip(b"\0").endswith(b"\xff\xd9") or strict else None
    return None
