import io
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetlens_backend.ingest.limits import DEFAULT_LIMITS
from fleetlens_backend.service.fair_queue import FairQueue
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.readings import readings, rejections
from fleetlens_backend.units.allowances import Allowances, Limit
from support.intake import Sender, coil, mango, message, rows

THREE = Limit("things", 3, 1)


@pytest.fixture
def database(tmp_path):
    with Database.in_folder(tmp_path) as opened:
        yield opened


@pytest.mark.parametrize(
    ("limit", "nth"),
    [
        ("readings", lambda n: message(mango(n))),
        ("places", lambda n: message(coil(n, machine=f"VM-{n}"))),
        ("places", lambda n: message(mango(n, line=f"Line {n}"))),
        ("coils", lambda n: message(coil(n, slot=f"S{n}"))),
        ("runs", lambda n: message(mango(1), run=f"run-{n}")),
        ("gaps", lambda n: message(mango(2 * n))),
    ],
)
def test_a_unit_over_a_limit_gets_no_receipt_and_others_go_on(database, limit, nth):
    intake = Sender(database, limits=replace(DEFAULT_LIMITS, **{limit: THREE})).intake
    assert [len(intake.take({"greedy": [nth(n)]}).receipts) for n in range(1, 7)] == [1, 1, 1, 0, 0, 0]
    assert [unit for unit, _ in intake.take({"modest": [nth(1)], "greedy": [nth(7)]}).receipts] == ["modest"]
    assert len(rows(database, readings, "id")) == 4
    (note,) = rows(database, rejections, "reason")
    assert "over the limit of 3 things at once, then 1 a day" in note


def test_readings_of_known_machines_are_stored_beside_those_held_back(database):
    send = Sender(database, limits=replace(DEFAULT_LIMITS, places=THREE))
    receipt = send(*(coil(n, machine=f"VM-{n % 5}") for n in range(1, 8)))
    assert (receipt["stored"], receipt["rejected"]) == ([[1, 3], [6, 7]], [])


def test_a_stream_of_junk_stops_being_read(database):
    intake = Sender(database, limits=replace(DEFAULT_LIMITS, flaws=THREE)).intake
    assert len(intake.take({"noisy": [b"junk"] * 100}).receipts) == 4
    assert intake.take({"noisy": [b"junk"]}).receipts == []


def test_invented_units_are_limited_across_the_fleet(database):
    send = Sender(database, limits=replace(DEFAULT_LIMITS, units=THREE))
    assert [bool(send(mango(1), unit=f"unit-{n}")) for n in (1, 2, 3, 4, 1)] == [
        True,
        True,
        True,
        False,
        True,
    ]


def test_a_handheld_on_a_route_of_500_new_machines_goes_straight_through(database):
    scans = [coil(n + 1, "Up", machine=f"VM-{n // 40}", slot=f"S{n % 40}") for n in range(20_000)]
    mail = [message(*scans[start : start + 500]) for start in range(0, len(scans), 500)]
    assert Sender(database).intake.take({"handheld": mail}).counts["stored"] == 20_000


def test_a_weeks_backlog_from_a_fast_line_is_within_the_limit():
    allowances = Allowances()
    assert all(allowances.spend("line", DEFAULT_LIMITS.readings, 15 * 86_400) for _ in range(7))


def test_an_allowance_refills_and_is_not_spent_by_a_failed_commit(monkeypatch):
    now = 1000.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    allowances = Allowances()
    assert allowances.spend("unit", THREE, 3)
    allowances.undo()
    assert allowances.spend("unit", THREE, 3)
    allowances.keep()
    assert not allowances.spend("unit", THREE)
    now += 86_400
    allowances.undo()
    assert allowances.left("unit", THREE) == 1


def test_a_flooder_gets_only_its_share_of_a_group_and_loses_only_its_own_messages():
    room = FairQueue(handling=9, capacity=10_000, group=100, share=100, per_topic=500)
    for _ in range(1000):
        room.add("flooder", b"x")
    room.add("quiet", b"y")
    assert room.dropped == 950
    assert room.take() == {"flooder": [b"x"] * 10}
    assert room.take() == {"quiet": [b"y"], "flooder": [b"x"] * 10}
    assert room.weight == 300


@given(st.lists(st.integers(0, 40)))
def test_a_burst_beyond_memory_waits_on_disk_and_comes_back_whole_and_in_order(bursts):
    room = FairQueue(handling=1, capacity=100, group=10, share=10, per_topic=20, on_disk=10**6)
    sent, taken = [], []
    for size in bursts:
        for _ in range(size):
            sent.append(b"%d" % len(sent) * (len(sent) % 3))
            room.add("unit", sent[-1])
        assert room.weight < 30
        taken += room.take().get("unit", [])
    while room.weight:
        taken += room.take()["unit"]
    assert (taken, room.dropped) == (sent, 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_the_disk_is_limited_too_and_a_full_one_only_drops_messages(monkeypatch):
    def flood():
        for _ in range(10):
            room.add("unit", b"123456")
        return sum(len(room.take().get("unit", [])) for _ in range(10))

    room = FairQueue(handling=0, capacity=100, group=6, share=6, per_topic=12, on_disk=30)
    assert (flood(), flood(), room.dropped) == (5, 5, 10)
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **_: io.BufferedRandom(io.FileIO("/dev/full", "r+"))
    )
    assert (flood(), room.dropped) == (2, 18)
