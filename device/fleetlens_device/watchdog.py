"""Telling systemd that the unit is alive, so that it restarts one that hangs. See sd_notify(3)."""

import contextlib
import os
import socket

from fleetlens_device.clock import uptime


class Watchdog:
    """Does nothing outside systemd."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self._period = int(os.environ.get("WATCHDOG_USEC") or 60e6) / 1e6 / 4
        self._due: float | None = None

    def alive(self) -> None:
        now = uptime()
        if self._address and (self._due is None or now >= self._due):
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(b"WATCHDOG=1" if self._due else b"READY=1", self._address)
                self._due = now + self._period
