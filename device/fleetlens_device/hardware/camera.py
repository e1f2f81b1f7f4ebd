"""What every source of frames offers."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from fleetlens_core.errors import FleetlensError
from fleetlens_device.clock import uptime
from fleetlens_models.pictures import Picture

Source = Literal["live", "video", "stills"]


class CameraError(FleetlensError):
    """A camera gives no frames."""


class Frame(NamedTuple):
    picture: Picture
    at: float  # uptime


def taken_at(stamp: float) -> float:
    """A driver's time stamp, by the monotonic clock, as an uptime. One that makes no sense counts as now."""
    age = time.monotonic() - stamp
    return uptime() - (age if 0 <= age < 5 else 0)


class Camera(Protocol):
    source: Source
    warnings: Sequence[str] = ()  # such as a lock that would not hold
    locks: Sequence[str] = ()  # what was locked, at the values read back

    def open(self) -> None:
        """Get ready, or raise CameraError. A camera may be opened again after `close`."""

    def read(self, fresh: bool) -> Frame | None:
        """The next frame, or None at the end of a recording. A `fresh` one is taken after this call."""

    def limit_shutter(self, seconds: float) -> None:
        """Expose for no longer than this from now on, as far as more gain can make up for it."""
        return  # a recording has no shutter

    def close(self) -> None: ...
