"""The installer's talk with `unit calibrate`."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

import cv2

from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import name_key
from fleetlens_core.vocabulary import coil_name, label_for_side
from fleetlens_device.hardware.watched_camera import WatchedCamera, camera_for
from fleetlens_device.kinds.calibration import (
    LEAVE_OUT,
    Calibration,
    MountedCoil,
    name_coils,
    suggested_names,
)
from fleetlens_device.kinds.scale import Scale, find_ends
from fleetlens_device.outbox import Outbox
from fleetlens_device.settings import UnitSettings
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.selftest import try_classifier
from fleetlens_device.updates.settings import ServerSettings
from fleetlens_models.pictures import Picture, write_picture
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.drawing import draw_coils
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.locator import CoilLocator

_HOW_TO_MEASURE = "lay one fruit or card in the middle of the stopped, empty belt"


def calibrate_unit(settings: UnitSettings, names: str | None, length_mm: float | None, out: Path) -> None:
    if settings.kind == "handheld":
        raise FleetlensError(f"only mounted and line units are calibrated, and {settings.unit} is a handheld")
    if settings.kind == "mounted":
        if length_mm is not None:
            raise FleetlensError(f"--length-mm is for a line unit, and {settings.unit} is mounted")
        _calibrate_mounted(settings, names, out)
    elif names is not None:
        raise FleetlensError(f"--names is for a mounted unit, and {settings.unit} is on a line")
    elif length_mm is None or not 20 <= length_mm <= 2000:
        raise FleetlensError(f"{_HOW_TO_MEASURE}, and give its length with --length-mm, from 20 to 2000")
    else:
        _calibrate_line(settings, length_mm, out)


def _view_of(settings: UnitSettings) -> Picture:
    with contextlib.closing(WatchedCamera(camera_for(settings), settings)) as camera:
        return camera.insist().picture


def _calibrate_line(settings: UnitSettings, length_mm: float, out: Path) -> None:
    with Outbox(settings.state_folder):  # holding it shows that the unit is not running
        picture = _view_of(settings)
        write_picture(out, picture)
        try:
            start, end = find_ends(picture)
        except FleetlensError as error:
            raise FleetlensError(f"{error}: {_HOW_TO_MEASURE}. {out} shows what the camera sees") from None
        tips = [(round(tip.real), round(tip.imag)) for tip in (start, end)]
        for tail, head in (tips, tips[::-1]):
            cv2.arrowedLine(picture, tail, head, (255, 0, 255), 2, cv2.LINE_AA, tipLength=0.08)
        write_picture(out, picture)
        height, width = picture.shape[:2]
        scale = length_mm / abs(end - start)
        Scale(scale, (width, height)).save(settings.state_folder)
    print(f"A pixel is {scale:.3f} mm, so the camera sees {scale * width:.0f} by {scale * height:.0f} mm.")
    print(f"Saved. Check on {out} that the arrow runs from end to end of the object.")


def _calibrate_mounted(settings: UnitSettings, names: str | None, out: Path) -> None:
    with Outbox(settings.state_folder):  # holding it shows that the unit is not running
        picture = _view_of(settings)
        circles = CoilLocator().locate(picture)
        classifier = ModelVersions(settings, CoilClassifier, try_classifier).judge
        suggested = suggested_names(circles)
        write_picture(
            out, draw_coils(picture, circles, classifier.classify_near(picture, circles), suggested)
        )
        if not circles:
            raise FleetlensError(f"no coil is in view; {out} shows what the camera sees")
        print(f"Found {len(circles)} coils, marked on {out}")
        if names is not None:
            coils = name_coils(circles, names.split(","))
        else:
            coils = _ask(circles, suggested) if sys.stdin.isatty() else name_coils(circles, suggested)
        _show(picture, coils, classifier, out)
        Calibration.of(picture, coils, settings.rotate).save(settings.state_folder)
    plan = ServerSettings(settings).plan_for(settings.machine)
    listed = {name_key(coil.slot) for coil in plan.coils} if plan else set()
    if listed and (strange := sorted({coil.slot for coil in coils if name_key(coil.slot) not in listed})):
        print(f"The server lists no slot {', '.join(strange)} for {settings.machine}; check the spelling.")
    print(f"Saved. Check on {out} that the picture is upright and that each name is on its coil.")


def _ask(circles: Sequence[Circle], suggested: list[str]) -> list[MountedCoil]:
    print(
        f'Enter keeps a name. Write "B4 left" for the left coil of a pair, or {LEAVE_OUT} to leave one out.'
    )
    names = suggested
    while True:
        try:
            names = [
                input(f"The coil marked {mark} is [{name}]: ").strip() or name
                for mark, name in zip(suggested, names, strict=True)
            ]
            return name_coils(circles, names)
        except EOFError:
            raise FleetlensError("the naming was broken off; nothing has changed") from None
        except FleetlensError as error:
            print(f"Once more: {error}")


def _show(picture: Picture, coils: Sequence[MountedCoil], classifier: CoilClassifier, out: Path) -> None:
    circles, names = [coil.circle for coil in coils], [coil_name(coil.slot, coil.side) for coil in coils]
    answers = classifier.classify_near(picture, circles)
    write_picture(out, draw_coils(picture, circles, answers, names))
    for coil, name, answer in zip(coils, names, answers, strict=True):
        print(f"  {name:10} {label_for_side(answer.label, coil.side):6} {answer.reason or ''}".rstrip())
