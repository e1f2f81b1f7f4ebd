import csv
import time

import pytest

from fleetlens_backend.packing.line_status import list_lines
from fleetlens_backend.packing.lots import close_lot, list_lots, open_lot
from fleetlens_backend.packing.pack_outs import pack_outs
from fleetlens_backend.packing.upkeep import look_after_lots
from fleetlens_backend.records.readings_csv import readings_csv
from support.intake import Sender, mango

HOUR = 3600


@pytest.fixture
def clock(monkeypatch):
    """A list that holds the server's time."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def test_lots_timed_by_a_clock_that_ran_ahead_keep_their_fruit_and_take_more(database, clock):
    send, start, numbers = Sender(database, clock=lambda: clock[0]), clock[0], iter(range(1, 99))

    def fruit_at(seconds):
        clock[0] = start + seconds
        send(mango(next(numbers), at=clock[0]))
        clock[0] += 1

    open_lot(database, "Line 1", "L1")
    fruit_at(10)
    fruit_at(8 * HOUR + 100)
    open_lot(database, "Line 1", "L2")
    fruit_at(8 * HOUR + 200)
    close_lot(database, "Line 1")
    fruit_at(8 * HOUR + 300)
    open_lot(database, "Line 1", "L3")
    fruit_at(8 * HOUR + 400)

    clock[0] = start + 500
    look_after_lots(database, clock[0])
    fruit_at(510)
    open_lot(database, "Line 1", "L4")
    fruit_at(8 * HOUR + 201)  # that hour has now truly come
    assert {each.lot.name: each.total for each in pack_outs(database)} == {
        "L1": 2,
        "L2": 1,
        "L3": 2,
        "L4": 1,
        "unassigned": 1,
    }
    exported = csv.DictReader("".join(readings_csv(database)).splitlines())
    assert [row["lot"] for row in exported] == ["L1", "L1", "L2", "", "L3", "L3", "L4"]
    assert list_lines(database, start + 8 * HOUR + 400)[0].last_fruit_at < start + 8 * HOUR + 300


def test_a_clock_that_has_lost_years_changes_no_lot(database, clock):
    lot = open_lot(database, "Line 1", "L1")
    clock[0] = 1000.0
    look_after_lots(database, clock[0])
    assert list_lots(database) == [lot]
