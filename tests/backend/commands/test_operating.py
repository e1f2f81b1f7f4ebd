"""The commands of docs/records.md and docs/alerts.md, typed as there and run in this process."""

import gc
import json
import shlex

import pytest

from fleetlens_backend.commands.options import DataOptions
from fleetlens_backend.ingest.intake import Intake
from fleetlens_cli.main import build_app
from fleetlens_core.errors import FleetlensError
from support.intake import coil, message


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLEETLENS_DATA", str(tmp_path / "data"))
    app, thresholds = build_app(), gc.get_threshold()

    def run(line):
        app(shlex.split(line), result_action="return_value", exit_on_error=False)
        return capsys.readouterr().out

    yield run
    gc.set_threshold(*thresholds)


def test_a_questioned_name_can_be_kept_and_the_log_says_by_whom(run, tmp_path):
    run("machine set VM-014 --new")
    with DataOptions(tmp_path / "data").open() as database:
        Intake(database).take({"u1": [message(coil(1, machine="VM-14"))]})
    assert "fleetlens machine keep VM-14" in run("machine list")
    run("machine keep vm-14 --by Office")
    assert "machine keep" not in run("machine list")
    change = json.loads(run("changes --limit 1 --json"))
    assert (change["by"], change["subject"], change["action"]) == ("Office", "VM-14", "kept")
    assert "Office  machine  VM-14" in run("changes")


def test_settings_in_force_are_listed_as_json(run):
    [default] = map(json.loads, run("unit set --heartbeat-seconds 45 --json").splitlines())
    assert (default["unit"], default["heartbeat_seconds"]) == (None, 45)


def test_a_route_is_set_up_from_a_list(run, tmp_path):
    (tmp_path / "list.csv").write_text("Machine;Site;Route;Slot\nVM-1;Depot;North;010\n")
    assert "would add 1 machine" in run("import machines list.csv --dry-run")
    assert "No machines" in run("machine list")
    run("import machines list.csv")
    run("machine set VM-1 --model X2 --route ''")
    run("machine service VM-1 --minutes 30")
    assert run("machine list --site depot").split()[-8:] == [
        "VM-1",
        "Depot",
        "-",
        "X2",
        "1",
        "29",
        "min",
        "left",
    ]
    run("machine service VM-1 --end")
    assert "left" not in run("machine list")
    assert run("export machines").splitlines()[1] == "VM-1,Depot,,X2,010,right,,"
    run("site timezone Depot asia/manila")
    run("line set 'Line 1' --site depot")
    assert run("site list").split()[-2:] == ["Depot", "Asia/Manila"]
    assert run("line list").splitlines()[1] == "Line 1  Depot"
    assert "No machine or line" in run("site timezone Depto UTC")
    with pytest.raises(FleetlensError, match="no machine 'VM-9'"):
        run("machine service VM-9")


def test_technicians_are_added_tested_and_removed(run, webhook):
    assert "told nothing" in run(f"technician add North --address {webhook.url}/s3cret")
    assert "Nobody is being told" in run("notify log")
    assert "No machine is on a route 'Nrth'" in run("technician add North --route Nrth --quiet-hours 22-6")
    listing = run("technician list")
    assert "22:00-06:00" in listing
    assert "s3cret" not in listing
    assert run(f"notify test --notify {webhook.url}").count(": sent") == len(webhook.posts) == 2
    webhook.status = 500
    with pytest.raises(FleetlensError, match="1 of 1"):
        run("notify test North")
    run("technician remove North")
    assert "no technicians" in run("technician list")


def test_a_backup_needs_a_database_and_never_overwrites(run):
    with pytest.raises(FleetlensError, match="no database"):
        run("backup")
    run("machine set VM-1 --new")
    run("backup saved.zip")
    with pytest.raises(FleetlensError, match="already exists"):
        run("backup saved.zip")
    run("restore saved.zip --data other")
    assert "VM-1" in run("machine list --data other")
    assert run("prune --keep-days 30").startswith("Deleted 0 readings and 0 pictures")
