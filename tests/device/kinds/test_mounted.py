import functools
import itertools
import threading

import cv2
import msgspec
import numpy as np
import pytest

from fleetlens_core.messages.status import FleetSettings, MachinePlan
from fleetlens_core.vocabulary import placement_at
from fleetlens_device.kinds.calibration import Calibration, MountedCoil
from fleetlens_device.kinds.watch import CoilWatch
from fleetlens_models.painters.coils import paint_tray
from fleetlens_models.pictures import write_picture
from fleetlens_models.spiral.classifier import CoilAnswer
from support.programs import eventually
from support.units import coil, running


@functools.cache
def tray(*tips, seed=1):
    return paint_tray(seed, [tips], (640, 360))


def coils():
    first, second, third = tray(0, 0, 0)[1]
    return [MountedCoil("A1", first), MountedCoil("A2", second, "left"), MountedCoil("A2", third)]


def shifted(picture, right, down):
    move = np.array([[1.0, 0, right], [0, 1, down]])
    return cv2.warpAffine(picture, move, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def labels(backend, slot="A1"):
    return [reading.label for reading in backend.readings if reading.slot == slot]


@pytest.fixture
def rig(rig_for):
    return rig_for("mounted", picture=tray(0, 0, 0)[0], coils=coils())


def test_it_publishes_each_coil_once_then_only_changes_and_lists_the_risky(rig, backend):
    with running(rig):
        rig.shows("VM-014      3 OK", "All synced")
        rig.picture = tray(180, 180, 0)[0]
        rig.shows("VM-014    2 RISK", "A1 A2-L")
        eventually(lambda: len(backend.readings) == 5)
        rig.let_frames_pass(10)
    seen = [(reading.slot, reading.side, reading.label) for reading in backend.readings]
    assert seen[:3] == [("A1", "right", "Up"), ("A2", "left", "Up"), ("A2", "right", "Up")]
    assert sorted(seen[3:]) == [("A1", "right", "Down"), ("A2", "left", "Down")]
    assert rig.bus.rows[0] == "STOPPED"


def test_a_coil_that_passes_through_down_in_a_vend_raises_nothing(rig_for, backend):
    turn = [tray(tip, 0, 0)[0] for tip in (90, *[180] * 5, 270)]
    rig = rig_for("mounted", picture=tray(0, 0, 0)[0], coils=coils(), still_seconds=1)
    with running(rig):
        rig.shows(".* 3 OK")
        rig.camera.scene = lambda seconds: turn.pop(0) if len(turn) > 1 else turn[0]
        eventually(lambda: "Left" in labels(backend))
    assert labels(backend) == ["Up", "Left"]


def test_still_coils_are_confirmed_from_time_to_time_without_new_pictures(rig_for, backend):
    rig = rig_for("mounted", picture=tray(180, 180, 0)[0], coils=coils(), confirm_minutes=0.002)
    with running(rig):
        eventually(lambda: len(labels(backend)) >= 3 and len(backend.pictures) >= 2)
    assert set(labels(backend)) == {"Down"} and len(backend.pictures) == 2


def test_the_servers_risk_rule_reaches_the_lcd(rig, backend):
    with running(rig):
        rig.shows(".* 3 OK")
        rule = FleetSettings(machines=[MachinePlan("VM-014", ["Up"], [])])
        backend.order(settings=backend.offer(msgspec.json.encode(rule)))
        rig.shows("VM-014    3 RISK", "A1 A2-L A2")


def test_a_small_shift_is_followed_and_a_large_one_reported(rig, backend):
    radius = coils()[0].circle.radius
    with running(rig):
        rig.shows(".* 3 OK")
        rig.picture = shifted(tray(180, 0, 0)[0], 0.5 * radius, -0.3 * radius)
        rig.shows(".* 1 RISK", "A1")
        rig.picture = shifted(tray(180, 0, 0)[0], 2.7 * radius, 0)  # each coil is now where its neighbour was
        rig.shows("CAMERA FAULT", "Moved or blocked")
        assert "moved" in backend.heartbeat(lambda beat: beat.camera_fault).camera_fault
        rig.picture = tray(0, 0, 0)[0]
        rig.shows(".* 3 OK")
    assert labels(backend) == ["Up", "Down", "Up"] and labels(backend, "A2") == ["Up", "Up"]


def test_restocking_is_not_taken_for_a_moved_camera(rig, backend):
    with running(rig):
        rig.shows(".* 3 OK")
        rig.picture = tray(180, 0, 0, seed=2)[0]
        rig.shows(".* 1 RISK", "A1")
    assert not any(beat.camera_fault for beat in backend.heartbeats)


def test_a_camera_mounted_upside_down_is_put_right_by_rotate(rig_for, backend):
    upside_down = cv2.rotate(tray(180, 0, 0)[0], cv2.ROTATE_180)
    rig = rig_for("mounted", picture=upside_down, coils=coils(), rotate=180)
    with running(rig):
        rig.shows(".* 1 RISK", "A1")


def test_it_asks_to_be_calibrated_and_then_uses_the_saved_calibration(rig_for, backend):
    rig = rig_for("mounted", picture=tray(180, 0, 0)[0])
    with running(rig):
        rig.shows("NOT CALIBRATED")
        assert "unit calibrate" in backend.heartbeat().warnings[0]
    Calibration.of(tray(0, 0, 0)[0], coils()).save(rig.settings.state_folder)
    with running(rig):
        rig.shows(".* 1 RISK", "A1")
    rig.settings.rotate = 180
    with running(rig):
        rig.shows("CAMERA FAULT", "Calibrate again")


def test_each_crop_in_a_folder_is_one_view_of_one_slot(rig_for, backend, tmp_path):
    for number, picture in enumerate((coil(0), cv2.resize(coil(180), (300, 300)), coil(180))):
        write_picture(tmp_path / "crops" / f"{number}.png", picture)
    rig = rig_for("mounted", camera=tmp_path / "crops")
    rig.run(threading.Event())
    assert labels(backend) == ["Up", "Down", "Down"]
    assert rig.bus.rows[0] == "VM-014    1 RISK"


def reports(*views):
    """What a watch reports when each view, an angle or None for Unsure, is seen as soon as it will look."""
    watch, reported, seconds = CoilWatch(0, still_seconds=3, agreeing_frames=3), [], itertools.count()
    for tip in views:
        now = next(filter(watch.wants_look, seconds))
        answer = CoilAnswer("Unsure", 0, 0, "Hand") if tip is None else CoilAnswer(placement_at(tip), 1, tip)
        if settled := watch.see(now, answer, confirm_seconds=900):
            watch.reported(now, settled)
            reported.append(settled.label)
    return reported


def test_a_tip_on_a_border_does_not_flap():
    assert reports(*[132] * 3, *[131, 139] * 20) == ["Right"]
    assert reports(*[132] * 3, *[150] * 3, *[131] * 6, *[120] * 3) == ["Right", "Down", "Right"]


def test_frames_that_disagree_report_nothing():
    assert reports(*[0] * 3, *[180, 180, 0] * 10) == ["Up"]


def test_a_hand_is_reported_only_if_it_stays():
    assert reports(*[0] * 3, *[None] * 6, *[0] * 3) == ["Up"]
    assert reports(*[0] * 3, *[None] * 40, *[0] * 3) == ["Up", "Unsure", "Up"]


def test_in_a_shaking_machine_a_steady_tip_is_still_reported_and_a_turning_one_is_not():
    for speed, expected in ((0, ["Down"]), (10, [])):
        watch, reported = CoilWatch(0, still_seconds=3, agreeing_frames=3), []
        for now in np.arange(0, 100, 0.5):
            watch.moved(now)
            tip = (180 + speed * now) % 360
            if watch.wants_look(now) and (seen := watch.see(now, CoilAnswer(placement_at(tip), 1, tip), 900)):
                watch.reported(now, seen)
                reported.append(seen.label)
        assert reported == expected
