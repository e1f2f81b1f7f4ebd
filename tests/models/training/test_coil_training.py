import cv2
import numpy as np
import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import degrees_apart, placement_at
from fleetlens_models.commands import spiral
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.pictures import write_picture
from fleetlens_models.runtime import ModelError, shipped_path
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.locator import CoilLocator
from fleetlens_models.spiral.strip import COARSE, FINE
from fleetlens_models.training.dataset import Example
from fleetlens_models.training.export import load_trainable
from fleetlens_models.training.spiral import build
from fleetlens_models.training.spiral.batches import draw_batch
from fleetlens_models.training.spiral.explain import ring_heat
from fleetlens_models.training.spiral.scenes import MIDDLE, SIDE, Scenes
from fleetlens_models.training.spiral.strong_network import StrongNetwork
from fleetlens_models.training.spiral.tuning import fine_tune


@pytest.mark.parametrize("form", [COARSE, FINE])
def test_turning_and_mirroring_a_lesson_moves_its_label_alike(form):
    picture = np.zeros((SIDE, SIDE, 4), np.uint8)
    cv2.circle(picture, (round(MIDDLE.x + MIDDLE.radius), round(MIDDLE.y)), 4, (255,) * 4, -1)
    batch = draw_batch(
        np.random.default_rng(0), form, Scenes(picture[None], np.array([90.0]), np.array([0])), 30
    )
    seen = batch.wires[..., form.overlap : -form.overlap].sum(1).argmax(1) * 360 / form.columns
    assert max(map(degrees_apart, seen.tolist(), batch.tips.tolist())) < 15


def test_the_explanation_is_hottest_at_the_tip():
    heat = ring_heat(shipped_path("spiral"), paint_coil(2, 250))
    down, right = np.subtract(np.unravel_index(heat.argmax(), heat.shape), len(heat) / 2)
    assert degrees_apart(np.degrees(np.arctan2(right, -down)), 250) < 20


def tagged(seed, tip, colour):
    """A coil whose maker counts a plastic clip, opposite the end of the wire, as its tip."""
    clip = 112 + 84 * np.array([np.sin(np.radians(tip)), -np.cos(np.radians(tip))])
    return cv2.circle(paint_coil(seed, tip + 180), clip.astype(int).tolist(), 12, colour, -1)


def test_fine_tuning_learns_new_coils_and_what_to_decline_and_keeps_the_old(tmp_path):
    orange, blue, examples = (0, 130, 255), (255, 60, 0), []
    for seed in range(32):
        tip, declined = seed * 47 % 360, seed >= 22
        path = tmp_path / f"{seed}.png"
        write_picture(path, tagged(seed, tip, blue if declined else orange))
        examples.append(Example(path, "Unsure" if declined else placement_at(tip), str(seed)))
    fine_tune(examples, shipped_path("spiral"), tmp_path / "tuned.onnx", steps=150)

    def right(classifier, paint, wanted=placement_at):
        return sum(
            classifier.classify(paint(100 + tip, tip)).label == wanted(tip) for tip in range(0, 1080, 90)
        )

    old, new = CoilClassifier(), CoilClassifier(tmp_path / "tuned.onnx")
    assert right(old, lambda seed, tip: tagged(seed, tip, orange)) <= 4
    assert right(new, lambda seed, tip: tagged(seed, tip, orange)) >= 10
    assert right(new, lambda seed, tip: tagged(seed, tip, blue), lambda _: "Unsure") >= 8
    assert right(new, paint_coil) >= 11
    assert "32 of its owner's pictures" in new.model.card.training_data[-1]
    assert new.model.card.scores == {}


def test_building_needs_no_pictures_and_gives_models_that_run(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "public_weights", StrongNetwork().wire.state_dict)  # no download
    spiral.build(tmp_path / "spiral.onnx", scenes=40, steps=2)
    spiral.build_locator(tmp_path / "locator.onnx", scenes=4, steps=2)
    assert CoilClassifier(tmp_path / "spiral.onnx").classify(paint_coil(0, 0)).label == "Unsure"
    assert CoilLocator(tmp_path / "locator.onnx").locate(paint_coil(0, 0)) == []


def test_weights_of_another_network_are_refused_by_name():
    with pytest.raises(ModelError, match=r"spiral\.safetensors is for another network"):
        load_trainable(StrongNetwork(), shipped_path("spiral"))


def test_mistakes_are_refused_before_the_long_work(tmp_path):
    with pytest.raises(FleetlensError, match=r"ends in \.onnx"):
        spiral.build(tmp_path / "model")
    with pytest.raises(FleetlensError, match="holds no pictures"):
        spiral.build(tmp_path / "model.onnx", packets=tmp_path)
    with pytest.raises(FleetlensError, match="lacks spiral/study"):
        spiral.score(tmp_path)
