"""A camera whose driver may block for ever, and so is called from a thread that can be left behind."""

import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from fleetlens_core.errors import FleetlensError
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Camera, CameraError, Frame

# Each is more than the driver's own time limits.
OPEN_SECONDS = 20.0
READ_SECONDS = 5.0
MOST_BLOCKED = 8
HELD_SECONDS = 120.0  # a blocked call that keeps the camera from opening for this long takes a restart

Result = TypeVar("Result")


class _Driver(threading.Thread):
    """One opening of a camera. It is a daemon, as an executor's thread would hold up the exit."""

    def __init__(self, camera: Camera) -> None:
        super().__init__(name="camera", daemon=True)
        self.camera = camera
        self.calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self.start()

    def run(self) -> None:
        for call, result in iter(self.calls.get, None):
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)
        self.camera.close()


class ThreadedCamera(Camera):
    source = "live"

    def __init__(self, make: Callable[[], Camera]) -> None:
        self._make = make
        self._driver: _Driver | None = None
        self._blocked: list[_Driver] = []
        self._worked_at = uptime()

    def open(self) -> None:
        self._blocked = [driver for driver in self._blocked if driver.is_alive()]
        if len(self._blocked) >= MOST_BLOCKED or (
            self._blocked and uptime() > self._worked_at + HELD_SECONDS
        ):
            raise FleetlensError("the camera's driver is blocked; the unit stops, so that a restart frees it")
        self._driver = _Driver(self._make())
        self._call(self._driver, self._driver.camera.open, OPEN_SECONDS)

    def read(self, fresh: bool) -> Frame | None:
        if (driver := self._driver) is None:
            raise CameraError("The camera is not open")
        return self._call(driver, functools.partial(driver.camera.read, fresh), READ_SECONDS)

    def limit_shutter(self, seconds: float) -> None:
        if self._driver:
            self._driver.camera.limit_shutter(seconds)

    def close(self) -> None:
        self._let_go(READ_SECONDS)

    def _call(self, driver: _Driver, call: Callable[[], Result], seconds: float) -> Result:
        result: Future[Result] = Future()
        driver.calls.put((call, result))
        if not wait([result], seconds).done:
            self._let_go(0)
            raise CameraError("The camera's driver has stopped answering; if this lasts, plug it in again")
        answer = result.result()
        self._worked_at, self.locks, self.warnings = uptime(), driver.camera.locks, driver.camera.warnings
        return answer

    def _let_go(self, patience: float) -> None:
        """The thread closes its camera as soon as it can."""
        driver, self._driver = self._driver, None
        if driver:
            driver.calls.put(None)
            driver.join(patience)
            self._blocked += [driver] if driver.is_alive() else []
