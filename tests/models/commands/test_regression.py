import msgspec
import pytest

from fleetlens_backend.commands.options import DataOptions
from fleetlens_backend.learning.review import give_verdict
from fleetlens_cli.publish import publish
from fleetlens_core.errors import FleetlensError
from fleetlens_models.commands.training import train
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import encode_jpeg, write_picture
from fleetlens_models.runtime import Model, shipped_path
from fleetlens_models.training import regression
from fleetlens_models.training.dataset import read_examples
from fleetlens_models.training.export import write_card
from fleetlens_models.training.lessons import read_lessons, write_lessons
from fleetlens_models.training.mango.memory import Memory
from fleetlens_models.training.regression import Trial
from support.responder import Field


def blue(seed):
    """A cultivar that the shipped model has never seen."""
    return paint_mango(seed, "A")[..., ::-1].copy()


@pytest.fixture
def store(tmp_path):
    return DataOptions(data=tmp_path / "data")


def test_only_a_loss_beyond_chance_is_a_regression():
    trials = [Trial("few", 4, 4, 2), Trial("many", 1000, 990, 960), Trial("earlier fruit", 90, 89, 51)]
    assert regression.losses(trials) == "earlier fruit from 99% to 57%"


def test_a_second_lot_keeps_the_first_lot_s_lesson_and_is_scored_on_it(tmp_path, capsys):
    for seed in range(10):
        write_picture(tmp_path / "one" / "B" / f"IMG_{seed}.jpg", blue(seed))
        write_picture(tmp_path / "two" / "C" / f"lot__{seed}.jpg", paint_mango(seed, "C"))
    train(tmp_path / "one", out=tmp_path / "one.onnx", steps=50)
    assert "proves little" in capsys.readouterr().out
    train(tmp_path / "two", out=tmp_path / "two.onnx", base=tmp_path / "one.onnx", steps=20)
    printed = capsys.readouterr().out
    assert "Your earlier pictures" in printed and "To try it" in printed
    grader = MangoGrader(tmp_path / "two.onnx")
    assert [grader.grade(blue(seed)).label for seed in range(20, 30)].count("B") >= 7
    assert grader.model.card.scores["the shipped model's photos"] > 0.9


def test_labels_that_undo_the_old_grades_are_named_and_the_model_is_not_published(tmp_path, store, capsys):
    for seed in range(15):
        write_picture(tmp_path / "wrong" / "A" / f"{seed}.jpg", paint_mango(seed, "D"))
    train(tmp_path / "wrong", out=tmp_path / "bad.onnx", steps=60, use_all=True)
    assert "clearly worse than before" in capsys.readouterr().out
    with pytest.raises(FleetlensError, match=r"clearly worse than before: .*--force"):
        publish(tmp_path / "bad.onnx", store=store)
    publish(tmp_path / "bad.onnx", force=True, store=store)
    assert "Published" in capsys.readouterr().out


def test_publish_tries_a_model_on_reviewed_and_painted_pictures_though_its_card_says_nothing(tmp_path, store):
    field = Field(store.open())
    for seed in range(6):
        field.picture("belt", "Unsure", "unsure", line="Line 1", content=encode_jpeg(paint_mango(seed, "D")))
        give_verdict(field.database, seed + 1, "D")
    publish(shipped_path("mango"), store=store)
    (timid := tmp_path / "timid.onnx").write_bytes(shipped_path("mango").read_bytes())
    write_card(timid, msgspec.structs.replace(Model("mango").card, thresholds={"confidence": 1.0}))
    with pytest.raises(FleetlensError, match=r"painted fruit from .*; reviewed pictures from"):
        publish(timid, store=store)


def test_a_picture_that_is_given_again_takes_its_new_label(tmp_path):
    for seed in range(2):
        write_picture(tmp_path / "old" / "A" / f"{seed}.jpg", paint_mango(seed, "A"))
    write_picture(tmp_path / "new" / "B" / "renamed.jpg", paint_mango(0, "A"))
    write_lessons(tmp_path / "model.onnx", read_examples(tmp_path / "old"))
    assert len(read_lessons(tmp_path / "model.onnx", tmp_path / "out", read_examples(tmp_path / "new"))) == 1


def test_the_shipped_memory_belongs_to_the_shipped_model():
    memory = Memory.of(shipped_path("mango"))
    assert memory.count_right(shipped_path("mango")) / len(memory.labels) == pytest.approx(1, abs=0.08)
