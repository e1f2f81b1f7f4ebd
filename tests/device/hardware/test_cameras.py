import sys
import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_device.clock import uptime
from fleetlens_device.hardware import threaded_camera, usb
from fleetlens_device.hardware.camera import CameraError
from fleetlens_device.hardware.watched_camera import camera_for
from fleetlens_device.settings import UnitSettings
from fleetlens_models.pictures import write_picture
from support.cameras import SENSORS, SWITCHES, Ribbon, Webcam
from support.programs import eventually
from support.units import coil, running


@pytest.fixture
def webcam(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := Webcam())
    return webcam


@pytest.fixture
def ribbon(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=(ribbon := Ribbon())))
    return ribbon


def opened(kind="mounted", **settings):
    place = {"unit": "u1", "machine": "VM-1", "line": "Line 1", "brokers": ["mqtt://127.0.0.1"]}
    camera = camera_for(UnitSettings(kind=kind, **place, **settings))
    camera.open()
    return camera


def test_a_usb_cameras_controls_are_locked_and_read_back(webcam):
    camera = opened(exposure=80)
    assert [webcam.controls[switch] for switch in SWITCHES] == [0, 1, 0]
    assert (camera.locks, camera.warnings) == (["focus 35", "exposure 80", "white balance 4600"], [])


def test_a_control_that_will_not_lock_is_reported_and_a_missing_one_is_not(webcam, rig_for, backend):
    webcam.stuck = {cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_EXPOSURE}
    del webcam.controls[cv2.CAP_PROP_AUTOFOCUS]
    with running(rig_for("line", camera="usb", exposure=80)):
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
    assert [ribbon.asked[name] for name in ("AeEnable", "AwbEnable", "AfMode")] == [False, False, 0]
    assert {"exposure 15600", "focus 6.5"} < set(camera.locks) and not camera.warnings


def test_a_handheld_leaves_to_the_camera_all_that_its_file_does_not_set(webcam, ribbon):
    opened("handheld", white_balance=4000)
    assert [webcam.controls[switch] for switch in SWITCHES] == [1, 3, 0]
    opened("handheld", camera="picamera", white_balance=4000)
    assert ribbon.asked == {"AfMode": 2, "AfRange": 2, "AwbEnable": False, "ColourTemperature": 4000}


@pytest.mark.parametrize("kind", ["mounted", "line"])
@pytest.mark.parametrize("sensor", SENSORS)
def test_a_ribbon_camera_sees_its_whole_field_at_full_rate(ribbon, sensor, kind):
    ribbon.sensor_modes = SENSORS[sensor]
    frame = opened(kind, camera="picamera").read(fresh=False)
    assert ribbon.share_seen > 0.99 and ribbon.mode["fps"] >= 30
    assert frame.at <= uptime() - 0.05  # when it was exposed, not when it was read


@pytest.mark.parametrize("kind", ["usb", "picamera"])
def test_a_lines_shutter_gives_way_to_gain_until_the_gain_runs_out(webcam, ribbon, kind):
    device = webcam if kind == "usb" else ribbon
    device.picture = np.full((48, 64, 3), 90, np.uint8)
    camera = opened("line", camera=kind)

    def settle(limit):
        camera.limit_shutter(limit)
        for _ in range(150):
            camera.read(fresh=False)

    settle(0.1)
    assert (device.shutter, device.light) == pytest.approx((0.0156, 1))
    settle(0.003)
    assert device.shutter <= 0.0036 and 0.8 < device.light < 1.4
    settle(0.0001)
    assert 0.0007 < device.shutter < 0.002 and device.light > 0.4


def test_an_exposure_in_the_file_is_left_alone(webcam):
    camera = opened("line", exposure=156)
    camera.limit_shutter(0.001)
    for _ in range(12):
        camera.read(fresh=False)
    assert webcam.shutter == 0.0156


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda jpeg: b"", id="empty"),
        pytest.param(lambda jpeg: jpeg[: len(jpeg) // 2], id="cut short"),
        pytest.param(lambda jpeg: jpeg[2000:], id="headless"),
        pytest.param(lambda jpeg: jpeg[:2000] + jpeg[-2000:], id="a piece lost"),
    ],
)
def test_torn_frames_are_passed_over_without_opening_the_camera_again(webcam, damage):
    camera = opened()
    webcam.damage += [damage] * 3
    assert cv2.absdiff(camera.read(fresh=False).picture, coil(0)).mean() < 4
    assert webcam.openings == 1 and not webcam.damage


def test_frames_that_are_only_padded_are_whole(webcam):
    camera = opened()
    webcam.damage += [lambda jpeg: jpeg[:-2] + bytes(12) + jpeg[-2:] + bytes(3)] * 2
    camera.read(fresh=False)
    assert len(webcam.damage) == 1


def test_nothing_but_torn_frames_is_a_fault(webcam, monkeypatch):
    monkeypatch.setattr(usb, "BROKEN_SECONDS", 0.02)
    camera = opened()
    webcam.damage += [lambda jpeg: b""] * 100
    with pytest.raises(CameraError, match="only broken frames"):
        camera.read(fresh=False)


def test_a_read_that_blocks_in_the_driver_is_a_fault_and_recovers(webcam, rig_for, backend, monkeypatch):
    monkeypatch.setattr(threaded_camera, "READ_SECONDS", 0.5)
    rig = rig_for("handheld", camera="usb")
    with running(rig):
        rig.shows("UP.*")
        webcam.answers.clear()
        backend.heartbeat(lambda beat: beat.camera_fault)
        webcam.picture = coil(180)
        webcam.answers.set()
        rig.shows("DOWN.*")


def test_a_driver_that_never_lets_go_ends_the_unit_for_a_restart(webcam, rig_for, monkeypatch):
    monkeypatch.setattr(threaded_camera, "OPEN_SECONDS", 0.1)
    monkeypatch.setattr(threaded_camera, "HELD_SECONDS", 0.3)
    webcam.answers.clear()
    with pytest.raises(FleetlensError, match="driver is blocked"):
        rig_for("handheld", camera="usb").run(threading.Event())
    webcam.answers.set()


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
