"""A camera on the Pi's ribbon connector, through Picamera2."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Camera, CameraError, Frame
from fleetlens_device.settings import UnitSettings

log = logging.getLogger(__name__)

WAIT_SECONDS = 3.0
SETTLING_FRAMES = 12
CONTROL_DELAY_FRAMES = 6  # a new control takes this long to show in a frame
_MANUAL_FOCUS, _CONTINUOUS_FOCUS = 0, 2  # libcamera's AfMode

_NAMES = {
    "LensPosition": "focus",
    "ExposureTime": "exposure",
    "AnalogueGain": "gain",
    "ColourGains": "white balance",
    "ColourTemperature": "white balance",
}


class RibbonCamera(Camera):
    source = "live"

    def __init__(self, settings: UnitSettings) -> None:
        self._settings = settings
        self._camera: Any = None

    def open(self) -> None:
        try:
            from picamera2 import Picamera2
        except (ImportError, ValueError) as error:  # ValueError: it was built for another NumPy
            raise CameraError(
                f"Picamera2 does not load ({error}): install python3-picamera2 with apt,"
                " and make the environment with --system-site-packages"
            ) from error
        with _as_camera_error():
            self._camera = camera = Picamera2()
            # Picamera2's RGB888 is blue first, as OpenCV wants it.
            stream = {"size": self._settings.frame_size, "format": "RGB888"}
            camera.configure(camera.create_video_configuration(main=stream, queue=False))
            camera.start()
            self._lock(camera)

    def read(self, fresh: bool) -> Frame:
        with _as_camera_error():
            if fresh:
                self._metadata_after(2)  # these may have been exposing or in processing already
            return Frame(self._camera.capture_array("main", wait=WAIT_SECONDS), uptime())

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera is not None:
            try:
                with _as_camera_error():
                    camera.cancel_all_and_flush()  # a capture that timed out would block the stop
                    camera.close()
            except CameraError as error:
                log.warning("%s", error)

    def _metadata_after(self, frames: int) -> Any:
        return [self._camera.capture_metadata(wait=WAIT_SECONDS) for _ in range(frames)][-1]

    def _lock(self, camera: Any) -> None:
        settings, focuses = self._settings, "AfMode" in camera.camera_controls
        if focuses and settings.focus is None:
            camera.set_controls({"AfMode": _CONTINUOUS_FOCUS})
        found = self._metadata_after(SETTLING_FRAMES * (3 if focuses and settings.focus is None else 1))
        held = {
            name: found[name] for name in ("ExposureTime", "AnalogueGain", "ColourGains") if name in found
        }
        switches: dict[str, object] = {"AeEnable": False}
        if "ColourGains" in held:
            switches["AwbEnable"] = False
        if settings.exposure is not None:
            held["ExposureTime"] = round(settings.exposure)
        if settings.white_balance is not None:
            held.pop("ColourGains", None)
            held["ColourTemperature"] = round(settings.white_balance)
        if focuses:
            switches["AfMode"] = _MANUAL_FOCUS
            held["LensPosition"] = found["LensPosition"] if settings.focus is None else settings.focus
        camera.set_controls(switches | held)
        actual = self._metadata_after(CONTROL_DELAY_FRAMES)
        kept = {
            name for name in held if np.allclose(actual.get(name, np.nan), held[name], rtol=0.05, atol=0.05)
        }
        self.locks = [f"{_NAMES[name]} {np.round(actual[name], 2)}" for name in held if name in kept]
        self.warnings = [f"The camera's {_NAMES[name]} will not lock" for name in held if name not in kept]


@contextlib.contextmanager
def _as_camera_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Picamera2 raises IndexError, RuntimeError and TimeoutError, among others
        raise CameraError(f"The ribbon camera does not answer ({error!r}): check its cable") from error
