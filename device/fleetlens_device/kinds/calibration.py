"""Where a mounted unit's coils lie in its view, and what they are called."""

import string
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import cv2
import msgspec
import numpy as np

from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import write_atomically
from fleetlens_core.messages.readings import Name
from fleetlens_core.names import MAX_NAME_LENGTH
from fleetlens_core.vocabulary import Side, coil_name
from fleetlens_device.kinds.motion import sketch
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.geometry import Circle

FORMAT = 1
FILE_NAME = "calibration.json"
LEAVE_OUT = "-"


class MountedCoil(msgspec.Struct, frozen=True):
    slot: Name
    circle: Circle
    side: Side = "right"


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    coils: list[MountedCoil]
    size: tuple[int, int]  # of the upright frame
    rotate: int
    sketch_png: bytes

    @classmethod
    def of(cls, picture: Picture, coils: Sequence[MountedCoil], rotate: int = 0) -> Self:
        png = cv2.imencode(".png", sketch(picture))[1].tobytes()
        return cls(
            coils=list(coils), size=(picture.shape[1], picture.shape[0]), rotate=rotate, sketch_png=png
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            calibration = msgspec.json.decode((folder / FILE_NAME).read_bytes(), type=cls)
        except FileNotFoundError:
            raise FleetlensError("The unit is not calibrated: run fleetlens unit calibrate") from None
        except (OSError, ValueError):
            calibration = None
        if not (
            calibration and calibration.format <= FORMAT and calibration.coils and calibration.sketch_png
        ) or (calibration.sketch() is None):
            raise FleetlensError(f"{FILE_NAME} cannot be read: run fleetlens unit calibrate again")
        return calibration

    def save(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(folder / FILE_NAME, msgspec.json.format(msgspec.json.encode(self)))

    def sketch(self) -> Picture | None:
        return cv2.imdecode(np.frombuffer(self.sketch_png, np.uint8), cv2.IMREAD_GRAYSCALE)


def suggested_names(circles: Sequence[Circle]) -> list[str]:
    """A1, A2, ... and B1, B2, ... for coils in reading order."""
    names, row, column = [], 0, 0
    for before, circle in zip([None, *circles], circles, strict=False):
        if before and (circle.x < before.x or circle.y - before.y > before.radius + circle.radius):
            row, column = row + 1, 0
        column += 1
        names.append(f"{string.ascii_uppercase[row % 26] * (row // 26 + 1)}{column}")
    return names


def name_coils(circles: Sequence[Circle], names: Sequence[str]) -> list[MountedCoil]:
    """Each name is a slot, then "left" or "right" if it has two coils; or a dash, to leave the coil out."""
    if len(names) != len(circles):
        raise FleetlensError(
            f"there are {len(circles)} coils in view and {len(names)} names; {LEAVE_OUT} leaves one out"
        )
    coils: dict[tuple[str, Side], MountedCoil] = {}
    for circle, name in zip(circles, names, strict=True):
        words = name.replace(":", " ").split()
        if words == [LEAVE_OUT]:
            continue
        said = words.pop().lower() if len(words) > 1 and words[-1].lower() in ("left", "right") else None
        side: Side = "left" if said == "left" else "right"
        slot = " ".join(words)
        if not 0 < len(slot) <= MAX_NAME_LENGTH or not slot.isprintable():
            raise FleetlensError(f"{name!r} cannot name a coil: write a slot, such as B4 or B4 left")
        if (slot, side) in coils:
            raise FleetlensError(
                f"two coils are named {coil_name(slot, side)}; call one of a pair {slot} left"
            )
        coils[slot, side] = MountedCoil(slot, circle, side)
    if not coils:
        raise FleetlensError("every coil was left out")
    return list(coils.values())
