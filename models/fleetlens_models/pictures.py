"""Finding, reading and writing picture files. Whatever its format, a picture is read as a viewer shows it."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import IFD, Base

from fleetlens_core.errors import FleetlensError

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Picture = MatLike  # height x width x BGR, uint8, in sRGB

SUFFIXES = (".avif", ".bmp", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
MAX_FILE_BYTES = 200 * 2**20
MAX_PIXELS = 120_000_000
ENOUGH_PIXELS = 720  # a side, for one coil or fruit; more adds nothing that the models see

_BACKDROP = (128, 128, 128)  # behind transparent pixels: white, steel and black things all show against it
_WIDE_GAMUTS = (9, 11, 12)  # BT.2020 and the two kinds of P3, as ITU-T H.273 numbers them
_TAGS = {"exif", "xmp", "icc_profile"}
_REDUCTIONS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
_NOT_A_PICTURE = "not a whole JPEG, HEIC, PNG, WebP, AVIF, TIFF or BMP picture"

# Pillow warns of flaws in tags that it then passes over, and of sizes that are checked here.
warnings.filterwarnings("ignore", module=r"PIL\.")


class PictureError(FleetlensError):
    """A picture cannot be read or written."""


class Photo(NamedTuple):
    picture: Picture
    taken_at: datetime | None  # by the camera's clock; with no zone unless the camera noted one
    long_side: int  # before any shrinking


def find_pictures(paths: Iterable[Path]) -> Iterator[Path]:
    """Each named file, and the pictures anywhere under each named folder, hidden ones apart."""
    for path in paths:
        yield from _pictures_under(path) if path.is_dir() else [path]


def _pictures_under(folder: Path) -> Iterator[Path]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _pictures_under(folder / entry.name)
        elif entry.name.lower().endswith(SUFFIXES) and not entry.is_dir():
            yield folder / entry.name


def read_picture(path: Path, enough: int | None = None) -> Picture:
    """The picture: upright, in sRGB, and with nothing transparent.

    With `enough`, a large one is shrunk as it loads, but never below that many pixels a side.
    """
    try:
        with path.open("rb") as file:
            content = file.read(min(os.fstat(file.fileno()).st_size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise PictureError(f"{path}: {error.strerror}") from error
    with _opened(content, str(path)) as image:
        return _pixels(image, content, enough)


def decode_photo(content: bytes, name: str, enough: int | None = None) -> Photo:
    """As `read_picture`, from a file's bytes and with the time of taking. `name` is for errors."""
    with _opened(content, name) as image:
        taken_at, long_side = _taken_at(image), max(image.size)
        return Photo(_pixels(image, content, enough), taken_at, long_side)


@contextmanager
def _opened(content: bytes, name: str) -> Iterator[Image.Image]:
    if not 0 < len(content) <= MAX_FILE_BYTES:
        raise PictureError(f"{name}: the file is {'over 200 MB' if content else 'empty'}")
    try:
        with _identify(io.BytesIO(content)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise PictureError(f"{name}: the picture is over 120 megapixels") from error
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError) as error:  # each decoder has its own
        raise PictureError(f"{name}: {_NOT_A_PICTURE}") from error


def _identify(file: BinaryIO) -> Image.Image:
    # Formats are named because some of Pillow's others would start a program.
    try:
        return Image.open(file, formats=("JPEG", "PNG", "BMP"))
    except UnidentifiedImageError:
        _load_heif_decoder()
        return Image.open(file, formats=("AVIF", "HEIF", "WEBP", "TIFF"))


@cache
def _load_heif_decoder() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener(depth_images=False, aux_images=False)


def _pixels(image: Image.Image, content: bytes, enough: int | None) -> Picture:
    width, drafted = image.width, enough and image.draft(None, (enough, enough))
    if image.format == "JPEG" and image.mode == "RGB" and _TAGS.isdisjoint(image.info):
        # With nothing to put right, OpenCV does the same in two thirds of the time.
        reduction = round(width / drafted[1][2]) if drafted else 1
        plain = cv2.imdecode(np.frombuffer(content, np.uint8), _REDUCTIONS[reduction])
        if plain is not None:
            return plain
    ImageOps.exif_transpose(image, in_place=True)
    profile, codes = image.info.get("icc_profile"), image.info.get("nclx_profile")
    if image.mode.startswith("I;16"):  # converting would clip it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        layer, image = image.convert("RGBA"), Image.new("RGB", image.size, _BACKDROP)
        image.paste(layer, mask=layer)
    elif image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if enough and (factor := min(image.size) // enough) > 1:
        image = image.reduce(factor)
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    elif codes and codes["color_primaries"] in _WIDE_GAMUTS:
        image = _from_wide_gamut(image, codes["color_primaries"], codes["transfer_characteristics"])
    return cv2.cvtColor(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), cv2.COLOR_RGB2BGR)


@lru_cache(8)
def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for a profile that is damaged or is for other channels, which viewers pass over too."""
    from PIL import ImageCms

    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None


def _from_wide_gamut(image: Image.Image, primaries: int, transfer: int) -> Image.Image:
    """For a HEIF file that names its colours as a video does, with no profile. It may be HDR."""
    from av.video.frame import VideoFrame
    from av.video.reformatter import ColorPrimaries, ColorTrc

    frame = VideoFrame.from_image(image)
    frame.color_primaries, frame.color_trc = primaries, transfer
    return frame.reformat(
        dst_color_primaries=ColorPrimaries.BT709, dst_color_trc=ColorTrc.IEC61966_2_1
    ).to_image()


def _taken_at(image: Image.Image) -> datetime | None:
    tags = image.getexif().get_ifd(IFD.Exif)
    day, _, time = str(tags.get(Base.DateTimeOriginal, "")).strip("\0 ").partition(" ")
    offset = str(tags.get(Base.OffsetTimeOriginal, "")).strip("\0 :")  # an unknown one is written as blanks
    try:
        return datetime.fromisoformat(f"{day.replace(':', '-')}T{time}{offset}")
    except ValueError:
        return None


def encode_jpeg(picture: Picture, quality: int = 88) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_picture(path: Path, picture: Picture) -> None:
    """Save in the format that the file's ending names, making its folder if need be."""
    if not cv2.haveImageWriter(f"picture{path.suffix}"):
        raise PictureError(f"{path}: end the name in .jpg or .png")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
