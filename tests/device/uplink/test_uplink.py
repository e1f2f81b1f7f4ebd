import json
import shutil
import subprocess
import sys
import time

from fleetlens_core.messages.readings import Receipt, SpiralReading
from fleetlens_core.messages.topics import MAX_SENT_BYTES, Down, Up
from fleetlens_device.clock import uptime
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink.connection import Uplink
from support.programs import eventually
from support.units import running


def scans(count, name="VM-1"):
    return [
        SpiralReading(seq=0, at=uptime(), label="Up", confidence=1, machine=name, slot=name)
        for _ in range(count)
    ]


def sending(outbox, mosquitto):
    return running(Uplink("u1", [mosquitto.address], outbox))


def test_a_backlog_goes_in_batches_under_the_size_limit_and_each_reading_once(tmp_path, mosquitto, backend):
    with Outbox(tmp_path) as outbox:
        outbox.add(*scans(2000, "\N{MANGO}" * 100))
        with sending(outbox, mosquitto):
            eventually(lambda: not outbox.held)
    assert len(backend.stored) == sum(len(batch.readings) for batch, _ in backend.batches) == 2000
    assert MAX_SENT_BYTES / 2 < max(size for _, size in backend.batches) <= MAX_SENT_BYTES < 127 * 1024


def test_a_batch_that_the_broker_took_and_the_backend_lost_is_sent_again(tmp_path, mosquitto, backend):
    with Outbox(tmp_path) as outbox, sending(outbox, mosquitto):
        eventually(lambda: outbox.clock.sure)
        backend.loses = 1
        outbox.add(*scans(3))
        eventually(lambda: not outbox.held)
    assert (len(backend.stored), backend.loses) == (3, 0)


def test_nothing_is_lost_when_the_broker_is_killed(tmp_path, mosquitto, backend):
    with Outbox(tmp_path) as outbox, sending(outbox, mosquitto):
        eventually(lambda: outbox.clock.sure)
        mosquitto.kill()
        outbox.add(*scans(10))
        mosquitto.start()
        eventually(lambda: not outbox.held)
    assert len(backend.stored) == 10


def test_a_rejected_reading_is_set_aside_on_disk_and_counted(tmp_path, mosquitto, backend):
    backend.reject = lambda reading: "label: no such thing" if reading.seq == 2 else None
    with Outbox(tmp_path) as outbox, sending(outbox, mosquitto):
        outbox.add(*scans(3))
        eventually(lambda: not outbox.held)
    entry = json.loads((tmp_path / "set-aside.jsonl").read_text())
    assert (entry["reason"], entry["reading"]["seq"], outbox.set_aside) == ("label: no such thing", 2, 1)
    assert [reading.seq for reading in backend.readings] == [1, 3]


def test_a_message_that_cannot_be_decoded_does_not_block_those_behind_it(tmp_path, mosquitto, backend):
    backend.cannot_decode = lambda reading: reading.seq == 17
    with Outbox(tmp_path) as outbox, sending(outbox, mosquitto):
        outbox.add(*scans(200))
        eventually(lambda: not outbox.held)
    assert {reading.seq for reading in backend.readings} == set(range(1, 201)) - {17}
    assert outbox.set_aside == 1


def test_only_receipts_for_its_own_run_and_its_whole_batch_release_it(tmp_path, mosquitto, backend):
    with Outbox(tmp_path) as outbox, sending(outbox, mosquitto):
        eventually(lambda: outbox.clock.sure)
        backend.deaf = {Up.READINGS}
        outbox.add(*scans(3))
        eventually(lambda: any(b'"seq"' in payload for payload in backend.ignored))
        later = time.time() + 1000
        for junk in (b"", b"\xff{", b"[" * 9999, Receipt(run="a clone", now=later + 1000, stored=[(1, 3)])):
            backend.say("u1", Down.RECEIPTS, junk)
        backend.say("u1", Down.RECEIPTS, Receipt(run=outbox.run, now=later, stored=[(1, 2)]))
        eventually(lambda: outbox.clock.now() > later - 1)
        assert outbox.held == 3 and outbox.clock.now() < later + 500
        backend.say("u1", Down.RECEIPTS, Receipt(run=outbox.run, now=later, stored=[(3, 3)]))
        eventually(lambda: not outbox.held)


def test_a_cloned_card_loses_nothing_and_doubles_nothing(tmp_path, mosquitto, backend):
    with Outbox(tmp_path / "card") as outbox:
        outbox.add(*scans(5))
    shutil.copytree(tmp_path / "card", tmp_path / "clone")
    with Outbox(tmp_path / "card") as first, Outbox(tmp_path / "clone") as second:
        first.add(*scans(3))
        second.add(*scans(4))
        with sending(first, mosquitto), sending(second, mosquitto):
            eventually(lambda: not first.held and not second.held)
    assert len(backend.stored) == 5 + 3 + 4


def test_sending_needs_no_vision_library():
    check = "import sys, fleetlens_device.uplink.connection; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
