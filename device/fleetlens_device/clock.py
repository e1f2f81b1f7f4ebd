"""Telling the time on a computer with no clock battery.

A unit notes when things happen by its uptime, which never jumps. The backend says what time it is,
and the difference turns any uptime of this boot, past or to come, into Unix time.
"""

import secrets
import sys
import time
from collections.abc import Callable
from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def uptime() -> float:
    """Seconds since this computer started, any sleep included."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


class Clock:
    def __init__(self, boot: str | None = None, wall: Callable[[], float] = time.time) -> None:
        """Name a `boot` and a `wall` clock to play a Pi that was switched off."""
        self.boot = boot or (_BOOT_ID.read_text().strip() if _BOOT_ID.exists() else secrets.token_hex(8))
        self.offset = wall() - uptime()  # Unix time less uptime
        self.sure = False  # the offset came from the backend, and is no longer a guess

    def now(self) -> float:
        return uptime() + self.offset

    def learn(self, backend_now: float, asked_at: float | None = None) -> None:
        """Take in the backend's time, from an answer to a question put at the uptime `asked_at`.

        It was read between the question and now. The offset moves only as far as those bounds
        demand, so a slow answer cannot spoil what a quick one taught.
        """
        least = backend_now - uptime()
        offset = max(self.offset, least) if self.sure else least
        self.offset = offset if asked_at is None else min(offset, backend_now - asked_at)
        self.sure = True
