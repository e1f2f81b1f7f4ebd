import re
import threading
import time

import cv2
import pytest

from fleetlens_core.vocabulary import GRADES
from fleetlens_device.emulated.camera import SceneCamera
from fleetlens_device.kinds import line
from fleetlens_device.outbox import Outbox
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.video import count_video
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import write_picture
from support.programs import eventually
from support.units import fill_the_disk, running


@pytest.fixture(scope="module")
def belt():
    return PaintedBelt(1, 4, (320, 240))


@pytest.fixture
def rig(rig_for, belt):
    return rig_for("line", camera=SceneCamera(belt.frame, 30), frames_per_second=None)


def gaps(backend):
    return [gap for beat in backend.heartbeats for gap in beat.gaps]


def test_a_video_is_counted_as_the_count_command_counts_it(rig_for, backend, belt, tmp_path):
    video = tmp_path / "belt.avi"
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"MJPG"), 60, (320, 240))
    for frame in range(75):
        writer.write(belt.frame(frame / 30))
    writer.release()
    rig = rig_for("line", camera=video)
    rig.run(threading.Event())
    expected = [fruit.answer.label for fruit in count_video(video, MangoGrader())]
    assert [reading.label for reading in backend.readings] == expected and len(expected) >= 5
    assert {(reading.line, reading.lot) for reading in backend.readings} == {("Line 1", None)}
    assert re.fullmatch(f"No lot +({expected[-1]}>)?{len(expected)}", rig.bus.rows[0])
    assert rig.bus.rows[1].startswith(f"A{expected.count('A')} B{expected.count('B')}")


def test_each_photo_of_a_folder_is_one_fruit(rig_for, backend, tmp_path):
    photos = [paint_mango(1, grade) for grade in GRADES]
    for grade, photo in zip(GRADES, photos, strict=True):
        write_picture(tmp_path / "photos" / f"{grade}.png", photo)
    rig_for("line", camera=tmp_path / "photos").run(threading.Event())
    assert [reading.label for reading in backend.readings] == [
        MangoGrader().grade(each).label for each in photos
    ]


def test_the_lcd_shows_the_lot_and_a_tally_that_outlives_a_restart_but_not_the_lot(rig, backend, belt):
    backend.lot = "L-0042"
    with running(rig):
        rig.shows(r"L-0042 +[A-E]>([2-9]|\d\d+)")
        rig.camera.scene = lambda seconds: belt.frame(0)
    rig.unit.offline.set()
    with running(rig):
        rig.shows(r"L-0042 +([2-9]|\d\d+)", "OFFLINE.*")
        backend.lot = "L-0043"
        rig.unit.offline.clear()
        rig.shows("L-0043 +0", "A0 B0 C0 D0 E0")


def test_closing_a_lot_brings_word_at_once_that_the_unit_has_caught_up(rig_for, backend, belt):
    backend.lot = "L-0042"
    rig = rig_for("line", picture=belt.frame(0), heartbeat_seconds=3600)
    with running(rig):
        rig.shows("L-0042.*")
        closed_at = time.time()
        backend.order(lot=None)
        backend.heartbeat(lambda beat: (beat.synced_until or 0) > closed_at - 0.1)


def test_a_unit_that_holds_readings_does_not_claim_to_have_caught_up(rig, backend):
    backend.deaf = {"readings"}
    with running(rig):
        waiting = backend.heartbeat(lambda beat: beat.backlog > 2)
        backend.deaf = set()
        first, *_ = eventually(lambda: backend.readings)
    assert waiting.synced_until <= first.at + 0.5


def test_time_without_a_camera_is_reported_as_a_gap_even_after_a_restart(rig, backend, monkeypatch):
    monkeypatch.setattr(line, "BLIND_SECONDS", 0)
    rig.unit.offline.set()
    with running(rig):
        rig.let_frames_pass(2)
        rig.camera.unplugged = True
        rig.shows("CAMERA FAULT", "Not connected")
        blind_at = time.time()
        rig.camera.unplugged = False
        rig.shows("No lot.*")
    rig.unit.offline.clear()
    with running(rig):
        gap = eventually(lambda: [gap for gap in gaps(backend) if "camera" in gap.reason])[0]
        backend.heartbeat(lambda beat: gap not in beat.gaps)
    assert gap.start < blind_at < gap.end + 1


def test_a_unit_that_falls_behind_says_so(rig, backend, belt):
    with running(rig):
        eventually(lambda: backend.readings)
        rig.camera.scene = lambda seconds: time.sleep(0.3) or belt.frame(seconds)
        backend.heartbeat(lambda beat: any("fewer views" in warning for warning in beat.warnings))
        eventually(lambda: any("fell behind" in gap.reason for gap in gaps(backend)))


def test_fruit_that_a_full_disk_would_not_take_are_a_gap(rig, backend, monkeypatch):
    fill_the_disk(monkeypatch).set()
    with running(rig):
        rig.shows("NOT SAVED", "Disk full")
        eventually(lambda: any("disk" in gap.reason for gap in gaps(backend)))


def test_a_crash_leaves_a_gap_from_the_last_saved_fruit(rig, backend, belt):
    with pytest.raises(ZeroDivisionError), running(rig) as thread:
        eventually(lambda: backend.readings)
        rig.camera.scene = lambda seconds: 1 / 0
        thread.join(60)
    rig.camera.scene = lambda seconds: belt.frame(0)
    with running(rig):
        (gap, *_) = eventually(lambda: [gap for gap in gaps(backend) if "restarted" in gap.reason])
        backend.heartbeat(lambda beat: not beat.backlog)
    assert gap.start == pytest.approx(backend.readings[-1].at, abs=1) and gap.end > gap.start


def test_fruit_share_a_write_to_the_card_and_none_is_lost_at_the_end(rig_for, backend, tmp_path, monkeypatch):
    monkeypatch.setattr(line, "SAVE_SECONDS", 3600)
    writes, add = [], Outbox.add
    monkeypatch.setattr(Outbox, "add", lambda *given, **more: writes.append(1) or add(*given, **more))
    for number in range(8):
        write_picture(tmp_path / "photos" / f"{number}.png", paint_mango(1, "A"))
    rig_for("line", camera=tmp_path / "photos").run(threading.Event())
    assert len(backend.readings) == 8 and len(writes) <= 2


def test_the_first_fruit_of_each_grade_in_a_lot_is_pictured_but_is_no_random_sample(rig, backend, belt):
    backend.lot, rig.camera.scene = "L-1", lambda seconds: belt.frame(0)
    with running(rig):
        rig.shows("L-1.*")
        start = rig.camera.frames_read
        rig.camera.scene = lambda seconds: belt.frame(min(rig.camera.frames_read - start, 90) / 30)
        eventually(lambda: len(backend.readings) >= 10)
        firsts = {reading.label: reading.seq for reading in reversed(backend.readings[:10])}
        eventually(lambda: len(backend.pictures) >= len(firsts))
    early = [header for header, _ in backend.pictures if header.reading.seq <= 10]
    assert {header.reading.seq for header in early} == set(firsts.values()) and len(firsts) < 10
    assert not any(header.sample for header in early)
