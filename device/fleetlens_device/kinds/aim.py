"""Reading the label that a camera is pointed at."""

import cv2

from fleetlens_device.kinds.sizing import fitted
from fleetlens_models.pictures import Picture

LABEL_SIDE = 720  # a larger copy would take a handheld past 120 MB


def read_qr(picture: Picture) -> str:
    """The text of a QR code in view, or nothing."""
    try:
        return cv2.QRCodeDetector().detectAndDecode(fitted(picture, LABEL_SIDE))[0]
    except (cv2.error, UnicodeError):
        return ""
