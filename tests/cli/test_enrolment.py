import json
import tomllib

import pytest

from fleetlens_backend.commands.options import DataOptions
from fleetlens_backend.packing.lines import list_lines
from fleetlens_backend.packing.lots import open_lot
from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_cli import enrolment
from fleetlens_core.errors import FleetlensError


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return DataOptions(tmp_path / "data")


def test_a_unit_and_a_lot_meet_on_one_line_whichever_comes_first(store, tmp_path):
    enrolment.add("one", line="Line 1", store=store)
    with store.open() as database:
        open_lot(database, "line 1", "L-1")
        open_lot(database, "Line 2", "L-2")
        enrolment.add("two", line="LINE 2", store=store)
        assert list(list_lines(database)) == ["Line 1", "Line 2"]
    assert tomllib.loads((tmp_path / "two.toml").read_text())["line"] == "Line 2"


def test_the_backends_account_on_your_own_broker_never_reaches_a_unit(store, tmp_path):
    BrokerFolder(store.folder).advertise([BrokerAddress.parse("mqtts://backend:secret@broker")], ours=False)
    enrolment.add("one", store=store)
    assert tomllib.loads((tmp_path / "one.toml").read_text())["brokers"] == ["mqtts://broker:8883"]


def test_an_existing_file_is_kept(store, tmp_path):
    (tmp_path / "one.toml").write_text("mine")
    with pytest.raises(FleetlensError, match="already exists"):
        enrolment.add("one", store=store)
    assert (tmp_path / "one.toml").read_text() == "mine"


@pytest.mark.parametrize("name", ["../up", "a/b", "a+", "", "fleetlens.backend"])
def test_a_name_that_could_reach_other_topics_or_folders_is_refused(store, name):
    with pytest.raises(FleetlensError, match="cannot name a unit"):
        enrolment.add(name, store=store)


def test_revoking_a_mistyped_name_says_so(store):
    with pytest.raises(FleetlensError, match="no unit is named"):
        enrolment.revoke("nobody", store=store)


def test_a_list_enrols_all_its_units_or_none_and_can_be_repeated(store, tmp_path, capsys):
    folder = BrokerFolder(store.folder)
    folder.advertise([folder.secure_address("fleet.example.com", 8883)], ours=True)
    text = "Unit;Kind;Machine;Line\nvm-1;;VM-1;\nbelt;Line;;Line 1\n"
    (file := tmp_path / "units.csv").write_text(f"{text}a/b;;;\nVM-1;;;\nvan;mounted;;")
    with pytest.raises(FleetlensError, match="3 bad rows"):
        enrolment.add(file=file, out=tmp_path / "out", store=store)
    assert (folder.accounts.units(), list(tmp_path.rglob("*.toml"))) == ([], [])
    for rows in (text, f"{text}van;;;"):
        file.write_text(rows)
        enrolment.add(file=file, out=tmp_path / "out", store=store)
    written = {path.stem: tomllib.loads(path.read_text()) for path in (tmp_path / "out").iterdir()}
    kinds = {name: unit["kind"] for name, unit in written.items()}
    assert kinds == {"vm-1": "mounted", "belt": "line", "van": "handheld"}
    assert "2 units enrolled before" in capsys.readouterr().out
    enrolment.list_units(as_json=True, store=store)
    listed = map(json.loads, capsys.readouterr().out.splitlines())
    assert {unit["unit"]: unit["health"] for unit in listed} == dict.fromkeys(kinds, "not yet heard")
