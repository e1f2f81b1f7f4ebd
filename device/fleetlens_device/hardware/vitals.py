"""How warm the unit is, how full, and what it runs."""

import functools
import shutil
from importlib.metadata import version
from pathlib import Path

_THERMOMETER = Path("/sys/class/thermal/thermal_zone0/temp")  # in thousandths of a degree


def celsius() -> float | None:
    try:
        return round(int(_THERMOMETER.read_text()) / 1000, 1)
    except (OSError, ValueError):
        return None


def free_bytes(folder: Path) -> int | None:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return None


@functools.cache
def software() -> str:
    return version("fleetlens")
