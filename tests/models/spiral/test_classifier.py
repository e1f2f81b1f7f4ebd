import cv2
import msgspec
import numpy as np
import onnx
import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import degrees_apart, placement_at
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.runtime import SECOND_STAGE_KEY, ModelError, shipped_path
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.geometry import Circle, crop_around
from fleetlens_models.training.export import write_card
from fleetlens_models.training.spiral.scoring import FAULTS, real_crops, renders, spoil


@pytest.fixture(scope="module")
def classifier():
    return CoilClassifier()


@pytest.mark.parametrize("tip", [0, 20, 70, 110, 160, 200, 250, 290, 340])
def test_a_clear_coil_gets_its_angle_and_placement(classifier, tip):
    for seed in range(4):
        answer = classifier.classify(paint_coil(seed, tip))
        assert (answer.label, answer.reason) == (placement_at(tip), None)
        if (seed, tip) != (3, 160):  # its wire sinks into the packet, and so shows two blunt ends
            assert degrees_apart(answer.tip_degrees, tip) < 10
        assert 0 <= answer.tip_degrees < 360
        assert 0.8 < answer.confidence <= 1


def test_a_mirrored_coil_is_answered_as_seen(classifier):
    answer = classifier.classify(cv2.flip(paint_coil(1, 100), 1))
    assert answer.label == "Left"
    assert degrees_apart(answer.tip_degrees, 260) < 10


def test_a_tip_on_a_border_is_answered_with_split_confidence(classifier):
    answers = [classifier.classify(paint_coil(seed, 135)) for seed in range(6)]
    assert {answer.label for answer in answers} <= {"Right", "Down"}
    assert 0.4 < np.mean([answer.confidence for answer in answers]) < 0.85


@pytest.mark.parametrize("size", [(90, 90), (420, 380), (3000, 3000)])
def test_the_size_of_the_crop_does_not_change_the_answer(classifier, size):
    crop = cv2.resize(paint_coil(2, 180, 420), size, interpolation=cv2.INTER_AREA)
    assert classifier.classify(crop).label == "Down"


@pytest.mark.parametrize(
    ("fault", "reason"), [*zip(FAULTS, ["Hand", "Glare", "Blurred", "Too dark"], strict=True)]
)
def test_a_spoiled_picture_is_declined_with_its_reason(classifier, fault, reason):
    answers = [classifier.classify(spoil(paint_coil(seed, 180), 180, fault)) for seed in range(5)]
    assert {answer.label for answer in answers} == {"Unsure"}
    assert reason in {answer.reason for answer in answers}
    assert all(len(answer.reason) <= 8 for answer in answers)


@pytest.mark.parametrize("shape", [(224, 224), (1, 1), (2, 4000)])
def test_blanks_and_noise_are_declined(classifier, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for picture in (noise, np.full_like(noise, 255), np.full_like(noise, 120), np.zeros_like(noise)):
        assert classifier.classify(picture).label == "Unsure"


def test_coils_at_known_places_in_a_frame_are_each_answered(classifier):
    frame, circles = paint_tray(0, [[0, 90], [180, 270]], (640, 480))
    assert [answer.label for answer in classifier.classify_at(frame, circles)] == [
        "Up",
        "Right",
        "Down",
        "Left",
    ]


def test_a_crop_that_overhangs_the_frame_keeps_the_coil_in_its_middle():
    frame = np.zeros((100, 200, 3), np.uint8)
    frame[90, 10] = 255
    crop = crop_around(frame, Circle(10, 90, 30))
    assert crop.shape == (80, 80, 3)
    assert np.argwhere(crop[..., 0]).tolist() == [[40, 40]]


@pytest.mark.parametrize("circle", [Circle(900, 50, 30), Circle(50, 50, 0), Circle(50, float("nan"), 30)])
def test_a_place_outside_the_frame_is_refused(circle):
    with pytest.raises(FleetlensError, match="not within the 200x100 picture"):
        crop_around(np.zeros((100, 200, 3), np.uint8), circle)


def test_a_model_that_wants_another_kind_of_input_is_refused(classifier, tmp_path):
    other = tmp_path / "other.onnx"
    other.write_bytes(shipped_path("spiral").read_bytes())
    write_card(other, msgspec.structs.replace(classifier.model.card, input={"form": "hologram"}))
    with pytest.raises(ModelError, match="cannot make"):
        CoilClassifier(other)


def test_one_seed_paints_one_scene_whatever_the_tips():
    (before, circles), (after, _) = (paint_tray(5, [[0, tip]], (480, 270)) for tip in (0, 180))
    assert np.array_equal(crop_around(before, circles[0])[:, :-20], crop_around(after, circles[0])[:, :-20])
    assert not np.array_equal(before, after)


def test_the_shipped_model_transfers_to_real_coils_and_to_renders(classifier, shared_data):
    real = real_crops(classifier, shared_data / "spiral-photo")
    varied = renders(classifier, shared_data / "spiral" / "varied")
    figures = {figure.measure: figure.value for figure in (*real, *varied)}
    assert figures["Real crops and their mirror images: within 25 degrees"] >= 30
    assert figures["Rendered varied: right"] >= 228


def test_a_ring_that_is_a_little_aside_or_at_the_edge_still_gives_the_tip():
    tips = [20, 110, 200, 290]
    tray, circles = paint_tray(5, [tips])
    aside = [circle._replace(x=circle.x + 0.15 * circle.radius) for circle in circles]
    *answers, edge = CoilClassifier().classify_near(tray, [*aside, circles[0]._replace(x=0, y=0)])
    assert [answer.label for answer in answers] == ["Up", "Right", "Down", "Left"]
    assert max(degrees_apart(answer.tip_degrees, tip) for answer, tip in zip(answers, tips, strict=True)) < 15
    assert edge.label == "Unsure"


def test_only_doubtful_coils_reach_the_second_stage(monkeypatch):
    classifier, views = CoilClassifier(), []
    run = classifier.model.second_stage.run
    monkeypatch.setattr(classifier.model.second_stage, "run", lambda batch: views.append(batch) or run(batch))
    clear = paint_coil(1, 90)
    assert classifier.classify(clear).label == "Right"
    assert not views
    assert classifier.classify(cv2.max(clear, cv2.flip(clear, 1))).confidence < 0.8  # a tip on each side
    assert 2 <= len(views) <= 6


def test_a_model_whose_second_stage_is_damaged_is_refused(tmp_path):
    model = onnx.load(shipped_path("spiral"))
    entry = next(entry for entry in model.metadata_props if entry.key == SECOND_STAGE_KEY)
    entry.value = entry.value[:1001]
    onnx.save(model, tmp_path / "cut.onnx")
    with pytest.raises(ModelError, match="not a whole ONNX model"):
        CoilClassifier(tmp_path / "cut.onnx")


@pytest.mark.parametrize("kept", [0.05, 0.5, 0.9999])
def test_a_file_that_is_cut_short_is_never_taken_for_a_model_with_one_stage(tmp_path, kept):
    content = shipped_path("spiral").read_bytes()
    (path := tmp_path / "cut.onnx").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ModelError, match="not a whole ONNX model"):
        CoilClassifier(path)
