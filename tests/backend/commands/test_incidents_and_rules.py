import pytest

from fleetlens_backend.store.database import Database
from fleetlens_cli.main import build_app
from support.intake import coil


@pytest.fixture
def database(tmp_path):
    with Database.in_folder(tmp_path) as opened:
        yield opened


@pytest.fixture
def run(tmp_path, capsys):
    def run(*words):
        build_app()([*map(str, words), "--data", str(tmp_path)], result_action="return_value")
        return " ".join(capsys.readouterr().out.split())

    return run


def test_incidents_are_listed_acknowledged_closed_and_shown(send, run):
    assert run("incident", "list") == "There are no unresolved incidents."
    send(coil(1, tip_degrees=150), coil(2, slot="010", side="left"))
    assert "Turn 150 CCW" in run("incident", "list", "--machine", "VM-1")
    assert "newest 1" in run("incident", "list", "--limit", 1)
    run("incident", "ack", 1, 2, "--by", "North route")
    run("incident", "close", 2, "--reason", "wrong coil", "--by", "Office")
    assert "010 left" not in run("incident", "list")
    assert "010 left" in run("incident", "list", "--state", "resolved")
    shown = run("incident", "show", 2)
    assert "acknowledged North route" in shown
    assert shown.endswith("closed Office wrong coil")


def test_rules_are_set_listed_and_removed(send, run):
    send(coil(1), coil(2, "Left", slot="A2"))
    assert "opened: 1; resolved: 0" in run("rule", "set", "down,LEFT")
    assert "opened: 0; resolved: 1" in run("rule", "set", "none", "--slot", "A1")
    assert "No machine has the model Max" in run("rule", "set", "Up", "--model", "Max")
    assert run("rule", "list") == "model slot risky (any) (any) Down, Left (any) A1 none Max (any) Up"
    assert "opened: 1" in run("rule", "remove", "--slot", "a1")
