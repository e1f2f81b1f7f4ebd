import itertools

import cv2
import numpy as np
import pytest

from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.finder import Sighting, decode_oval, encode_oval
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.tracker import Tracker
from fleetlens_models.mango.video import VideoError, count_video
from fleetlens_models.mango.views import Oval
from fleetlens_models.painters.belt import PaintedBelt

SIZE = (320, 240)
RATE = 30


@pytest.fixture(scope="module")
def grader():
    return MangoGrader()


def moments(start, end, rate=RATE):
    return [step / rate for step in range(round(start * rate), round(end * rate) + 1)]


def watch(counter, frames, rate=RATE):
    return [fruit for step, frame in enumerate(frames) for fruit in counter.feed(frame, step / rate)]


def record(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), RATE, SIZE)
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


@pytest.mark.parametrize(
    ("colour", "turn"),
    [
        pytest.param((25, 25, 25), lambda frame: frame, id="black, rightwards"),
        pytest.param((50, 115, 55), lambda frame: cv2.flip(frame, 1), id="green, leftwards"),
        pytest.param((225, 225, 225), cv2.transpose, id="white, downwards"),
    ],
)
def test_each_fruit_counts_once_through_touching_a_stop_a_slip_a_hand_and_changing_light(
    grader, colour, turn
):
    belt = PaintedBelt(1, 10, SIZE, colour=colour, troubles=True)
    counter = BeltCounter(grader, clock=None)
    counted = watch(counter, (turn(belt.frame(t)) for t in moments(0, 8.32)))
    assert len(counted) == len(belt.passed(8.32)) > 50
    assert counter.take_gaps() == []


def test_fruit_are_graded_in_order_from_several_views(grader):
    belt = PaintedBelt(2, 4)
    counted = watch(BeltCounter(grader, clock=None), map(belt.frame, moments(0, 5)))
    right = [fruit.answer.label == grade for fruit, grade in zip(counted, belt.passed(5), strict=True)]
    assert np.mean(right) >= 0.8
    assert {fruit.views for fruit in counted} == {3}
    assert all(max(fruit.picture.shape) < 240 for fruit in counted)


def test_fruit_that_slip_back_into_view_are_not_counted_again(grader):
    belt = PaintedBelt(3, 3, SIZE)
    times = [*moments(0, 3), *reversed(moments(1.2, 3)), *moments(1.2, 4)]
    assert len(watch(BeltCounter(grader, clock=None), map(belt.frame, times))) == len(belt.passed(4))


def test_fruit_in_view_at_the_start_and_at_the_end_are_counted(grader):
    belt, counter = PaintedBelt(4, 2, SIZE), BeltCounter(grader, clock=None)
    half_way = 160 / (2 * 3.4 * 0.13 * 240)  # seconds from the middle of the frame to its edge
    counted = watch(counter, map(belt.frame, moments(3.1, 5.1))) + counter.finish()
    assert len(counted) == len(belt.passed(5.1 + half_way)) - len(belt.passed(3.1 - half_way))


def test_an_empty_belt_counts_nothing_whatever_the_hand_and_the_light_do(grader):
    belt, counter = PaintedBelt(5, 0, SIZE, troubles=True), BeltCounter(grader, clock=None)
    assert watch(counter, map(belt.frame, moments(5, 8.5, 15)), 15) + counter.finish() == []


def test_a_counter_that_falls_behind_takes_fewer_views_and_keeps_count(grader):
    belt = PaintedBelt(6, 3, SIZE)
    counter = BeltCounter(grader, clock=itertools.count(step=0.1).__next__)
    counted = watch(counter, map(belt.frame, moments(0, 4, 10)), 10)
    assert counter.hurried
    assert len(counted) == len(belt.passed(4))
    assert counted[-1].views == 1
    assert counter.take_gaps() == []


def test_a_blind_spell_is_reported_once(grader):
    belt, counter = PaintedBelt(7, 3, SIZE), BeltCounter(grader, clock=None)
    for t in (*moments(1, 2), *moments(2.8, 3.2)):
        counter.feed(belt.frame(t), t)
    assert counter.take_gaps() == [pytest.approx((2, 2.8))]
    assert counter.take_gaps() == []


def sighting(x, y=240):
    return Sighting(Oval(x, y, 55, 45), 0.8, (0.4, 0.5))


def test_an_even_row_of_identical_fruit_is_not_seen_to_run_backwards():
    tracker = Tracker(640, 480)
    for step in range(40):
        places = [45 * step - 140 * fruit for fruit in range(30)]
        tracker.update([sighting(x) for x in places if 0 <= x < 640], step / RATE, 1 / RATE)
        assert step < 2 or tracker.velocity == pytest.approx(45 * RATE, rel=0.1)


def test_a_fruit_left_beside_the_belt_does_not_hold_the_belt_still():
    tracker = Tracker(640, 480)
    for step in range(25):
        riding = [sighting(20 * (step - 5))] if step >= 5 else []
        tracker.update([sighting(500, 60), *riding], step / RATE, 1 / RATE)
    assert tracker.heading == pytest.approx(1)
    assert sorted(track.still for track in tracker.tracks) == [False, True]


def test_an_oval_survives_the_finders_code():
    oval = Oval(41.5, 17.2, 20, 12, 0.7)
    assert decode_oval(encode_oval(oval, 10, 4), 10, 4) == pytest.approx(oval)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return record(
        tmp_path_factory.mktemp("video") / "belt.avi", map(PaintedBelt(8, 4, SIZE).frame, moments(0, 2))
    )


def test_a_video_is_counted_and_copied_with_its_grades_drawn_on(grader, video, tmp_path):
    counted = list(count_video(video, grader, tmp_path / "new" / "graded.mp4"))
    assert len(counted) == len(PaintedBelt(8, 4, SIZE).passed(2 + 160 / (4 * 3.4 * 0.13 * 240)))
    assert [fruit.at for fruit in counted] == sorted(fruit.at for fruit in counted)
    assert cv2.VideoCapture(str(tmp_path / "new" / "graded.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 61


def test_a_video_is_never_overwritten_by_its_own_copy(grader, video):
    before = video.read_bytes()
    with pytest.raises(VideoError, match="is the video being counted"):
        list(count_video(video, grader, video))
    assert video.read_bytes() == before


def test_a_video_that_is_cut_short_says_how_much_was_counted(grader, video, tmp_path):
    (tmp_path / "cut.avi").write_bytes(video.read_bytes()[: video.stat().st_size // 3])
    with pytest.raises(VideoError, match=r"covers only its first 0\.\d s of 2\.0 s"):
        list(count_video(tmp_path / "cut.avi", grader))


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"not a video", "not a whole")])
def test_an_unreadable_video_is_named_with_its_cause(grader, tmp_path, content, cause):
    if content:
        (tmp_path / "belt.mp4").write_bytes(content)
    with pytest.raises(VideoError, match=f"belt.mp4: {cause}"):
        list(count_video(tmp_path / "belt.mp4", grader))


@pytest.mark.parametrize("smear", [5, 9, 14])
def test_blur_makes_blemished_fruit_unsure_and_never_first_class(grader, smear):
    belt, rng = PaintedBelt(9, 5, SIZE, mix={"B": 1, "C": 1}), np.random.default_rng(0)
    frames = (cv2.blur(belt.frame(t), (smear, 1)) for t in moments(0, 3, 15))
    noisy = (cv2.add(frame, rng.integers(0, 12, frame.shape, np.uint8)) for frame in frames)
    labels = [fruit.answer.label for fruit in watch(BeltCounter(grader, clock=None), noisy, 15)]
    assert len(labels) > 10 and set(labels) == {"Unsure"}
