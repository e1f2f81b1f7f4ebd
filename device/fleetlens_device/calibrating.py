"""The installer's talk with `unit calibrate`."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import coil_name, label_for_side
from fleetlens_device.hardware.watched_camera import WatchedCamera, camera_for
from fleetlens_device.kinds.calibration import (
    LEAVE_OUT,
    Calibration,
    MountedCoil,
    name_coils,
    suggested_names,
)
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


def calibrate_unit(settings: UnitSettings, names: str | None, out: Path) -> None:
    if settings.kind != "mounted":
        raise FleetlensError(
            f"only a mounted unit is calibrated, and {settings.unit} is a {settings.kind} unit"
        )
    with Outbox(settings.state_folder):  # holding it shows that the unit is not running
        with contextlib.closing(WatchedCamera(camera_for(settings), settings)) as camera:
            picture = camera.insist().picture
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
    listed = {
        coil.slot
        for plan in ServerSettings(settings).machines
        if plan.name == settings.machine
        for coil in plan.coils
    }
    if listed and (strange := sorted({coil.slot for coil in coils} - listed)):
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
