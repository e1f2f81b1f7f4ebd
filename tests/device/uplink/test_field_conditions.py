"""Repairs that only the server knows of, snapshots, hosted brokers' limits, and a server's wrong clock."""

import time

import cv2
import msgspec
import numpy as np
import pytest

from fleetlens_broker import link
from fleetlens_core.messages.readings import SpiralReading
from fleetlens_core.messages.status import CoilPlan, FleetSettings, MachinePlan
from fleetlens_core.messages.topics import MAX_SENT_BYTES
from fleetlens_device.clock import uptime
from fleetlens_device.kinds.round import Round
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink import kept_crops, pictures, window
from fleetlens_device.uplink.connection import Uplink
from fleetlens_device.uplink.gaps import Gaps
from support.programs import eventually
from support.servers import Mosquitto
from support.units import Rig, StandIn, coil, running

HOURS = 8 * 3600


def scan(slot="A1"):
    return SpiralReading(seq=0, at=uptime(), label="Up", confidence=1, machine="VM-1", slot=slot)


@pytest.fixture
def handheld(rig_for, backend):
    plan = MachinePlan("VM-1", ["Down"], [CoilPlan(slot) for slot in ("A1", "A2", "A3")])
    backend.settings = backend.offer(msgspec.json.encode(FleetSettings(machines=[plan])))
    return rig_for("handheld", picture=coil(0), machine="vm-1")


def scan_machine(rig):
    rig.shows("Scan A1.*")
    for slot in ("A1", "A2", "A3"):
        rig.press("scan", f"{slot} UP.*")


def pictured(backend):
    return [(header.reading.slot, header.reason) for header, _ in backend.pictures]


def test_a_repair_of_what_another_unit_saw_is_pictured_and_nothing_else_is_kept(handheld, backend):
    backend.resolves = lambda reading: reading.slot == "A2"
    with running(handheld):
        scan_machine(handheld)
        eventually(lambda: backend.pictures and len(backend.readings) == 3)
        handheld.shows(bottom="All synced")
    assert pictured(backend) == [("A2", "fixed")]
    assert not list(handheld.settings.state_folder.glob("crops/*"))


def test_crops_outlast_a_restart_with_no_network_and_are_bounded(handheld, backend, monkeypatch):
    monkeypatch.setattr(kept_crops, "MOST_KEPT", 2)
    backend.resolves = lambda reading: True
    with running(handheld):
        handheld.shows("Scan A1.*")
    handheld.unit.offline.set()
    with running(handheld):
        scan_machine(handheld)
    handheld.unit.offline.clear()
    with running(handheld):
        eventually(lambda: len(backend.pictures) == 2)
    assert pictured(backend) == [("A2", "fixed"), ("A3", "fixed")]
    assert backend.pictures[0][0].reading.at == pytest.approx(backend.readings[1].at, abs=1)


def test_a_label_from_before_a_renaming_still_finds_its_machine():
    place = Round()
    place.set_route([MachinePlan("VM-1", [], []), MachinePlan("Lobby", [], [], earlier_names=["vm-2"])])
    assert place.choose("VM-2") and place.machine.name == "Lobby" and not place.choose("VM-3")


def test_a_snapshot_is_the_whole_upright_view_within_the_size_limit(rig_for, backend):
    noise = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    rig = rig_for("handheld", picture=noise, rotate=90, frames_per_second=2)
    with running(rig):
        rig.let_frames_pass(2)
        backend.order(snapshot=7)
        header, jpeg = eventually(lambda: backend.snapshots)[0]
        rig.camera.unplugged = True
        rig.shows("CAMERA FAULT")
        backend.order(snapshot=8)
        assert (
            "no picture" in eventually(lambda: [h for h, _ in backend.snapshots if h.request == 8])[0].error
        )
    height, width, _ = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape
    assert header.request == 7 and len(jpeg) < MAX_SENT_BYTES
    assert height / width == pytest.approx(16 / 9, rel=0.01)


def test_a_unit_that_may_send_no_pictures_sends_no_snapshot(rig_for, backend):
    backend.snapshot = 7
    with running(rig_for("handheld", picture=coil(0), picture_megabytes_a_day=0)):
        header, jpeg = eventually(lambda: backend.snapshots)[0]
    assert "budget" in header.error and not jpeg


@pytest.fixture
def strict(tmp_path, monkeypatch):
    """A broker that cuts the link on a packet over 5 kB, and a backend behind it."""
    monkeypatch.setattr(link, "STEADY_SECONDS", 0)
    monkeypatch.setattr(window, "SPREAD_SECONDS", 0)
    with Mosquitto(tmp_path, "max_packet_size 5000") as broker, StandIn(broker.address) as backend:
        yield broker, backend


def test_batches_shrink_to_fit_a_broker_that_cuts_the_link(strict, tmp_path):
    broker, backend = strict
    with Outbox(tmp_path / "state") as outbox:
        outbox.add(*[scan("x" * 100)] * 200)
        with running(Uplink("u1", [broker.address], outbox)):
            eventually(lambda: not outbox.held)
    assert len(backend.stored) == 200


def test_a_picture_that_cuts_the_link_each_time_is_given_up(strict, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_TRIES", 2)
    broker, backend = strict
    rig = Rig(tmp_path / "state", broker.url, "handheld", picture=coil(180))
    with running(rig):
        rig.press("scan", "Saved DOWN.*")
        eventually(lambda: len({beat.connection for beat in backend.heartbeats}) == 3)
        eventually(lambda: not list(rig.settings.state_folder.glob("pictures/*")))
    assert len(backend.readings) == 1 and not backend.pictures


def test_the_next_receipt_puts_right_a_time_learnt_from_a_wrong_clock(tmp_path, mosquitto, backend):
    backend.ahead = HOURS
    with Outbox(tmp_path) as outbox, running(Uplink("u1", [mosquitto.address], outbox)):
        gaps = Gaps(outbox)
        gaps.add(uptime() - 9, uptime(), "dark")
        assert eventually(gaps.untold)[0].end > time.time() + HOURS - 60
        backend.ahead = 0
        outbox.add(scan())
        eventually(lambda: outbox.clock.now() < time.time() + 60)
        outbox.add(scan())
        eventually(lambda: not outbox.held)
        assert gaps.untold()[0].end == pytest.approx(time.time(), abs=60)
    assert backend.readings[1].at == pytest.approx(time.time(), abs=60)
