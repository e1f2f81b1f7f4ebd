"""What every source of frames offers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from fleetlens_core.errors import FleetlensError
from fleetlens_models.pictures import Picture

Source = Literal["live", "video", "stills"]


class CameraError(FleetlensError):
    """A camera gives no frames."""


class Frame(NamedTuple):
    picture: Picture
    at: float  # uptime


class Camera(Protocol):
    source: Source
    warnings: Sequence[str] = ()  # such as a lock that would not hold
    locks: Sequence[str] = ()  # what was locked, at the values read back

    def open(self) -> None:
        """Get ready, or raise CameraError. A camera may be opened again after `close`."""

    def read(self, fresh: bool) -> Frame | None:
        """The next frame, or None at the end of a recording. A `fresh` one is taken after this call."""

    def close(self) -> None: ...
