import json
import sqlite3
import subprocess
import sys
import time
import tracemalloc

import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.readings import MangoReading
from fleetlens_device.clock import Clock, uptime
from fleetlens_device.outbox import Outbox
from fleetlens_device.outbox_file import DiskError
from support.units import fill_the_disk

DAY = 86_400


def fruit(count=1):
    return [MangoReading(seq=0, at=uptime(), label="A", confidence=0.9, line="L") for _ in range(count)]


def drain(outbox):
    taken = []
    while batch := outbox.oldest(500):
        taken += [(batch.run, reading) for reading in batch.readings]
        outbox.confirm(batch)
    return taken


def wrong_by(seconds, boot):
    return Clock(boot, lambda: time.time() + seconds)


def test_readings_leave_in_order_and_only_when_confirmed(tmp_path):
    with Outbox(tmp_path) as first:
        first.add(*fruit(3))
        first.confirm(first.oldest(1))
        first.oldest(5)
    with Outbox(tmp_path) as second:
        second.add(*fruit())
        assert second.held == 3
        names = [(run, reading.seq) for run, reading in drain(second)]
        assert names == [(first.run, 2), (first.run, 3), (second.run, 1)]
        assert second.held == 0


def test_every_saved_reading_survives_kill_9(tmp_path):
    saver = """
import pathlib, sys
from fleetlens_core.messages.readings import MangoReading
from fleetlens_device.outbox import Outbox
box = Outbox(pathlib.Path(sys.argv[1]))
while True:
    print(box.add(MangoReading(seq=0, at=1, label="A", confidence=1, line="L"))[0].seq, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", saver, tmp_path], stdout=subprocess.PIPE) as process:
        for _ in range(40):
            process.stdout.readline()
        process.kill()
        saved = 40 + process.stdout.read().count(b"\n")
    with Outbox(tmp_path) as outbox:
        assert [reading.seq for _, reading in drain(outbox)][:saved] == list(range(1, saved + 1))
        assert not outbox.loss


def test_a_large_backlog_is_opened_and_sent_without_being_loaded(tmp_path):
    with Outbox(tmp_path) as outbox:
        outbox.add(*fruit(50_000))
    tracemalloc.start()
    with Outbox(tmp_path) as outbox:
        assert (outbox.held, len(outbox.oldest(500).readings)) == (50_000, 500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_a_full_disk_refuses_new_readings_and_still_lets_old_ones_go(tmp_path, monkeypatch):
    full = fill_the_disk(monkeypatch)
    with Outbox(tmp_path) as outbox:
        outbox.add(*fruit(2))
        full.set()
        with pytest.raises(DiskError, match="the disk is full"):
            outbox.add(*fruit())
        assert [reading.seq for _, reading in drain(outbox)] == [1, 2]
        full.clear()
        assert outbox.add(*fruit())[0].seq == 3
        assert (outbox.held, outbox.disk_error) == (1, None)


@pytest.mark.parametrize(
    ("spoil", "least_recovered"),
    [
        (lambda content: b"not a database" * 500, 0),
        (lambda content: b"", 0),
        (lambda content: content[: len(content) * 7 // 8], 1500),
        (lambda content: content[:81920] + b"\xff" * 4096 + content[86016:], 1900),
    ],
    ids=["overwritten", "emptied", "cut short", "one bad page"],
)
def test_a_damaged_file_is_set_aside_and_what_can_be_read_is_sent(tmp_path, spoil, least_recovered):
    with Outbox(tmp_path) as outbox:
        outbox.add(*fruit(2000))
    file = tmp_path / "outbox.db"
    file.write_bytes(spoil(file.read_bytes()))
    with Outbox(tmp_path) as outbox:
        outbox.add(*fruit())
        names = [(run, reading.seq) for run, reading in drain(outbox)]
        assert least_recovered < len(names) == len(set(names)) < 2001
        assert names[-1] == (outbox.run, 1)
        (aside,) = tmp_path.glob("damaged-*.db")
        assert aside.name in outbox.loss
    with Outbox(tmp_path) as outbox:
        assert outbox.loss, "the loss is still to be reported after a restart"


def test_a_recovery_that_was_cut_short_is_taken_up_again(tmp_path):
    with Outbox(tmp_path) as outbox:
        outbox.add(*fruit(5))
    (tmp_path / "outbox.db").rename(tmp_path / "recovering.db")
    with Outbox(tmp_path) as outbox:
        assert len(drain(outbox)) == 5 and outbox.loss


def test_one_unreadable_reading_is_set_aside_and_its_neighbours_go(tmp_path):
    with Outbox(tmp_path) as outbox:
        outbox.add(*fruit(3))
    with sqlite3.connect(tmp_path / "outbox.db") as file:
        file.execute("UPDATE readings SET body = x'00ff' WHERE seq = 2")
    file.close()
    with Outbox(tmp_path) as outbox:
        assert [reading.seq for _, reading in drain(outbox)] == [1, 3]
        assert outbox.set_aside == 1
    assert "unreadable" in json.loads((tmp_path / "set-aside.jsonl").read_text())["reason"]


def test_two_units_cannot_share_a_state_folder(tmp_path):
    Outbox(tmp_path).close()
    with Outbox(tmp_path), pytest.raises(FleetlensError, match="another unit is running"):
        Outbox(tmp_path)


def test_an_outbox_from_a_newer_release_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "outbox.db").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(FleetlensError, match="newer Fleetlens"):
        Outbox(tmp_path)


def test_the_time_learnt_in_one_run_dates_the_whole_boot_even_after_a_reboot(tmp_path):
    started = time.time()
    for learns in (False, True, False):
        with Outbox(tmp_path, wrong_by(-14 * DAY, "first boot")) as outbox:
            if learns:
                outbox.learn_time(time.time())
            else:
                outbox.add(*fruit())
    with Outbox(tmp_path, wrong_by(900 * DAY, "second boot")) as outbox:
        outbox.learn_time(time.time())
        readings = [reading for _, reading in drain(outbox)]
    assert [reading.time_unsure for reading in readings] == [False, False]
    assert started - 1 < readings[0].at < readings[1].at < time.time()


def test_boots_that_never_learnt_the_time_are_marked_and_keep_their_order_in_the_past(tmp_path):
    for boot, error in (("first", 900 * DAY), ("second", -14 * DAY), ("third", 3 * DAY)):
        with Outbox(tmp_path, wrong_by(error, boot)) as outbox:
            outbox.add(*fruit(2))
    with Outbox(tmp_path, Clock("fourth")) as outbox:
        outbox.learn_time(time.time())
        readings = [reading for _, reading in drain(outbox)]
    times = [reading.at for reading in readings]
    assert all(reading.time_unsure for reading in readings)
    assert times == sorted(times) and times[-1] < time.time()


def test_a_slow_answer_does_not_move_the_clock_but_a_reset_backend_clock_does():
    clock = wrong_by(DAY, "boot")
    clock.learn(time.time())
    learnt = clock.offset
    clock.learn(time.time() - 20, asked_at=uptime() - 30)
    assert clock.offset == learnt
    asked_at = uptime()
    clock.learn(time.time() - 3600, asked_at)
    assert clock.now() == pytest.approx(time.time() - 3600, abs=5)


def test_readings_are_synced_to_the_card_before_they_count_as_saved(tmp_path):
    with Outbox(tmp_path) as outbox:
        outbox.remember("a note", 1)  # which is not synced
        statements = []
        outbox._file.connection.set_trace_callback(statements.append)
        outbox.add(*fruit())
    assert statements[: statements.index("COMMIT")][0] == "PRAGMA synchronous = FULL"
