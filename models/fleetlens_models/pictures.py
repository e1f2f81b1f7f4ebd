"""Finding, reading and writing picture files."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike

from fleetlens_core.errors import FleetlensError

Picture = MatLike  # height x width x BGR, uint8

# HEIC is listed so that an iPhone's photos are named as unreadable, not passed over in silence.
SUFFIXES = frozenset({".avif", ".bmp", ".heic", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_FILE_BYTES = 200 * 2**20

_LARGE_FILE_BYTES = 300_000
_SHRINKING = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}


class PictureError(FleetlensError):
    """A picture cannot be read or written."""


def find_pictures(paths: Iterable[Path]) -> Iterator[Path]:
    """Each named file, and the pictures anywhere under each named folder, hidden ones apart."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for found in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.suffix.lower() in SUFFIXES and not hidden and not found.is_dir():
                yield found


def read_picture(path: Path, enough: int | None = None) -> Picture:
    """The picture, turned upright by its EXIF tag.

    With `enough`, a large JPEG may be shrunk as it loads, but never below that many pixels a side.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise PictureError(f"{path}: {error.strerror}") from error
    if not 0 < len(content) <= MAX_FILE_BYTES:
        raise PictureError(f"{path}: the file is {'over 200 MB' if content else 'empty'}")
    try:
        # Unlike imread, imdecode refuses a half-written JPEG.
        picture = cv2.imdecode(np.frombuffer(content, np.uint8), _decoding_mode(content, enough))
    except cv2.error as error:
        raise PictureError(f"{path}: the picture is over 120 megapixels") from error
    if picture is None:
        raise PictureError(f"{path}: not a whole JPEG, PNG, WebP, TIFF or BMP picture")
    return picture


def _decoding_mode(content: bytes, enough: int | None) -> int:
    if enough is None or len(content) < _LARGE_FILE_BYTES:
        return cv2.IMREAD_COLOR
    from PIL.JpegImagePlugin import JpegImageFile  # OpenCV cannot read a header alone

    try:
        shorter = min(JpegImageFile(io.BytesIO(content)).size)
    except (OSError, SyntaxError):  # Pillow's word for another format
        return cv2.IMREAD_COLOR
    return next((mode for by, mode in _SHRINKING.items() if shorter // by >= enough), cv2.IMREAD_COLOR)


def encode_jpeg(picture: Picture, quality: int = 88) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_picture(path: Path, picture: Picture) -> None:
    """Save in the format that the file's ending names, making its folder if need be."""
    if not cv2.haveImageWriter(f"picture{path.suffix}"):
        raise PictureError(f"{path}: end the name in .jpg or .png")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
