import json

import pytest

from fleetlens_backend.store.database import Database
from fleetlens_cli.main import build_app
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.status import ModelState
from fleetlens_models.runtime import Model, shipped_path
from support.responder import Field, jpeg


@pytest.fixture
def field(tmp_path):
    field = Field(Database.in_folder(tmp_path / "data"))
    field.beat("u1", model=ModelState("spiral-0001", "0" * 64))
    yield field
    field.database.close()


@pytest.fixture
def run(tmp_path, capsys):
    def run(*words):
        build_app()([*map(str, words), "--data", str(tmp_path / "data")], result_action="return_value")
        return " ".join(capsys.readouterr().out.split())

    return run


def test_pictures_are_listed_labelled_and_exported(field, run, tmp_path):
    field.picture("u1", "Up", "sample")
    field.picture("belt", "Unsure", "unsure", line="Line 1")
    assert "1 VM-1 A1 Up spiral-0001 sample" in run("review", "list", "--out", tmp_path / "look")
    assert (tmp_path / "look" / "1.jpg").read_bytes() == jpeg()
    assert json.loads(run("review", "list", "--json"))["place"] == "VM-1 A1"
    assert run("review", "label", "down", 1) == "Picture 1 is Down."
    assert "0% of 1" in run("model", "status")
    status = json.loads(run("model", "status", "--json"))
    assert (status["name"], status["running"], status["right"], status["reviewed"]) == (
        "spiral-0001",
        1,
        0,
        1,
    )
    assert "Down 1" in run("export", "pictures", tmp_path / "coils")
    run("review", "label", "b", 2)
    with pytest.raises(FleetlensError, match="add --task"):
        run("export", "pictures", tmp_path / "both")
    run("export", "pictures", tmp_path / "fruit", "--task", "mango")
    assert len(list(tmp_path.glob("fruit/B/Line_1_*__2.jpg"))) == 1


def test_publish_reads_the_task_and_name_from_the_file(field, run):
    model = Model("spiral")
    assert f"Published {model.name} to 1 unit." in run("model", "publish", model.path, "--unit", "u1")
    assert f"{model.name} 1 0" in run("model", "status")
    assert field.fetch("u1", field.beat("u1").model) == model.path.read_bytes()
    assert "installed with" in run("model", "rollback", "spiral")


def test_publish_refuses_a_damaged_file_before_any_unit_fetches_it(field, run, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(shipped_path("spiral").read_bytes()[:5000])
    with pytest.raises(FleetlensError, match="not a whole ONNX model"):
        run("model", "publish", tmp_path / "cut.onnx")
    assert field.beat("u1").model is None


def test_unit_set_changes_settings_and_shows_those_in_force(field, run):
    run("unit", "set", "--heartbeat-seconds", 60)
    assert "(default) 60 - - - u1 60 - - North" in run("unit", "set", "u1", "--route", "North")
    assert field.settings("u1").heartbeat_seconds == 60
