import sys
import threading
import time
from collections import deque
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_device.hardware.watched_camera import camera_for
from fleetlens_device.settings import UnitSettings
from fleetlens_models.pictures import write_picture
from support.programs import eventually
from support.units import coil, running

SWITCHES = {cv2.CAP_PROP_AUTOFOCUS: 1, cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_AUTO_WB: 1}
VALUES = {cv2.CAP_PROP_FOCUS: 35, cv2.CAP_PROP_EXPOSURE: 156, cv2.CAP_PROP_WB_TEMPERATURE: 4600}


def noisy(picture):
    return cv2.add(picture, np.random.default_rng().integers(0, 3, picture.shape, np.uint8))


class Webcam:
    """cv2.VideoCapture on V4L2: four frames queue up, and once unplugged it still claims to be open."""

    def __init__(self):
        self.picture, self.plugged, self.handle_works = coil(0), True, False
        self.controls, self.stuck = SWITCHES | VALUES, set()

    def __call__(self, device, backend):
        self.handle_works = self.opened = self.plugged
        self.queue = deque([self.picture] * 4)
        return self

    def isOpened(self):  # noqa: N802
        return self.opened

    def get(self, control):
        return self.controls.get(control, -1)

    def set(self, control, value):
        if control in self.controls and control not in self.stuck:
            self.controls[control] = value

    def grab(self):
        time.sleep(0.001)
        self.handle_works &= self.plugged
        self.queue.append(self.picture)
        self.grabbed = self.queue.popleft()
        return self.handle_works

    def retrieve(self):
        return True, noisy(self.grabbed)

    def release(self):
        self.handle_works = False


class Ribbon:
    """Picamera2, as far as a unit uses it."""

    camera_controls = ("AfMode", "LensPosition")

    def __init__(self):
        self.plugged, self.picture = True, coil(0)
        self.metadata = {
            "ExposureTime": 9000,
            "AnalogueGain": 2.0,
            "ColourGains": (1.9, 1.6),
            "LensPosition": 4.0,
        }

    def __call__(self):
        if not self.plugged:
            raise IndexError("list index out of range")
        return self

    def create_video_configuration(self, main, queue):
        return main

    def configure(self, main):
        self.main = main

    def set_controls(self, controls):
        self.metadata |= controls

    def capture_metadata(self, wait):
        if not self.plugged:
            raise TimeoutError
        return dict(self.metadata)

    def capture_array(self, name, wait):
        self.capture_metadata(wait)
        return noisy(self.picture)

    start = close = cancel_all_and_flush = lambda self: None


@pytest.fixture
def webcam(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := Webcam())
    return webcam


@pytest.fixture
def ribbon(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=(ribbon := Ribbon())))
    return ribbon


def opened(**settings):
    camera = camera_for(UnitSettings(unit="u1", kind="handheld", brokers=["mqtt://127.0.0.1"], **settings))
    camera.open()
    return camera


def test_a_usb_cameras_controls_are_locked_and_read_back(webcam):
    camera = opened(exposure=80)
    assert [webcam.controls[switch] for switch in SWITCHES] == [0, 1, 0]
    assert (camera.locks, camera.warnings) == (["focus 35", "exposure 80", "white balance 4600"], [])


def test_a_control_that_will_not_lock_is_reported_and_a_missing_one_is_not(webcam, rig_for, backend):
    webcam.stuck = {cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_EXPOSURE}
    del webcam.controls[cv2.CAP_PROP_AUTOFOCUS]
    with running(rig_for("handheld", camera="usb", exposure=80)):
        assert backend.heartbeat(lambda beat: beat.warnings).warnings == [
            "The camera's exposure reads 156, though it was set to 80",
            "The camera's white balance will not lock",
        ]


def test_a_press_never_uses_a_frame_that_was_queued_before_it(webcam, rig_for, backend):
    rig = rig_for("handheld", camera="usb", frames_per_second=0.1)
    with running(rig):
        rig.shows("UP.*")
        webcam.picture = coil(180)
        rig.buttons.press("scan")
        assert eventually(lambda: backend.readings)[0].label == "Down"


@pytest.mark.parametrize("kind", ["usb", "picamera"])
def test_an_unplugged_camera_is_reported_and_opened_again(webcam, ribbon, kind, rig_for, backend):
    device = webcam if kind == "usb" else ribbon
    rig = rig_for("handheld", camera=kind)
    with running(rig):
        rig.shows("UP.*")
        device.plugged = False
        rig.shows("CAMERA FAULT", "Not connected")
        backend.heartbeat(lambda beat: beat.camera_fault)
        device.picture, device.plugged = coil(180), True
        rig.shows("DOWN.*")
        backend.heartbeat(lambda beat: not beat.camera_fault)


def test_a_ribbon_camera_is_held_where_it_settled(ribbon):
    camera = opened(camera="picamera", focus=6.5)
    assert ribbon.main == {"size": (1280, 720), "format": "RGB888"}
    assert [ribbon.metadata[name] for name in ("AeEnable", "AwbEnable", "AfMode")] == [False, False, 0]
    assert {"exposure 9000", "focus 6.5"} < set(camera.locks) and not camera.warnings


def test_a_missing_picamera2_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(FleetlensError, match="python3-picamera2"):
        opened(camera="picamera")


@pytest.mark.parametrize("kind", ["mounted", "line"])
@pytest.mark.parametrize(("trouble", "word"), [("frozen", "Frozen"), ("covered", "Covered or dark")])
def test_a_frozen_or_covered_camera_is_reported_and_recovers(rig_for, backend, kind, trouble, word):
    rig = rig_for(kind, picture=coil(0))
    with running(rig):
        rig.let_frames_pass(1)
        setattr(rig.camera, trouble, True)
        rig.shows("CAMERA FAULT", word)
        assert trouble in backend.heartbeat(lambda beat: beat.camera_fault).camera_fault
        setattr(rig.camera, trouble, False)
        backend.heartbeat(lambda beat: not beat.camera_fault)


def test_an_empty_dark_belt_is_no_fault(rig_for, backend):
    rig = rig_for("line", picture=np.full((240, 320, 3), 25, np.uint8))
    with running(rig):
        rig.let_frames_pass(12)
        assert rig.bus.rows[0].startswith("No lot")


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("nowhere", "does not exist"), ("", "holds no pictures"), ("a.mp4", "not a video")],
)
def test_a_recording_that_cannot_be_played_is_named(tmp_path, name, complaint):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(FleetlensError, match=f"camera: .*{complaint}"):
        opened(camera=str(tmp_path / name))


@pytest.mark.parametrize("kind", ["handheld", "mounted", "line"])
def test_pictures_of_any_shape_in_a_folder_each_get_a_reading(rig_for, backend, tmp_path, kind):
    for height, width in ((1, 1), (2, 3000), (3000, 2), (300, 400)):
        write_picture(tmp_path / "odd" / f"{height}.png", np.full((height, width, 3), 90, np.uint8))
    rig_for(kind, camera=tmp_path / "odd").run(threading.Event())
    assert [reading.label for reading in backend.readings] == ["Unsure"] * 4
