import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from fleetlens_models.commands import mango
from fleetlens_models.mango.finder import FruitFinder
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import read_picture, write_picture
from fleetlens_models.runtime import ModelError, shipped_path
from fleetlens_models.training.dataset import read_examples
from fleetlens_models.training.export import load_trainable
from fleetlens_models.training.mango import build, recipe, squeezenet
from fleetlens_models.training.mango.explain import blank_share, explain
from fleetlens_models.training.mango.network import Layer, MangoNetwork
from fleetlens_models.training.mango.squeezenet import PaperModel, load_squeezenet
from fleetlens_models.training.mango.study import Schedule, Study, size_of, tables
from fleetlens_models.training.mango.tuning import fine_tune, implied_by

BY_ASPECT = {"first": "A", "second": "B", "third": "C", "immature": "D", "partial": "E", "mature": "A"}


def folder_of(root, painted_as, count):
    for label, grade in painted_as.items():
        for seed in range(count):
            write_picture(root / label / f"{seed}.png", paint_mango(seed, grade))
    return root


@pytest.mark.parametrize(
    ("number", "parameters", "millions"),
    [
        (1, 725_061, 263.1),
        (2, 614_037, 244.4),
        (3, 416_853, 211.1),
        (4, 227_221, 179.2),
        (5, 479_301, 179.8),
        (6, 405_141, 167.3),
        (7, 273_493, 145.2),
        (8, 149_397, 124.3),
    ],
)
def test_the_papers_models_have_the_papers_sizes(number, parameters, millions):
    megabytes, multiply_adds = size_of(PaperModel(number), 224)
    assert megabytes * 2**20 / 4 == parameters
    assert round(multiply_adds / 1e6, 1) == millions


def torchvision_squeezenet():
    """Random weights under the names and shapes of torchvision's squeezenet1_1."""
    shapes = {"features.0": (64, 3, 3, 3), "classifier.1": (1000, 512, 1, 1)}
    fires = {
        3: (64, 16),
        4: (128, 16),
        6: (128, 32),
        7: (256, 32),
        9: (256, 48),
        10: (384, 48),
        11: (384, 64),
        12: (512, 64),
    }
    for place, (inputs, squeezed) in fires.items():
        shapes[f"features.{place}.squeeze"] = (squeezed, inputs, 1, 1)
        shapes[f"features.{place}.expand1x1"] = (4 * squeezed, squeezed, 1, 1)
        shapes[f"features.{place}.expand3x3"] = (4 * squeezed, squeezed, 3, 3)
    weights = {f"{name}.weight": torch.randn(shape) for name, shape in shapes.items()}
    return weights | {f"{name}.bias": torch.randn(shape[0]) for name, shape in shapes.items()}


@pytest.mark.parametrize(("name", "save"), [("start.pth", torch.save), ("start.safetensors", save_file)])
def test_squeezenet_weights_load_into_cut_and_redivided_models(tmp_path, name, save):
    weights, four, seven = torchvision_squeezenet(), PaperModel(4), PaperModel(7)
    save(weights, tmp_path / name)
    for model in (four, seven):
        load_squeezenet(model, tmp_path / name)
    assert all(
        torch.equal(ours, weights[key]) for key, ours in four.features.state_dict(prefix="features.").items()
    )
    assert torch.equal(
        seven.state_dict()["features.12.expand3x3.weight"], weights["features.12.expand3x3.weight"][:128]
    )


def test_other_weights_are_refused_with_the_cause(tmp_path):
    (tmp_path / "junk.pth").write_text("junk")
    causes = {
        tmp_path / "junk.pth": "is not a .pth",
        tmp_path / "missing.pth": "No such file",
        shipped_path("mango").with_suffix(".safetensors"): "does not hold SqueezeNet",
    }
    for path, cause in causes.items():
        with pytest.raises(ModelError, match=cause):
            load_squeezenet(PaperModel(4), path)


def test_the_study_fills_both_tables_and_leaves_models_that_explain_but_cannot_grade(tmp_path, monkeypatch):
    monkeypatch.setattr(squeezenet, "NUMBERS", [4])
    study = Study(read_examples(folder_of(tmp_path / "photos", BY_ASPECT, 5)), Schedule(1, 64, 48))
    result = next(study.run(tmp_path))
    second, third = tables([result], study.shipped())
    assert (second.row_count, third.row_count) == (2, 6)
    assert (result.scores().count, result.scores("ABC").count, result.scores("ADE").count) == (6, 3, 3)
    assert {answer for example, answer in result.answers.items() if example.label == "third"} <= set("ABC")
    written = explain(tmp_path / "model-4.onnx", paint_mango(0, "C"), tmp_path / "why")
    assert [path.name for path in written] == ["why-cam.png", "why-maps.png"]
    with pytest.raises(ModelError, match="cannot grade"):
        MangoGrader(tmp_path / "model-4.onnx")


def test_the_shipped_models_heat_lies_on_the_blemish(tmp_path):
    photo = paint_mango(0, "A")
    photo[100:124, 100:124] = (25, 30, 40)
    cam, maps = map(read_picture, explain(shipped_path("mango"), photo, tmp_path / "why"))
    blemishes = cam[24:344, 644:964].astype(int)
    warmth = blemishes[..., 2] - cam[24:344, :320, 2]
    assert warmth[130:190, 130:190].mean() > warmth.mean() + 20
    assert len(maps) > 500


def test_blank_maps_are_counted():
    maps = torch.zeros(4, 3, 3)
    maps[0, 1, 1] = 2
    assert blank_share(maps) == 0.75


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 2)])
def test_the_quick_depthwise_backward_pass_agrees_with_pytorchs(kernel, stride):
    layer = Layer(4, 4, torch.nn.Identity(), kernel, stride, groups=4)
    maps = torch.randn(2, 4, 10, 10, requires_grad=True)
    slopes = []
    for training in (True, False):
        layer.train(training).norm.eval()
        slopes.append(torch.autograd.grad(layer(maps).square().sum(), maps)[0])
    assert torch.allclose(*slopes, atol=1e-5)


@pytest.mark.parametrize(
    ("label", "maturities", "appearances"),
    [
        ("A", [0, 0, 1], [1, 0, 0]),
        ("B", [0, 0, 1], [0, 1, 0]),
        ("C", [1, 1, 1], [0, 0, 1]),
        ("D", [1, 0, 0], [1, 1, 0]),
        ("E", [0, 1, 0], [1, 1, 0]),
        ("partial", [0, 1, 0], [1, 1, 1]),
        ("second", [1, 1, 1], [0, 1, 0]),
    ],
)
def test_each_label_supplies_only_what_it_implies(label, maturities, appearances):
    assert implied_by(label) == (maturities, appearances)


def purple(seed):
    """A cultivar that the shipped model has never seen."""
    return np.ascontiguousarray(paint_mango(seed, "D")[..., [1, 0, 2]])


def test_fine_tuning_learns_a_new_cultivar_and_keeps_the_old_ones(tmp_path):
    for seed in range(10):
        write_picture(tmp_path / "a" / f"{seed}.png", purple(seed))
    fine_tune(read_examples(tmp_path), shipped_path("mango"), tmp_path / "tuned.onnx", steps=60)
    old, new = MangoGrader(), MangoGrader(tmp_path / "tuned.onnx")
    before, after = (
        [grader.grade(purple(seed)).label for seed in range(20, 30)].count("A") for grader in (old, new)
    )
    assert before <= 3 and after >= 8
    kept = [new.grade(paint_mango(seed, grade)).label == grade for grade in "ACDE" for seed in range(5)]
    assert np.mean(kept) >= 0.8
    assert "on 10 pictures" in new.model.card.training_data[-1]


def test_cross_validation_answers_for_every_photo_from_a_model_that_never_saw_it(tmp_path, monkeypatch):
    start, taught = MangoNetwork(), []
    load_trainable(start, shipped_path("mango"))
    monkeypatch.setattr(recipe, "pretrain", lambda *_: start)  # which would download the public weights
    run = build.Build(folder_of(tmp_path, BY_ASPECT, 2), None, None, steps=1)
    teach = run._teach
    monkeypatch.setattr(
        run, "_teach", lambda examples, title: taught.append(examples) or teach(examples, title)
    )
    answers = run.cross_validate(2)
    assert set(list(answers)[:6]).isdisjoint(taught[0]) and set(list(answers)[6:]).isdisjoint(taught[1])
    assert {aspect: scores.count for aspect, scores in build.scores_of(answers).items()} == {
        "appearance": 6,
        "maturity": 6,
    }


def test_the_study_and_the_scores_print_json_lines_and_nothing_else(tmp_path, monkeypatch, capsys):
    start, run = MangoNetwork(), Study.run
    monkeypatch.setattr(recipe, "pretrain", lambda *_: start)
    monkeypatch.setattr(squeezenet, "NUMBERS", [4])
    monkeypatch.setattr(Study, "run", lambda *given: [next(run(*given))])  # the classic networks are slow
    mango.study(folder_of(tmp_path / "five", BY_ASPECT, 5), epochs=1, side=64, batch=48, as_json=True)
    mango.score(folder_of(tmp_path / "two", BY_ASPECT, 2), steps=1, folds=2, as_json=True)
    studied, *scored = map(json.loads, capsys.readouterr().out.splitlines())
    assert (studied["model"], studied["megabytes"]) == ("Model 4", pytest.approx(0.87, abs=0.01))
    assert {each["aspect"] for each in scored} == {"appearance", "maturity"}
    assert all(0 <= each["accuracy"] <= 1 for each in (studied, *scored))


def test_a_built_finder_takes_frames_of_any_shape(tmp_path):
    build.build_finder(folder_of(tmp_path, {"first": "A"}, 3), None, tmp_path / "belt.onnx", steps=2)
    assert FruitFinder(tmp_path / "belt.onnx").find(np.zeros((700, 300, 3), np.uint8)) == []
