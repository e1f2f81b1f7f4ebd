"""A camera on the Pi's ribbon connector, through Picamera2."""

import contextlib
import logging
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fleetlens_device.hardware.camera import Camera, CameraError, Frame, taken_at
from fleetlens_device.hardware.shutter import CONTROL_DELAY_FRAMES, Shutter
from fleetlens_device.settings import UnitSettings

log = logging.getLogger(__name__)

WAIT_SECONDS = 3.0
SETTLING_FRAMES = 12
FRAME_RATE = 30  # of Picamera2's video configuration
_MANUAL_FOCUS, _CONTINUOUS_FOCUS = 0, 2  # libcamera's AfMode
_FULL_RANGE = 2  # its AfRange; the usual one stops short of a coil held close

_NAMES = {
    "LensPosition": "focus",
    "ExposureTime": "exposure",
    "AnalogueGain": "gain",
    "ColourGains": "white balance",
    "ColourTemperature": "white balance",
}
_SWITCHES = {
    "LensPosition": ("AfMode", _MANUAL_FOCUS),
    "AnalogueGain": ("AeEnable", False),
    "ColourGains": ("AwbEnable", False),
    "ColourTemperature": ("AwbEnable", False),
}


class RibbonCamera(Camera):
    source = "live"

    def __init__(self, settings: UnitSettings) -> None:
        self._settings = settings
        self._camera: Any = None
        self._shutter: Shutter | None = None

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
            mode = _widest(camera.sensor_modes)
            sensor = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
            size = self._settings.resolution or _in_shape(self._settings.frame_size, mode["size"])
            # Picamera2's RGB888 is blue first, as OpenCV wants it.
            stream = {"size": size, "format": "RGB888"}
            camera.configure(camera.create_video_configuration(main=stream, sensor=sensor, queue=False))
            camera.start()
            self._lock(camera)

    def read(self, fresh: bool) -> Frame:
        with _as_camera_error():
            if fresh:
                self._metadata_after(2)  # these may have been exposing or in processing already
            (picture,), metadata = self._camera.capture_arrays(["main"], wait=WAIT_SECONDS)
            if self._shutter:
                self._shutter.see(picture)
            return Frame(picture, taken_at(metadata["SensorTimestamp"] / 1e9))

    def limit_shutter(self, seconds: float) -> None:
        if self._shutter:
            self._shutter.limit = seconds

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
        """Hold each control at its setting, or else where it settles. A handheld's others stay automatic."""
        settings = self._settings
        focuses = "AfMode" in camera.camera_controls
        if seeks_focus := focuses and settings.focus is None:
            camera.set_controls({"AfMode": _CONTINUOUS_FOCUS, "AfRange": _FULL_RANGE})
        found = self._metadata_after(SETTLING_FRAMES * (3 if seeks_focus else 1))
        settled = () if settings.kind == "handheld" else _NAMES.keys() - {"ColourTemperature"}
        held = {name: found[name] for name in _NAMES if name in settled and name in found}
        if settings.exposure is not None:
            held["ExposureTime"] = round(settings.exposure)
        if settings.white_balance is not None:
            held.pop("ColourGains", None)
            held["ColourTemperature"] = round(settings.white_balance)
        if focuses and settings.focus is not None:
            held["LensPosition"] = settings.focus
        camera.set_controls(dict(_SWITCHES[name] for name in held if name in _SWITCHES) | held)
        if settings.kind == "line" and settings.exposure is None:
            self._shutter = _adjustable_shutter(camera, found)
        actual = self._metadata_after(CONTROL_DELAY_FRAMES)
        kept = {
            name for name in held if np.allclose(actual.get(name, np.nan), held[name], rtol=0.05, atol=0.05)
        }
        self.locks = [f"{_NAMES[name]} {np.round(actual[name], 2)}" for name in held if name in kept]
        self.warnings = [f"The camera's {_NAMES[name]} will not lock" for name in held if name not in kept]


def _widest(modes: list[dict[str, Any]]) -> dict[str, Any]:
    """The least costly sensor mode that sees all there is. Left alone, Picamera2 crops for a small frame."""
    modes = [mode for mode in modes if mode["fps"] >= FRAME_RATE] or modes
    widest = max(math.prod(mode["crop_limits"][2:]) for mode in modes)
    whole = [mode for mode in modes if math.prod(mode["crop_limits"][2:]) > 0.97 * widest]
    return max(whole, key=lambda mode: (mode["size"][0] >= 1280, -mode["size"][0], mode["bit_depth"]))


def _in_shape(size: tuple[int, int], sensor: tuple[int, int]) -> tuple[int, int]:
    """A frame that holds `size` and has the sensor's shape, since any other is cut from its middle."""
    scale = max(size[0] / sensor[0], size[1] / sensor[1])
    return 2 * round(scale * sensor[0] / 2), 2 * round(scale * sensor[1] / 2)


def _adjustable_shutter(camera: Any, metadata: dict[str, Any]) -> Shutter:
    least, most, _ = camera.camera_controls["AnalogueGain"]

    def apply(seconds: float, gain: float) -> None:
        camera.set_controls(
            {"ExposureTime": round(1e6 * seconds), "AnalogueGain": least * (most / least) ** gain}
        )

    return Shutter(
        metadata["ExposureTime"] / 1e6, math.log(metadata["AnalogueGain"] / least, most / least), apply
    )


@contextlib.contextmanager
def _as_camera_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Picamera2 raises IndexError, RuntimeError and TimeoutError, among others
        raise CameraError(f"The ribbon camera does not answer ({error!r}): check its cable") from error
