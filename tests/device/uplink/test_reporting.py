import threading
import time

import cv2
import msgspec
import numpy as np
import pytest

from fleetlens_core.messages.status import FleetSettings, Orders
from fleetlens_core.messages.topics import Down, Up
from fleetlens_device.hardware import vitals
from fleetlens_device.uplink import pictures
from fleetlens_device.uplink.readings import ReadingSender
from fleetlens_models.pictures import write_picture
from fleetlens_models.spiral.classifier import CoilClassifier
from support.programs import eventually
from support.units import coil, running

BLANK = np.full((224, 224, 3), 128, np.uint8)


@pytest.fixture
def scan(rig_for, tmp_path):
    """Run a handheld over these pictures, to the end."""

    def run(*crops, **settings):
        folder = tmp_path / f"crops-{time.monotonic_ns()}"
        for number, crop in enumerate(crops):
            write_picture(folder / f"{number:03}.png", crop)
        rig_for("handheld", camera=folder, **settings).run(threading.Event())

    return run


def reasons(backend):
    return sorted((header.reading.seq, header.reason) for header, _ in backend.pictures)


def test_a_heartbeat_describes_the_unit(rig_for, backend, tmp_path, monkeypatch):
    (tmp_path / "temp").write_text("51300\n")
    monkeypatch.setattr(vitals, "_THERMOMETER", tmp_path / "temp")
    with running(rig_for("handheld", picture=coil(0), route="North")):
        beat = backend.heartbeat(lambda beat: beat.lcd == ["UP            OK", "All synced"])
    assert (beat.kind, beat.route, beat.celsius, beat.backlog) == ("handheld", "North", 51.3, 0)
    assert (beat.camera_fault, beat.lcd_fault, beat.warnings) == (None, None, [])
    assert beat.model.sha256 == CoilClassifier().model.sha256
    assert beat.free_bytes > 0 and beat.software[0].isdigit()
    farewell = eventually(lambda: backend.farewells)[0]
    assert (farewell.clean, farewell.connection) == (True, beat.connection)


def test_a_fault_is_told_without_waiting_for_the_next_heartbeat(rig_for, backend):
    rig = rig_for("handheld", picture=coil(0), heartbeat_seconds=3600)
    with running(rig):
        backend.heartbeat()
        rig.camera.unplugged = True
        backend.heartbeat(lambda beat: beat.camera_fault)


def test_a_damaged_outbox_is_reported_and_the_unit_carries_on(rig_for, backend):
    rig = rig_for("handheld", picture=coil(0))
    rig.settings.state_folder.mkdir()
    (rig.settings.state_folder / "outbox.db").write_bytes(b"\xa5" * 8192)
    with running(rig):
        rig.buttons.press("scan")
        eventually(lambda: backend.readings)
        assert "outbox was damaged" in backend.heartbeat().warnings[0]


def test_a_clones_orders_are_ignored(rig_for, backend):
    theirs, ours = (
        backend.offer(msgspec.json.encode(FleetSettings(heartbeat_seconds=n))) for n in (0.3, 0.2)
    )
    with running(rig_for("handheld", picture=coil(0))):
        backend.heartbeat()
        backend.say("u1", Down.ORDERS, Orders(run="a clone", now=1, settings=theirs))
        backend.order(settings=ours)
        assert backend.heartbeat(lambda beat: beat.settings).interval == 0.2
    assert {part.sha256 for part in backend.fetches} == {ours.sha256}


def test_a_thread_that_dies_takes_the_unit_down(rig_for, monkeypatch):
    monkeypatch.setattr(ReadingSender, "step", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rig_for("handheld", picture=coil(0)).run(threading.Event())


def test_pictures_follow_down_unsure_and_the_first_good_reading_after_a_down(scan, backend):
    scan(coil(0), cv2.resize(coil(180), (900, 900)), BLANK, coil(0), coil(0))
    assert reasons(backend) == [(2, "risk"), (3, "unsure"), (4, "fixed")]
    header, jpeg = backend.pictures[0]
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert picture.shape == (320, 320, 3) and CoilClassifier().classify(picture).label == "Down"
    assert header.reading.at == pytest.approx(backend.readings[1].at, abs=1) and not header.sample


def test_a_repair_is_pictured_even_after_a_restart(scan, backend):
    scan(coil(180))
    scan(coil(0))
    assert [header.reason for header, _ in backend.pictures] == ["risk", "fixed"]


def test_the_random_sample_is_marked_whatever_else_its_reason(scan, backend):
    scan(coil(0), coil(180), sample_share=1)
    assert reasons(backend) == [(1, "sample"), (2, "risk")]
    assert all(header.sample for header, _ in backend.pictures)


def test_the_days_budget_holds_across_restarts_and_stops_no_reading(scan, backend):
    for _ in range(2):
        scan(*[coil(180)] * 6, picture_megabytes_a_day=0.04)
    assert len(backend.readings) == 12
    assert 20_000 < sum(len(jpeg) for _, jpeg in backend.pictures) <= 40_000


def test_no_picture_goes_while_a_reading_waits_and_the_queue_is_bounded(rig_for, backend, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_WAITING", 2)
    backend.deaf = {Up.READINGS}
    rig = rig_for("handheld", picture=coil(180))
    with running(rig):
        for _ in range(4):
            rig.buttons.press("scan")
        waiting = backend.heartbeat(lambda beat: beat.backlog == 4)
        backend.heartbeat(lambda beat: beat.beat > waiting.beat)
        assert not backend.pictures
        backend.deaf = set()
        eventually(lambda: len(backend.pictures) == 2)
    assert reasons(backend) == [(3, "risk"), (4, "risk")]
