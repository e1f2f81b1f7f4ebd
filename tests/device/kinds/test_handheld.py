import threading
import time

import cv2
import msgspec
import numpy as np
import pytest
import segno

from fleetlens_core.messages.status import CoilPlan, FleetSettings, MachinePlan
from fleetlens_core.messages.topics import Up
from fleetlens_device.clock import Clock
from fleetlens_device.kinds.screens import sync_row
from fleetlens_models.pictures import write_picture
from support.programs import eventually
from support.units import coil, fill_the_disk, running

ROUTE = FleetSettings(
    machines=[
        MachinePlan(
            "VM-014", ["Down"], [CoilPlan("B4"), CoilPlan("B5", "left"), CoilPlan("B6", risky=["Up"])]
        ),
        MachinePlan("Café 20", ["Down"], [CoilPlan("A1")]),
    ]
)


@pytest.fixture
def on_route(rig_for, backend):
    backend.settings = backend.offer(msgspec.json.encode(ROUTE))
    return rig_for("handheld", picture=coil(0), route="North")


def label_reading(text):
    modules = np.array(list(segno.make_qr(text, encoding="utf-8").matrix_iter(scale=5, border=4)), np.uint8)
    picture = np.full((360, 640, 3), 150, np.uint8)
    picture[40 : 40 + len(modules), 200 : 200 + len(modules)] = 240 - 220 * modules[..., None]
    return cv2.GaussianBlur(picture, (3, 3), 0)


def test_a_round_advances_by_itself_and_can_skip_and_go_back(on_route, backend):
    rig = on_route
    with running(rig):
        rig.shows(">VM-014      1/2", "All synced")
        rig.press("scan", "Scan B4      1/3")
        rig.picture = coil(210)
        rig.press("scan", "B4 DOWN     RISK", r"Turn 1[456]\d CW")
        rig.shows("B4 DOWN     RISK", "Next B5-L")
        rig.press("back", "Scan B4      1/3")
        rig.picture = coil(0)
        rig.press("scan", "B4 UP         OK", "Next B5-L")
        rig.press("next", "Scan B6      3/3")
        rig.press("scan", "B6 UP       RISK", "Machine done")
        rig.press("next", ">Cafe 20     2/2", "All synced")
    seen = [(reading.machine, reading.slot, reading.label) for reading in backend.readings]
    assert seen == [("VM-014", "B4", "Down"), ("VM-014", "B4", "Up"), ("VM-014", "B6", "Up")]


def test_a_left_coil_has_its_label_mirrored_but_not_its_angle(on_route, backend):
    with running(on_route):
        on_route.shows(">VM-014.*")
        on_route.picture = coil(90)
        on_route.buttons.press("scan")
        on_route.buttons.press("next")
        on_route.press("scan", "B5-L LEFT     OK")
        (reading,) = eventually(lambda: backend.readings)
    assert (reading.side, reading.label) == ("left", "Left")
    assert reading.tip_degrees == pytest.approx(90, abs=20)


def test_an_unsure_scan_says_why_and_stays_on_its_slot(on_route, backend):
    with running(on_route):
        on_route.shows(">VM-014.*")
        on_route.press("scan", "Scan B4.*")
        on_route.picture = coil(0) // 30 + 16 * (np.indices(coil(0).shape).sum(0) % 53 == 0).astype(np.uint8)
        on_route.press("scan", "UNSURE  too dark", "Scan B4 again")
        on_route.picture = coil(0)
        on_route.press("scan", "B4 UP         OK")
        eventually(lambda: len(backend.readings) == 2)
    assert [(reading.slot, reading.label) for reading in backend.readings] == [("B4", "Unsure"), ("B4", "Up")]


def test_a_qr_label_chooses_the_machine(on_route):
    with running(on_route):
        on_route.shows(">VM-014.*")
        on_route.picture = label_reading("https://fleet.example/machine?machine=VM%20999")
        on_route.shows("NOT ON ROUTE", "VM 999")
        on_route.picture = label_reading("Café 20")
        on_route.shows("Scan A1      1/1", "Cafe 20")


def test_the_route_is_cached_and_a_round_with_no_network_is_delivered_later(on_route, backend):
    with running(on_route):
        on_route.shows(">VM-014.*")
    on_route.unit.offline.set()
    with running(on_route):
        on_route.shows(">VM-014      1/2", "OFFLINE   0 held")
        on_route.buttons.press("scan")
        on_route.press("scan", "B4 UP         OK", "OFFLINE   1 held")
        on_route.unit.offline.clear()
        eventually(lambda: backend.readings)


def test_with_no_list_it_shows_live_placements_and_publishes_only_on_a_press(rig_for, backend):
    wide = cv2.copyMakeBorder(coil(90), 60, 76, 260, 156, cv2.BORDER_CONSTANT, value=(40, 40, 40))
    rig = rig_for("handheld", picture=coil(180))
    with running(rig):
        rig.shows("DOWN        RISK", r"Turn 1[678]\d C?CW")
        rig.picture = wide
        rig.shows("RIGHT         OK", "All synced")
        assert not backend.readings
        rig.press("scan", "Saved RIGHT   OK")
        (reading,) = eventually(lambda: backend.readings)
    assert (reading.label, reading.machine, reading.slot) == ("Right", None, None)


def test_all_synced_needs_a_receipt_not_only_a_broker(rig_for, backend):
    rig = rig_for("handheld", picture=coil(0))
    with running(rig):
        rig.shows(bottom="All synced")
        backend.deaf = {Up.READINGS}
        rig.press("scan", bottom="Sending 1")
        backend.deaf = set()
        rig.shows(bottom="All synced")
        assert len(backend.readings) == 1


@pytest.mark.parametrize(
    ("held", "row"), [(37, "OFFLINE  37 held"), (4200, "OFFLINE  4k held"), (6_000_000, "OFFLINE 99k+")]
)
def test_any_backlog_fits_the_row(held, row):
    assert sync_row(held, online=False) == row


def test_a_press_on_a_frozen_camera_saves_nothing(rig_for, backend):
    rig = rig_for("handheld", picture=coil(0), fault_seconds=60)
    with running(rig):
        rig.shows("UP.*")
        rig.camera.frozen = True
        rig.press("scan", "NOT SCANNED", "Camera fault")
    assert not backend.readings


def test_on_a_full_disk_the_lcd_says_that_the_scan_was_not_saved(on_route, backend, monkeypatch):
    full = fill_the_disk(monkeypatch)
    with running(on_route):
        on_route.shows(">VM-014.*")
        on_route.press("scan", "Scan B4.*")
        full.set()
        on_route.press("scan", "NOT SAVED", "Disk full")
        backend.heartbeat(lambda beat: any("disk is full" in warning for warning in beat.warnings))
        full.clear()
        on_route.press("scan", "B4 UP         OK")


def test_a_dark_lens_is_a_fault_only_while_the_unit_is_in_use(rig_for, backend):
    rig = rig_for("handheld", picture=coil(0))
    rig.camera.covered = True
    with running(rig):
        rig.let_frames_pass(10)
        assert not any(beat.camera_fault for beat in backend.heartbeats)
        rig.buttons.press("scan")
        assert "covered" in backend.heartbeat(lambda beat: beat.camera_fault).camera_fault


@pytest.mark.parametrize("days_wrong", [-14, 3000])
def test_scans_made_offline_with_a_wrong_and_jumping_clock_get_their_true_times(rig_for, backend, days_wrong):
    jumps = iter(range(1, 10**6))
    clock = Clock("boot", lambda: time.time() + 86_400 * days_wrong * next(jumps))
    rig = rig_for("handheld", picture=coil(0), clock=clock)
    rig.unit.offline.set()
    with running(rig):
        before = time.time()
        rig.press("scan", bottom="OFFLINE   1 held")
        after = time.time()
        time.sleep(0.3)  # so that the time of sending would not pass for the time of the scan
        rig.unit.offline.clear()
        (reading,) = eventually(lambda: backend.readings)
        delay = time.time() - after - 0.3
    assert before - delay <= reading.at <= after and not reading.time_unsure


def test_scans_from_a_boot_that_never_reached_the_backend_are_marked(rig_for, backend):
    rig = rig_for("handheld", picture=coil(0), clock=Clock("first", lambda: time.time() + 1e8))
    rig.unit.offline.set()
    with running(rig):
        rig.press("scan", bottom="OFFLINE   1 held")
    with running(rig_for("handheld", picture=coil(0), clock=Clock("second"))):
        (reading,) = eventually(lambda: backend.readings)
    assert reading.time_unsure and reading.at < time.time()


def test_each_picture_of_a_folder_is_one_scan_and_an_unreadable_one_is_named(
    rig_for, backend, tmp_path, caplog
):
    for name, tip in (("1.png", 0), ("3.JPG", 180)):
        write_picture(tmp_path / "crops" / name, coil(tip))
    (tmp_path / "crops" / "2.png").write_text("not a picture")
    rig = rig_for("handheld", camera=tmp_path / "crops")
    rig.run(threading.Event())
    assert [reading.label for reading in backend.readings] == ["Up", "Down"]
    assert rig.bus.rows[0] == "Saved DOWN  RISK"
    assert "2.png" in caplog.text
