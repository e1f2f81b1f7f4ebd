"""Looking at one photo. All that outlives this is each coil's crop and answer, and a small preview."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

import cv2
import numpy as np

from fleetlens_core.errors import FleetlensError
from fleetlens_core.scanning.calls import MOST_PHOTO_MEGABYTES
from fleetlens_core.vocabulary import UNSURE
from fleetlens_device.kinds.base import PICTURE_SIDE
from fleetlens_device.kinds.sizing import fitted
from fleetlens_models.pictures import Picture, decode_photo, encode_jpeg
from fleetlens_models.spiral.classifier import CoilAnswer, CoilClassifier
from fleetlens_models.spiral.geometry import Circle, crop_around
from fleetlens_models.spiral.locator import CoilLocator
from fleetlens_models.spiral.trays.rows import Numbers, View, find_rows, find_view, lies_on_its_side

SHORT_SIDE = 2000  # enough for the coils of a whole machine that fills half the photo's width
PREVIEW_SIDE = 1600
UPLOAD_SECONDS = 30  # a photo that is younger than this takes the time of the scan
MOST_FINDS = 200

_SMALLEST_SIDE = 1600  # a photo that was shrunk for sending is enlarged to this, or its coils are too small
_READABLE_SHARE = 1 / 3  # where fewer rings than this show a tip, they are bottle tops and badges
_PATCH_RADII = 1.7  # room for the classifier's shifted views


@dataclass(frozen=True)
class Find:
    answer: CoilAnswer  # as if the phone had been held level
    crop: bytes  # a JPEG
    place: Circle  # in the photo's own pixels
    shown: Circle  # in the preview
    arrow: float  # the tip's angle there


@dataclass(frozen=True)
class ScannedPhoto:
    name: str
    at: float
    model: str
    view: View
    circles: list[Circle]
    finds: list[Find]
    looks: Numbers
    preview: bytes  # a JPEG of the part that holds the coils, with no tags
    size: tuple[int, int]  # of the preview


def scan_photo(content: bytes, name: str, zone: tzinfo, locator: CoilLocator) -> ScannedPhoto:
    """`zone` is for a camera that did not note its own."""
    if len(content) > MOST_PHOTO_MEGABYTES * 2**20:
        raise FleetlensError(f"{name}: the photo is over {MOST_PHOTO_MEGABYTES} MB")
    photo = decode_photo(content, name, SHORT_SIDE)
    picture, at = photo.picture, _time_of(photo.taken_at, zone, time.time())
    if (scale := _SMALLEST_SIDE / max(picture.shape[:2])) > 1:
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    circles = locator.locate(picture)
    if len(circles) > MOST_FINDS:
        raise FleetlensError(f"{name}: it shows over {MOST_FINDS} coils; photograph one machine at a time")
    if lies_on_its_side(circles):
        raise FleetlensError(f"{name}: the machine seems to lie on its side; turn the photo upright")
    view = find_view(circles, picture.shape[1], picture.shape[0])
    judged = [_judge(picture, circle, view.axes(circle), locator.classifier) for circle in circles]
    if sum(answer.label != UNSURE for answer, _ in judged) < max(_READABLE_SHARE * len(circles), 1):
        raise FleetlensError(
            f"{name}: no coil can be made out; face the trays, fill the photo with them, and avoid glare"
        )
    left, top, right, bottom = _frame(circles, view)
    preview = fitted(picture[top:bottom, left:right], PREVIEW_SIDE)
    scale = preview.shape[1] / (right - left)
    finds = [
        Find(
            answer,
            encode_jpeg(fitted(crop, PICTURE_SIDE)),
            Circle(*(length * photo.long_side / max(picture.shape[:2]) for length in circle)),
            Circle((circle.x - left) * scale, (circle.y - top) * scale, circle.radius * scale),
            _as_shown(answer.tip_degrees, view.axes(circle)),
        )
        for circle, (answer, crop) in zip(circles, judged, strict=True)
    ]
    model, looks = locator.classifier.model.name, _looks([crop for _, crop in judged])
    size = (preview.shape[1], preview.shape[0])
    return ScannedPhoto(name, at, model, view, circles, finds, looks, encode_jpeg(preview, 80), size)


def _time_of(taken_at: datetime | None, zone: tzinfo, now: float) -> float:
    """An old photo keeps its own time, so that it cannot pass for news."""
    if taken_at is None:
        return now
    taken = (taken_at if taken_at.tzinfo else taken_at.replace(tzinfo=zone)).timestamp()
    return max(taken, 1.0) if taken < now - UPLOAD_SECONDS else now


def _judge(
    picture: Picture, circle: Circle, axes: Numbers, classifier: CoilClassifier
) -> tuple[CoilAnswer, Picture]:
    """The answer and the crop, both with the tray turned level, since a tilt would move the tip."""
    half = round(_PATCH_RADII * circle.radius)
    mapping = np.column_stack([axes, (circle.x, circle.y) - axes @ (half, half)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(
        picture, mapping, (2 * half + 1,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    centred = Circle(half, half, circle.radius)
    return classifier.classify_near(patch, [centred])[0], crop_around(patch, centred)


def _as_shown(tip_degrees: float, axes: Numbers) -> float:
    angle = np.radians(tip_degrees)
    right, down = axes @ (np.sin(angle), -np.cos(angle))
    return float(np.degrees(np.arctan2(right, -down)) % 360)


def _frame(circles: Sequence[Circle], view: View) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the trays, with room to notice a coil that was missed."""
    in_rows = [circles[find] for row in find_rows(circles, view) for find in row.finds]
    x, y, radii = np.array(in_rows or circles).T
    across, down = 3.5 * np.median(radii), 6 * np.median(radii)
    edges = (x.min() - across, y.min() - down, x.max() + across, y.max() + down)
    left, top, right, bottom = np.clip(edges, 0, (view.width, view.height) * 2).round().astype(int).tolist()
    return left, top, right, bottom


def _looks(crops: Sequence[Picture]) -> Numbers:
    """Each crop's coarse colours, less what all of them share."""
    colours = np.array(
        [cv2.resize(crop, (4, 4), interpolation=cv2.INTER_AREA).ravel() for crop in crops], float
    )
    colours = np.log(colours + 16)
    colours -= colours.mean(axis=1, keepdims=True)
    colours -= colours.mean(axis=0)
    looks: Numbers = colours / (np.linalg.norm(colours, axis=1, keepdims=True) + 1e-9)
    return looks
