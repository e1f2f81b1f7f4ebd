"""Stand-ins for cv2.VideoCapture on V4L2 and for Picamera2, each true to its library's source."""

import math
import threading
import time
from collections import deque
from typing import ClassVar

import cv2
import numpy as np

from support.units import coil

SWITCHES = {cv2.CAP_PROP_AUTOFOCUS: 1, cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_AUTO_WB: 1}
VALUES = {
    cv2.CAP_PROP_FOCUS: 35,
    cv2.CAP_PROP_EXPOSURE: 156,
    cv2.CAP_PROP_GAIN: 0,
    cv2.CAP_PROP_WB_TEMPERATURE: 4600,
}


def exposed(picture, light):
    """With so many times the right amount of light, through a camera's gamma, and with its noise."""
    lit = cv2.convertScaleAbs(picture, alpha=light ** (1 / 2.2))
    return cv2.add(lit, np.random.default_rng().integers(0, 3, picture.shape, np.uint8))


class Webcam:
    """The device. Calling it opens a handle, which fails while another one holds it."""

    def __init__(self):
        self.picture, self.plugged = coil(0), True
        self.controls, self.stuck = SWITCHES | VALUES, set()
        self.damage = deque()  # what befalls each of the next frames' bytes
        self.answers = threading.Event()  # clear it to block the driver
        self.answers.set()
        self.openings, self.holder = 0, None

    @property
    def shutter(self):
        return self.controls[cv2.CAP_PROP_EXPOSURE] / 1e4

    @property
    def light(self):
        """Gain runs from 0 to 255, which is eight times."""
        return self.shutter / 0.0156 * (1 + 7 * self.controls.get(cv2.CAP_PROP_GAIN, 0) / 255)

    def __call__(self, device, backend):
        self.openings += 1
        return _Handle(self)


class _Handle:
    """Four frames queue up, and once unplugged it still claims to be open."""

    def __init__(self, webcam):
        self.webcam, self.queue = webcam, deque([webcam.picture] * 4)
        self.works = self.opened = webcam.plugged and webcam.holder is None
        self.own = {cv2.CAP_PROP_FOURCC: 0, cv2.CAP_PROP_CONVERT_RGB: 1, cv2.CAP_PROP_MODE: 0}
        if self.opened:
            webcam.holder = self

    def isOpened(self):  # noqa: N802
        return self.opened

    def get(self, control):
        value = (self.own | self.webcam.controls).get(control, -1)
        return value / 255 if self.own[cv2.CAP_PROP_MODE] and value >= 0 else value

    def set(self, control, value):
        if control in self.own:
            self.own[control] = value
        elif control in self.webcam.controls and control not in self.webcam.stuck:
            self.webcam.controls[control] = round(value * 255 if self.own[cv2.CAP_PROP_MODE] else value)

    def grab(self):
        self.webcam.answers.wait(60)
        time.sleep(0.001)
        self.works &= self.webcam.plugged
        self.queue.append(self.webcam.picture)
        self.grabbed = self.queue.popleft()
        return self.works

    def retrieve(self):
        jpeg = cv2.imencode(".jpg", exposed(self.grabbed, self.webcam.light))[1].tobytes()
        row = np.frombuffer(self.webcam.damage.popleft()(jpeg) if self.webcam.damage else jpeg, np.uint8)
        if self.own[cv2.CAP_PROP_CONVERT_RGB] or not row.size:
            return True, cv2.imdecode(row, cv2.IMREAD_COLOR)  # which raises if it is empty
        return True, row[None]

    def release(self):
        self.works = False
        if self.webcam.holder is self:
            self.webcam.holder = None


def _mode(size, bits, fps, crop):
    return {"size": size, "bit_depth": bits, "fps": fps, "crop_limits": crop}


# As `rpicam-hello --list-cameras` gives them for camera modules 1, 2, 3 and the HQ camera.
SENSORS = {
    "ov5647": [
        _mode((640, 480), 10, 58.92, (16, 0, 2560, 1920)),
        _mode((1296, 972), 10, 43.25, (0, 0, 2592, 1944)),
        _mode((1920, 1080), 10, 30.62, (348, 434, 1928, 1080)),
        _mode((2592, 1944), 10, 15.63, (0, 0, 2592, 1944)),
    ],
    "imx219": [
        _mode((640, 480), 10, 103.33, (1000, 752, 1280, 960)),
        _mode((1640, 1232), 10, 41.85, (0, 0, 3280, 2464)),
        _mode((1920, 1080), 10, 47.57, (680, 692, 1920, 1080)),
        _mode((3280, 2464), 10, 21.19, (0, 0, 3280, 2464)),
    ],
    "imx708": [
        _mode((1536, 864), 10, 120.13, (768, 432, 3072, 1728)),
        _mode((2304, 1296), 10, 56.03, (0, 0, 4608, 2592)),
        _mode((4608, 2592), 10, 14.35, (0, 0, 4608, 2592)),
    ],
    "imx477": [
        _mode((1332, 990), 10, 120.05, (696, 528, 2664, 1980)),
        _mode((2028, 1080), 12, 50.03, (0, 440, 4056, 2160)),
        _mode((2028, 1520), 12, 40.01, (0, 0, 4056, 3040)),
        _mode((4056, 3040), 12, 10.0, (0, 0, 4056, 3040)),
    ],
}


class Ribbon:
    """Picamera2, as far as a unit uses it."""

    camera_controls: ClassVar = {
        "AnalogueGain": (1.0, 16.0, 1.0),
        **dict.fromkeys(("AfMode", "AfRange", "LensPosition", "AeEnable", "ExposureTime")),
        **dict.fromkeys(("AwbEnable", "ColourGains", "ColourTemperature")),
    }

    def __init__(self):
        self.plugged, self.picture, self.sensor_modes = True, coil(0), SENSORS["imx708"]
        self.asked = {}
        self.settled = {
            "ExposureTime": 15600,
            "AnalogueGain": 2.0,
            "ColourGains": (1.9, 1.6),
            "LensPosition": 4.0,
        }

    @property
    def shutter(self):
        return (self.settled | self.asked)["ExposureTime"] / 1e6

    @property
    def light(self):
        return self.shutter / 0.0156 * (self.settled | self.asked)["AnalogueGain"] / 2

    def __call__(self):
        if not self.plugged:
            raise IndexError("list index out of range")
        return self

    def create_video_configuration(self, main, queue, sensor=None):
        return main, sensor or {}

    def configure(self, configuration):
        """Takes the mode nearest in size, and cuts a frame of the shape asked for from its middle."""
        self.main, sensor = configuration
        wanted = sensor.get("output_size", self.main["size"])
        self.mode = min(self.sensor_modes, key=lambda mode: math.dist(mode["size"], wanted))
        shapes = sorted(width / height for width, height in (self.main["size"], self.mode["size"]))
        field, whole = (math.prod(mode["crop_limits"][2:]) for mode in (self.mode, self.sensor_modes[-1]))
        self.share_seen = field / whole * shapes[0] / shapes[1]

    def set_controls(self, controls):
        if unknown := controls.keys() - self.camera_controls:
            raise RuntimeError(f"Control {unknown} is not advertised by libcamera")
        self.asked |= controls

    def capture_metadata(self, wait):
        if not self.plugged:
            raise TimeoutError
        return self.settled | self.asked | {"SensorTimestamp": time.monotonic_ns() - 50_000_000}

    def capture_arrays(self, names, wait):
        return [exposed(self.picture, self.light)], self.capture_metadata(wait)

    start = close = cancel_all_and_flush = lambda self: None
