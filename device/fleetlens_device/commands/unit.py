"""`unit run`, `check` and `calibrate`: what is typed on the Pi."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path

from fleetlens_core.json_lines import AsJson, print_json


def run(file: Path, /) -> None:
    """Run a unit until it is stopped, or until its video or folder has been played and delivered.

    Parameters
    ----------
    file
        The unit's file, from `fleetlens unit add`.
    """
    from fleetlens_device.settings import load_settings

    settings = load_settings(file)
    stop = threading.Event()
    # A closed terminal must not leave a gate on, but under nohup it stops nothing.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
        signal.signal(number, lambda *_: stop.set())
    _prepare(logging.INFO)

    from fleetlens_device.unit import Unit
    from fleetlens_device.watchdog import Watchdog

    logging.info(
        "Starting the %s unit %s, with its state in %s", settings.kind, settings.unit, settings.state
    )
    Unit(settings, alive=Watchdog().alive).run(stop)


def check(file: Path, /, *, snapshot: Path | None = None, as_json: AsJson = False) -> None:
    """Test a unit's disk, camera, LCD, model, link and clock, and say how to mend what fails.

    Each sorting gate is pulsed once, so keep hands clear.

    Parameters
    ----------
    file
        The unit's file. Stop the running unit first.
    snapshot
        Save what the camera sees to this .jpg or .png file, to aim it by.
    """
    from fleetlens_device.settings import load_settings

    settings = load_settings(file)
    _prepare(logging.CRITICAL)

    from fleetlens_device.checks import run_checks

    passed = True
    for finding in run_checks(settings, file, snapshot):
        if as_json:
            print_json([finding._asdict()])
        else:
            print(f"{finding.outcome:4}  {finding.part:11} {finding.detail}")
        sys.stdout.flush()
        passed &= finding.outcome != "FAIL"
    if not passed:
        sys.exit(1)


def calibrate(
    file: Path, /, *, names: str | None = None, length_mm: float | None = None, out: Path | None = None
) -> None:
    """Name the coils that a mounted unit sees, or teach a line unit its scale. Saves a picture to check.

    Parameters
    ----------
    file
        The unit's file. Stop the running unit first.
    names
        The coils' names, row by row from the top left, such as "A1,A2,A3 left,A3,-". A dash leaves
        a coil out. Default: ask for each, or with no terminal take A1, A2, ... B1, B2, ...
    length_mm
        For a line unit: the length of the one fruit or card that lies on the stopped belt.
    out
        Where to save the picture. Default: calibration.jpg in the unit's state folder.
    """
    from fleetlens_device.settings import load_settings

    settings = load_settings(file)
    _prepare(logging.CRITICAL)

    from fleetlens_device.calibrating import calibrate_unit

    calibrate_unit(settings, names, length_mm, out or settings.state_folder / "calibration.jpg")


def spare_threads() -> None:
    """A unit's arrays are small, so pools of threads would only spin. Call it before NumPy loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")


def _prepare(level: int) -> None:
    logging.basicConfig(level=level, format="%(message)s")
    spare_threads()
    # OpenCV's complaints only repeat ours, once a second.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
