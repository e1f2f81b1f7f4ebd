"""Lists over the life of a fleet: other spellings, previews, replacing, and interruptions."""

import csv

import pytest

from fleetlens_backend.alerts.technicians import list_technicians, save_technician
from fleetlens_backend.editing.lookalikes import lookalikes
from fleetlens_backend.editing.renaming import rename_machine
from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.records import exporting, machine_import
from fleetlens_backend.records.importing import ListFile, import_machines, import_technicians
from fleetlens_backend.records.report import BadRowsError
from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.homes import approve
from fleetlens_backend.vending.incident_queries import newest_incidents
from support.alerting import coil, report
from support.command import exported, fleetlens


def listing(database, text, **options):
    return import_machines(database, ListFile(text.encode(), "list.csv"), **options)


def fleet(database):
    rows = csv.DictReader("".join(exporting.machines(database)).splitlines())
    return [f"{row['machine']} {row['slot']} {row['side']}".strip() for row in rows]


def test_a_list_finds_machines_in_any_letter_case_and_by_their_old_names(database):
    report(database, coil("vm-014", "a1"), coil("VM-2", "A1"), coil("VM-14", "A1"))
    rename_machine(database, "VM-2", "VM-200", "Office")
    result = listing(database, "machine,slot,route\nVM-014,A1,North\nVm-014,a1,\nVM-2,A1,South")
    assert result.added == {}
    assert fleet(database) == ["VM-014 a1 right", "VM-14 A1 right", "VM-200 A1 right"]
    assert [(each.reported, each.listed) for each in lookalikes(database)] == [("VM-14", "VM-014")]
    with pytest.raises(BadRowsError, match="row 3: VM-2 has the route 'East' here"):
        listing(database, "machine,route\nVM-2,West\nVM-200,East")


def test_a_preview_has_the_rows_and_what_changes_from_what_to_what(database):
    listing(database, "machine,route,slot,product\nVM-1,North,A1,Tea")
    text = "machine,route,slot,product,tray\nVM-1,South,A1,Cola,1\nVM-2,,A1,Nuts,"
    preview = listing(database, text, dry_run=True)
    assert [(*change[:4], change.details) for change in preview.changes] == [
        (2, "changed", "machine", "VM-1", "route North to South"),
        (2, "changed", "coil", "VM-1 A1", "product Tea to Cola; tray 1"),
        (3, "added", "machine", "VM-2", ""),
        (3, "added", "coil", "VM-2 A1", "product Nuts"),
    ]
    assert listing(database, text, by="Office").changes == preview.changes
    assert [(edit.by, edit.action) for edit in list_edits(database, limit=2)] == [
        ("Office", "imported"),
        ("Office", "changed by a list"),
    ]


def test_replacing_retires_what_the_list_lacks_and_a_later_list_brings_it_back(database):
    whole = "machine,slot,side\nVM-1,A1,both\nVM-1,A2,\nVM-2,A1,\nVM-3,A1,"
    listing(database, whole)
    report(database, coil("VM-1", "A2"), coil("VM-3", "A1"))
    before, shorter = fleet(database), "machine,slot\nVM-1,A1\nVM-2,"
    preview = listing(database, shorter, replace=True, dry_run=True)
    assert str(preview) == "Read 2 rows: would retire 1 machine and 1 coil."
    assert fleet(database) == before
    assert listing(database, shorter, replace=True).changes == preview.changes
    assert fleet(database) == ["VM-1 A1 left", "VM-1 A1 right", "VM-2 A1 right"]
    assert newest_incidents(database) == []
    assert listing(database, whole).summary == "Read 4 rows: brought back 1 machine and 1 coil."
    assert (fleet(database), len(newest_incidents(database))) == (before, 2)


def test_the_command_retires_nothing_until_it_is_told_to_go_ahead(tmp_path):
    with Database.in_folder(tmp_path) as database:
        listing(database, "machine\nVM-1\nVM-2")
        (file := tmp_path / "list.csv").write_text("machine\nVM-1")
        words = ("import", "machines", file, "--replace", "--data", tmp_path)
        asked = fleetlens(*words, check=False, input="")
        assert "retired   machine  VM-2" in asked.stdout
        assert (asked.returncode, fleet(database)) == (1, ["VM-1", "VM-2"])
        fleetlens(*words, "--yes")
        assert fleet(database) == ["VM-1"]


def test_an_interrupted_import_leaves_whole_machines_and_is_finished_by_repeating_it(database, monkeypatch):
    text = "machine,slot\n" + "".join(f"VM-{n},A1\nVM-{n},A2\n" for n in range(3))
    carry_out, done = machine_import._Plan.carry_out, []

    def interrupted(*arguments):
        done.append(carry_out(*arguments))
        if len(done) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(machine_import, "MACHINES_AT_ONCE", 1)
    monkeypatch.setattr(machine_import._Plan, "carry_out", interrupted)
    with pytest.raises(KeyboardInterrupt):
        listing(database, text)
    assert fleet(database) == ["VM-0 A1 right", "VM-0 A2 right"]
    assert listing(database, text).added == {"machine": 2, "coil": 4}


def test_a_list_of_technicians_takes_no_route_or_address_away(database):
    save_technician(database, "North", routes=["N1"], addresses=["json://127.0.0.1:1/a"])
    result = import_technicians(
        database, ListFile(b"name,route,address\nnorth,N2,json://127.0.0.1:1/secret", "t.csv")
    )
    [north] = list_technicians(database)
    assert (north.routes, len(north.channels)) == (("N1", "N2"), 2)
    assert result.changes[0].details.startswith("routes N1 to N1, N2")
    assert "secret" not in str(result.as_json())


def test_people_whom_no_alert_can_reach_are_named(database):
    result = import_technicians(database, ListFile(b"name,email,phone\nNorth,north@example.com,555", "t.csv"))
    assert "Ignored columns: 'email', 'phone'. No alert can reach North." in str(result)


def test_export_coils_gives_each_ones_state_angle_home_and_age(tmp_path):
    with Database.in_folder(tmp_path) as database:
        listing(database, "machine,slot\nVM-1,A3")
        report(database, *(coil("VM-1", slot, tip_degrees=180) for slot in ("A1", "A2")))
        approve(database, ["VM-1"], "Office")
        report(database, coil("VM-1", "A2", "Up", tip_degrees=350))
    rows = exported("coils", "--data", tmp_path)
    columns = ("slot", "state", "tip_degrees", "home_degrees", "degrees_from_home", "approved_by")
    assert [[row[name] for name in columns] for row in rows] == [
        ["A1", "fine", "180.0", "180.0", "0.0", "Office"],
        ["A2", "risky", "350.0", "180.0", "170.0", "Office"],
        ["A3", "unknown", "", "", "", ""],
    ]
    assert 0 <= int(rows[0]["age_seconds"]) < 240
