import time

import cv2
import numpy as np
import pytest
from gpiozero.pins.mock import MockFactory

from fleetlens_core.errors import FleetlensError
from fleetlens_device.emulated.camera import SceneCamera
from fleetlens_device.kinds import sorting
from fleetlens_device.kinds.scale import Scale, find_ends
from fleetlens_device.kinds.sorting import Sorter
from fleetlens_device.settings import Gate, load_settings
from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.odometer import Odometer
from fleetlens_models.painters.belt import PaintedBelt
from support.programs import eventually
from support.sorting import gates_for, outputs_for, sort_belt
from support.units import running

SIZE = (320, 240)
GATE = Gate("A", 5, 500, 40)


@pytest.fixture(scope="module")
def grader():
    return MangoGrader()


@pytest.fixture
def sorter_and_pin():
    outputs, pins = outputs_for(gates := [GATE, Gate("Unsure", 6, 900)])
    sorter = Sorter(gates, outputs)
    sorter.follow(0, 1000, 0)
    sorter.expect("A", 100, 0.5)
    return sorter, pins.pin(GATE.pin)


def test_fruit_reach_their_gates_at_ten_a_second_through_a_stop_and_a_slip(grader):
    fates = sort_belt(PaintedBelt(1, 10, SIZE, troubles=True), grader, gates_for(2), 60)
    assert [given for given, _ in fates] == [taken for _, taken in fates]
    assert len(set(fates)) >= 5


def test_a_pulse_is_centred_on_the_fruit_and_timed_between_frames(sorter_and_pin):
    sorter, pin = sorter_and_pin
    assert sorter.step(0.1) == pytest.approx(0.38) and not pin.state
    assert sorter.step(0.38) == pytest.approx(0.42) and pin.state
    sorter.step(0.421)
    assert not pin.state


def test_a_pulse_that_a_sudden_stop_made_too_soon_is_given_again(sorter_and_pin):
    sorter, pin = sorter_and_pin
    sorter.step(0.38)
    sorter.follow(340, 0, 0.41)
    sorter.step(0.45)
    assert not pin.state
    sorter.follow(385, 1000, 0.8)
    sorter.step(0.8)
    assert pin.state


@pytest.mark.parametrize(("travelled", "now"), [(0, 0.6), (500, 0.1)], ids=["no frames", "too late"])
def test_a_fruit_whose_place_is_unknown_or_past_its_gate_gets_no_pulse(sorter_and_pin, travelled, now):
    sorter, pin = sorter_and_pin
    sorter.follow(travelled, 1000, 0)
    sorter.step(now)
    sorter.follow(400, 1000, now)
    sorter.step(now)
    assert not pin.state and sorter.missed_at == now


def test_an_active_low_relay_starts_off_and_is_left_off():
    outputs, pins = outputs_for([Gate("Unsure", 6, 900)], gates_active_low=True)
    pin = pins.pin(6)
    assert pin.state
    outputs.switch({6})
    assert not pin.state
    pin.clear_states()
    outputs.close()
    assert pin.states[1].state


@pytest.mark.parametrize("textured", [True, False])
def test_an_empty_belt_is_followed_by_its_surface_and_a_plain_one_is_taken_to_run_on(grader, textured):
    belt, odometer, rng = PaintedBelt(2, 3, SIZE), Odometer(), np.random.default_rng(0)
    counter, empty = BeltCounter(grader, None, odometer), belt.frame(0)
    surface = PaintedBelt(2, 0, SIZE).frame(0) if textured else np.full_like(empty, 60)
    speed = belt.oval_at(0, 1).x - belt.oval_at(0, 0).x
    moments = np.arange(1, 60) / 30
    for t in moments:
        counter.feed(belt.frame(t), t)
    counter._tracker.tracks.clear()  # the last fruit has gone
    start = odometer.travelled
    for step in range(1, 121):
        frame = np.roll(surface, round(speed * min(step, 90) / 30), axis=1)
        frame[:20] = 200  # a rail
        counter.feed(cv2.add(frame, rng.integers(0, 4, frame.shape, np.uint8)), moments[-1] + step / 30)
    assert odometer.travelled - start == pytest.approx(speed * (3 if textured else 4), rel=0.03)


@pytest.fixture
def sorting_rig(rig_for, monkeypatch):
    """Its camera drops no frame, however busy the machine is."""
    monkeypatch.setattr(sorting, "STALE_SECONDS", 60)
    monkeypatch.setattr(sorting, "LATE_MM", 1e9)
    belt, pins = PaintedBelt(1, 4, SIZE, mix={"D": 1}), MockFactory()
    camera = SceneCamera(lambda seconds: belt.frame(camera.frames_read / 30), 30)
    gates = [Gate(gate.grade, gate.pin, 400, 5000) for gate in gates_for()]
    rig = rig_for("line", camera=camera, frames_per_second=None, gates=gates, pins=pins)
    rig.settings.state_folder.mkdir()
    Scale(2, SIZE).save(rig.settings.state_folder)
    rig.on = lambda: {gate.grade for gate in gates if pins.pin(gate.pin).state}
    return rig


def test_gates_are_off_on_a_fault_and_on_exit(sorting_rig, backend):
    with running(sorting_rig):
        eventually(lambda: "D" in sorting_rig.on())
        sorting_rig.camera.unplugged = True
        sorting_rig.shows("CAMERA FAULT")
        assert not sorting_rig.on()
        sorting_rig.camera.unplugged = False
        eventually(sorting_rig.on)
    assert not sorting_rig.on()


def test_gates_and_lcd_follow_the_cultivar_while_readings_keep_the_usual_grade(sorting_rig, backend):
    backend.lot, backend.any_maturity = "L-1", True
    with running(sorting_rig):
        sorting_rig.shows(r"L-1 +[AB]>\d+", r"A[1-9]\d* B\d+ C\d+ D0.*")
        eventually(lambda: sorting_rig.on() & {"A", "B"})
        backend.order(any_maturity=False)
        sorting_rig.shows(r"L-1 +D>\d+", r"A0 B0 C\d+ D[1-9].*")
    first = backend.readings[0]
    assert (first.label, first.maturity) == ("D", "immature") and first.appearance in ("first", "second")
    oval = PaintedBelt(1, 4, SIZE, mix={"D": 1}).oval_at(0, 0)
    assert (first.length_mm, first.width_mm) == pytest.approx((4 * oval.along, 4 * oval.across), rel=0.07)


def test_with_another_picture_size_nothing_is_measured_or_sorted(sorting_rig, backend):
    Scale(1, (640, 480)).save(sorting_rig.settings.state_folder)
    with running(sorting_rig):
        sorting_rig.shows(bottom="GATES OFF")
        backend.heartbeat(lambda beat: "unit calibrate" in " ".join(beat.warnings))
        assert eventually(lambda: backend.readings)[0].length_mm is None and not sorting_rig.on()


def test_blurred_fruit_are_unsure_and_a_fault_asks_for_light(sorting_rig, backend):
    camera, sharp, limits = sorting_rig.camera, sorting_rig.camera.scene, []
    camera.scene, camera.limit_shutter = lambda seconds: cv2.blur(sharp(seconds), (9, 1)), limits.append
    with running(sorting_rig):
        sorting_rig.shows("CAMERA FAULT", "Needs more light")
        assert "add light" in backend.heartbeat(lambda beat: beat.camera_fault).camera_fault
        assert {reading.label for reading in eventually(lambda: backend.readings)} == {"Unsure"}
        camera.scene, mended_at = sharp, time.time()
        backend.heartbeat(lambda beat: not beat.camera_fault)
        eventually(lambda: backend.readings[-1].at > mended_at and backend.readings[-1].label == "D")
    assert 0.002 < min(limits) < 0.01  # a twentieth of a radius, at 13.6 radii a second


@pytest.mark.parametrize("colour", [(25, 25, 25), (50, 115, 55), (225, 225, 225)])
def test_a_card_or_a_fruit_on_the_belt_gives_its_length(colour):
    belt = PaintedBelt(3, 0.5, colour=colour)
    card = cv2.boxPoints(((300, 250), (200, 126), 25)).round().astype(np.int32)
    start, end = find_ends(cv2.fillConvexPoly(belt.frame(0), card, (200, 90, 40)))
    assert abs(end - start) == pytest.approx(201, abs=1.5)
    start, end = find_ends(belt.frame(2.2))
    assert abs(end - start) == pytest.approx(2 * belt.oval_at(0, 0).along, rel=0.06)
    for seconds, complaint in ((0, "nothing stands out"), (9, "fruit are in view")):
        with pytest.raises(FleetlensError, match=complaint):
            find_ends(belt.frame(seconds))


@pytest.mark.parametrize(
    ("gates", "complaint"),
    [
        ("{grade='c', pin=5, distance_mm=9}", "Unsure fruit would ride to the end with grade A, B, D, E"),
        ("{grade='C', pin=5, distance_mm=9}, {grade='unsure', pin=5, distance_mm=9}", "a pin of its own"),
        ("{grade='C', pin=5, distance_mm=9}, {grade='D', pin=5, distance_mm=8}", "pin 5 is in two places"),
        ("{grade='C', pin=5, distance_mm=9}, {grade='C', pin=6, distance_mm=8}", "grade C has two"),
        ("{grade='Unsure', pin=5, distance_mm=9, lane=2}", "in lane 1"),
        ("{grade='Unsure', pin=3, distance_mm=9}", r"gates: .*>= 4 \(number 1, pin\)"),
        ("{grade='Unsure', pin=5}", "distance_mm"),
    ],
)
def test_gates_that_would_mix_fruit_are_refused(tmp_path, gates, complaint):
    file = tmp_path / "unit.toml"
    file.write_text(f"unit='u1'\nkind='line'\nline='L'\nbrokers=['mqtt://127.0.0.1']\ngates=[{gates}]")
    with pytest.raises(FleetlensError, match=complaint):
        load_settings(file)
