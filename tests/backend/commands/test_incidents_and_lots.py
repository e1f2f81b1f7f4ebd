import pytest

from fleetlens_backend.store.database import Database
from fleetlens_cli.main import build_app
from fleetlens_core.errors import FleetlensError
from support.intake import T0, coil, mango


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


def test_a_lot_is_opened_in_the_past_closed_and_reported(send, run):
    send(mango(1), mango(11), mango(12), mango(13, "C"), mango(14, "Unsure"), mango(30))
    run("lot", "open", "Line 1", "L1", "--grower", "Hill farm", "--at", T0 + 10)
    assert run("lot", "report", "l1").endswith("Total 5 - Provisional: the lot is open.")
    report = run("lot", "close", "Line 1", "--at", T0 + 20)
    assert "A First class 2 50.0% B Second class 0 0.0% C Third class 1 25.0%" in report
    assert report.endswith("Unsure 1 25.0% Total 4 - Final.")
    assert "unassigned" in run("lot", "list")
    assert "The line Line 2 is new" in run("lot", "open", "Line 2", "L1")
    with pytest.raises(FleetlensError, match="there is no lot 'L9'"):
        run("lot", "report", "L9")
