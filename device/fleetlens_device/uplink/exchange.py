"""The shape shared by the conversations that a unit holds with the backend."""

from collections.abc import Callable
from typing import Protocol

from fleetlens_core.messages.topics import Down, Up

Send = Callable[[Up, bytes], object]


class Exchange(Protocol):
    """All three methods run on the uplink's thread. Times are uptimes."""

    channel: Down  # where its answers come

    def connected(self, now: float, connection: str) -> None:
        """The link has come up, and whatever was in flight is lost."""

    def step(self, now: float, send: Send) -> float:
        """Send what is due, and return when to be asked again."""

    def receive(self, now: float, payload: bytes) -> bool:
        """Take in an answer, and say whether it was for this run. May raise msgspec.DecodeError."""
