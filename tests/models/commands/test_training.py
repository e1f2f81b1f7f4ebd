import json
import subprocess
import sys
from pathlib import Path

import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import PLACEMENTS, middle_of
from fleetlens_models.commands.training import evaluate, explain, train
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import read_picture, write_picture
from fleetlens_models.runtime import Model


@pytest.fixture(scope="module")
def coils(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coils")
    for placement in PLACEMENTS:
        write_picture(folder / placement.lower() / "one__1.jpg", paint_coil(1, middle_of(placement)))
    return folder


def test_evaluate_needs_no_training_library(coils, tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, sklearn=None, matplotlib=None);"
        "from fleetlens_cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "model", "evaluate", coils]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Macro average" in printed
    assert "Accuracy 100.00% of 4" in printed
    assert read_picture(tmp_path / "confusion.png").std() > 10


def test_evaluate_scores_each_aspect_of_a_mango_apart(tmp_path, capsys):
    for label in ("A", "immature"):
        write_picture(tmp_path / "fruit" / label / "1.jpg", paint_mango(1, "A"))
    evaluate(tmp_path / "fruit", out=tmp_path / "c.png")
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["c-grade.png", "c-maturity.png"]
    assert "Maturity" in capsys.readouterr().out


def test_train_infers_the_task_and_ends_with_old_against_new(tmp_path, capsys):
    for seed in range(2):
        for grade in "AC":
            write_picture(tmp_path / "fruit" / grade / f"day{seed}__1.jpg", paint_mango(seed, grade))
    train(tmp_path / "fruit", out=tmp_path / "out", steps=10)
    written, weights, _ = sorted((tmp_path / "out").iterdir())
    assert (written.stem, weights.suffix) == (Model("mango", written).name, ".safetensors")
    printed = capsys.readouterr()
    assert "holding out 2 pictures in 1 group" in printed.err
    assert f"Old ({Model('mango').name})" in printed.out
    assert f"New ({written.stem})" in printed.out


def test_train_will_not_overwrite_a_model(coils, tmp_path):
    (tmp_path / "best.onnx").touch()
    with pytest.raises(FleetlensError, match="already exists"):
        train(coils, out=tmp_path / "best.onnx")


def test_explain_draws_every_picture_though_their_names_are_alike(coils, tmp_path):
    explain("spiral", [coils], out=tmp_path)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 4


def test_evaluate_and_train_report_as_json(coils, tmp_path, capsys):
    evaluate(coils, out=tmp_path / "c.png", as_json=True)
    scores = json.loads(capsys.readouterr().out)
    assert (scores["aspect"], scores["right"], scores["confusion"]["Down"]) == ("placement", 4, {"Down": 1})
    for grade in "AC":
        write_picture(tmp_path / "fruit" / grade / "1.jpg", paint_mango(1, grade))
    train(tmp_path / "fruit", out=tmp_path / "new.onnx", use_all=True, steps=10, as_json=True)
    outcome = json.loads(capsys.readouterr().out)
    assert outcome["model"] == Model("mango", Path(outcome["file"])).name
    assert outcome["trials"][-1].keys() == {"pictures", "size", "old", "new"}
