import json
import time

import pytest

from fleetlens_backend.packing.lots import close_lot, delete_lot, edit_lot, list_lots, open_lot
from fleetlens_backend.packing.pack_outs import Gap, pack_out, pack_outs
from fleetlens_backend.store.tables.readings import readings
from fleetlens_backend.store.tables.units import gaps, units
from fleetlens_core.errors import FleetlensError
from support.intake import T0, Sender, mango


def totals(database):
    return {report.lot.name: report.total for report in pack_outs(database) if report.total}


def test_late_fruit_lands_in_the_lot_of_its_time_whatever_its_message_says(database, send):
    first = open_lot(database, "Line 1", "L1", grower="Hill farm", at=T0 + 10)
    open_lot(database, "line 1", "L2", at=T0 + 30)
    close_lot(database, "Line 1", at=T0 + 40)
    send(mango(9), mango(10), mango(11, "C"), mango(29, "Unsure"), mango(12, "A"), mango(30, lot="L1"))
    send(mango(40, lot="L2"), mango(41, lot="own"))
    assert totals(database) == {"L1": 4, "L2": 1, "own": 1, "unassigned": 2}
    report = pack_out(database, first.id)
    assert report.counts == {"A": 2, "B": 0, "C": 1, "D": 0, "E": 0, "Unsure": 1}
    assert (report.shares["A"], report.lot.grower, report.lot.closed_at) == (0.5, "Hill farm", T0 + 30)


def test_fruit_from_a_unit_that_never_learnt_the_time_joins_no_growers_lot_by_its_clock(database, send):
    open_lot(database, "Line 1", "L1", at=T0)
    send(mango(10), mango(11, time_unsure=True), mango(12, lot="L1", time_unsure=True), mango(30))
    assert totals(database) == {"L1": 3, "unassigned": 1}
    open_lot(database, "Line 1", "L2", at=T0 + 5)
    assert totals(database) == {"L1": 1, "L2": 2, "unassigned": 1}


def test_fruit_from_a_clock_that_runs_ahead_counts_when_it_arrived(database):
    Sender(database, clock=lambda: T0 + 20.0)(mango(1, at=T0 + 10**8))
    open_lot(database, "Line 1", "L1", at=T0 + 15, until=T0 + 25)
    assert totals(database) == {"L1": 1}


def test_after_pruning_a_lot_can_still_take_whole_minutes_but_not_split_one(database, send):
    send(mango(10), mango(70), mango(80))
    with database.write() as connection:
        connection.execute(readings.delete())
    with pytest.raises(FleetlensError, match="pruned"):
        open_lot(database, "Line 1", "L1", at=T0 + 75)
    open_lot(database, "Line 1", "L1", at=T0 + 60)
    assert totals(database) == {"L1": 2, "unassigned": 1}


def test_a_minute_that_was_split_before_pruning_stands_in_the_way_of_no_edit(database, send):
    send(mango(10), mango(70), mango(80), mango(130))
    open_lot(database, "Line 1", "L1", at=T0 + 75)
    with database.write() as connection:
        connection.execute(readings.delete())
    open_lot(database, "Line 1", "L0", at=T0, until=T0 + 75)
    edit_lot(database, "Line 1", "L1", by="office", rename="L2", until=T0 + 120)
    assert totals(database) == {"L0": 2, "L2": 1, "unassigned": 1}
    delete_lot(database, "Line 1", "L2", by="office")
    assert totals(database) == {"L0": 2, "unassigned": 2}


def test_a_pack_out_shows_its_gaps_and_is_provisional_until_the_unit_has_caught_up(database, send):
    def sync(until):
        with database.write() as connection:
            connection.execute(units.update().values(line_id=1, heard_at=T0, synced_until=until))

    send(mango(1))
    lot = open_lot(database, "Line 1", "L1", at=T0)
    with database.write() as connection:
        for start, end in [(T0 - 9, T0), (T0 + 90, T0 + 500)]:
            connection.execute(
                gaps.insert().values(line_id=1, started_at=start, ended_at=end, reason="camera")
            )
    assert pack_out(database, lot.id).provisional
    close_lot(database, "Line 1", T0 + 100)
    sync(T0 + 99)
    report = pack_out(database, lot.id)
    assert (report.provisional, [each.name for each in report.awaited]) == (True, ["unit-1"])
    assert report.gaps == [Gap(T0 + 90, T0 + 100, "camera")]
    sync(T0 + 100)
    assert not pack_out(database, lot.id).provisional


def test_a_lot_can_open_at_the_time_shown_for_the_last_ones_close(database):
    open_lot(database, "Line 1", "L1", at=T0, until=T0 + 100.7)
    assert open_lot(database, "Line 1", "L2", at=T0 + 100).opened_at == T0 + 100.7


def test_mistaken_lots_are_refused_and_change_nothing(database):
    lot = open_lot(database, "Line 1", "L1", at=T0, until=T0 + 100)
    for action, words in [
        (lambda: open_lot(database, "Line 1", "l1"), "already has a lot"),
        (lambda: open_lot(database, "Line 1", "L2", at=T0 + 50), "overlap lot L1"),
        (lambda: open_lot(database, "Line 1", "L2", at=T0 - 50), "overlap lot L1"),
        (lambda: open_lot(database, "Line 1", "L2", at=time.time() + 3600), "now or in the past"),
        (lambda: open_lot(database, "Line 1", "Unassigned"), "another name"),
        (lambda: close_lot(database, "Line 1"), "no open lot"),
        (lambda: close_lot(database, "Line 1", T0 - 1, "L1"), "must close after"),
        (lambda: edit_lot(database, "Line 1", "L1", by="x", rename="unassigned"), "another name"),
        (lambda: edit_lot(database, "Line 1", "L1", by="x", at=T0 + 100), "must close after"),
        (lambda: edit_lot(database, "Line 1", "L1", by="x", until=T0 + 5, reopen=True), "one or the other"),
        (lambda: delete_lot(database, "Line 1", "L9", by="x"), "no lot 'L9'"),
        (lambda: close_lot(database, "Line 9"), "there is no line"),
    ]:
        with pytest.raises(FleetlensError, match=words):
            action()
    assert list_lots(database) == [lot]


def test_a_lot_is_opened_in_the_past_closed_and_reported(send, run, heartbeat):
    send(mango(1), mango(11), mango(12), mango(13, "C"), mango(14, "Unsure"), mango(30))
    heartbeat(T0 + 30)
    run("lot", "open", "Line 1", "L1", "--grower", "Hill farm", "--at", T0 + 10)
    assert run("lot", "report", "l1").endswith("Total 5 - Provisional: the lot is open.")
    report = run("lot", "close", "Line 1", "--at", T0 + 20)
    assert "A First class 2 50.0% B Second class 0 0.0% C Third class 1 25.0%" in report
    assert report.endswith("Unsure 1 25.0% Total 4 - Final.")
    assert "unassigned" in run("lot", "list")
    assert [
        json.loads(each)["total"] for each in run("lot", "list", "--json").replace("} {", "}\n{").splitlines()
    ] == [4, 2]
    assert "The line Line 2 is new" in run("lot", "open", "Line 2", "L1")
    with pytest.raises(FleetlensError, match="there is no lot 'L9'"):
        run("lot", "report", "L9")
