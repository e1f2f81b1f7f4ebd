import json

import pytest

from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.packing import changes
from fleetlens_backend.packing.finals import announce_finals
from fleetlens_backend.packing.lines import expect_unit
from fleetlens_backend.packing.lots import close_lot, delete_lot, edit_lot, list_lots, open_lot
from fleetlens_backend.packing.pack_outs import pack_out, pack_outs
from fleetlens_backend.store.tables.readings import readings
from fleetlens_backend.store.tables.units import units
from support.intake import T0, mango


@pytest.fixture
def lot(database, send, heartbeat):
    """A final lot of three fruit, with one more on either side."""
    send(mango(1), mango(11), mango(12), mango(13, "C"), mango(30))
    heartbeat(T0 + 1000)
    return open_lot(database, "Line 1", "L1", "Hil farm", at=T0 + 10, until=T0 + 20)


def totals(database):
    return {report.lot.name: report.total for report in pack_outs(database)}


def test_an_edit_says_what_moves_and_shows_on_the_report(database, lot, run, lot_events):
    lot_events()
    words = ("lot", "edit", "line 1", "l1", "--rename", "L2", "--grower", "Hill farm", "--until", T0 + 40)
    said = run(*words, "--dry-run")
    assert said.startswith("Would change the name from L1 to L2; the close from")
    assert said.endswith("grower from Hil farm to Hill farm. Lot L2 gains 1 fruit. Unassigned loses 1 fruit.")
    assert (list_lots(database), lot_events()) == ([lot], [])

    run(*words, "--by", "Office")
    assert lot_events() == [("lot.edited", "L2", 4), ("lot.final", "L2", 4)]
    report = run("lot", "report", "L2")
    assert "Edited by Office at" in report
    assert "it gains 1 fruit. Changed since it was first final at" in report
    assert report.endswith("with 3 fruit, first class 2, third class 1. Final.")
    as_json = json.loads(run("lot", "report", "L2", "--json"))
    assert (as_json["A"], as_json["changed_since_final"], as_json["edits"][0]["by"]) == (3, True, "Office")
    run("lot", "edit", "Line 1", "L2", "--grower", "")
    assert list_lots(database)[0].grower is None


def test_reopening_an_open_lot_changes_nothing(database, lot, run, lot_events):
    run("lot", "edit", "Line 1", "L1", "--reopen")
    assert (totals(database), pack_out(database, lot.id).state) == ({"L1": 4, "unassigned": 1}, "open")
    lot_events()
    assert run("lot", "edit", "Line 1", "L1", "--reopen").startswith("Nothing to change")
    assert (lot_events(), len(list_edits(database, "lot"))) == ([], 1)


def test_a_deleted_lot_loses_no_fruit_and_leaves_a_record_but_no_edits_for_the_next(database, lot, run):
    edit_lot(database, "Line 1", "L1", by="Office", block="7")
    assert run("lot", "delete", "Line 1", "L1", "--by", "Office").endswith("Unassigned gains 3 fruit.")
    assert totals(database) == {"unassigned": 5}
    [deletion] = list_edits(database, "line")
    assert (deletion.by, deletion.detail[:19], deletion.detail[-7:]) == (
        "Office",
        "L1, grower Hil farm",
        "3 fruit",
    )
    assert open_lot(database, "Line 1", "L1", at=T0).id != lot.id
    assert "Edited" not in run("lot", "report", "L1")


def test_fruit_that_names_a_lot_follows_its_renaming_until_another_takes_the_name(database, lot, send):
    send(mango(31, lot="L1", time_unsure=True))
    assert not edit_lot(database, "Line 1", "L1", by="Office", rename="L2").moves
    send(mango(32, lot="L1", time_unsure=True))
    assert totals(database) == {"L2": 5, "unassigned": 2}
    open_lot(database, "Line 1", "L1", at=T0 + 100, by="Shed")
    assert totals(database) == {"L1": 2, "L2": 3, "unassigned": 2}
    assert list_edits(database, "lot", lot.id)[0].detail == "after a change to lot L1; it loses 2 fruit"


def test_a_lot_is_final_only_once_every_device_that_counted_it_has_said_so(
    database, send, heartbeat, lot_events, run
):
    def states():
        return [report.state for report in pack_outs(database)]

    open_lot(database, "Line 1", "L1", at=T0 + 5)
    send(mango(1), mango(10))
    close_lot(database, "Line 1", T0 + 20)
    assert "unit-1 sends no heartbeats" in run("lot", "report", "L1")
    heartbeat(T0 + 19)
    assert (states(), announce_finals(database, T0)) == (["provisional", "so far"], 0)
    heartbeat(T0 + 20)
    assert [announce_finals(database, T0) for _ in range(2)] == [1, 0]
    assert lot_events() == [("lot.opened", "L1", 0), ("lot.closed", "L1", 1), ("lot.final", "L1", 1)]

    send(mango(70), unit="newcomer")
    assert states() == ["final", "so far"]
    send(mango(1, lot="L1", time_unsure=True), unit="stranger")
    assert (states(), announce_finals(database, T0)) == (["provisional", "so far"], 0)
    with database.write() as connection:
        connection.execute(units.update().filter_by(name="stranger").values(retired_at=T0))
    announce_finals(database, T0)
    assert lot_events() == [("lot.final", "L1", 2)]
    assert run("lot", "report", "L1").endswith("with 1 fruit, first class 1. Final.")


def test_a_lot_waits_for_a_unit_that_was_enrolled_and_has_never_reported(database, run, send, heartbeat):
    open_lot(database, expect_unit(database, "Line 1"), "L1", at=T0, until=T0 + 60)
    assert run("lot", "report", "L1").endswith("Provisional: waiting for the line's unit to catch up.")
    send(mango(1))
    heartbeat(T0 + 60)
    assert run("lot", "report", "L1").endswith("Total 1 - Final.")


@pytest.mark.parametrize("meanwhile", ["another edit", "pruning"])
def test_a_change_is_planned_again_if_the_ground_moves_under_it(database, lot, send, monkeypatch, meanwhile):
    plan = changes._Plan

    def plan_once(*arguments):
        monkeypatch.setattr(changes, "_Plan", plan)
        planned = plan(*arguments)
        send(mango(70))
        if meanwhile == "pruning":
            with database.write() as connection:
                connection.execute(readings.delete().filter_by(seq=70))
        else:
            edit_lot(database, "Line 1", "L1", by="Shed", block="7")
        return planned

    monkeypatch.setattr(changes, "_Plan", plan_once)
    edited = edit_lot(database, "Line 1", "L1", by="Office", until=T0 + 120).lot
    assert (totals(database)["L1"], edited.block) == (5, None if meanwhile == "pruning" else "7")


def test_an_interrupted_change_leaves_everything_as_it_was(database, lot, monkeypatch):
    def interrupt(_connection):
        raise KeyboardInterrupt

    monkeypatch.setattr(changes, "announce_change", interrupt)
    with pytest.raises(KeyboardInterrupt):
        delete_lot(database, "Line 1", "L1", by="Office")
    assert (totals(database), list_edits(database)) == ({"L1": 3, "unassigned": 2}, [])
