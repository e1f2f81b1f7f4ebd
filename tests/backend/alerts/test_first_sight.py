import time

from fleetlens_backend.alerts.first_sight import newly_seen, note_seen
from fleetlens_backend.vending.homes import approve
from support.alerting import coil, report, told
from support.responder import Field

LINKED = {"public_url": "https://fleet.example.com"}


def cabinet(machine="VM-1", down=25, **fields):
    return [
        coil(machine, f"A{n}", *(("Down",) if n < down else ("Up",)), tip_degrees=180 * (n < down), **fields)
        for n in range(40)
    ]


def titles(sent):
    return [message.title for _, message in sent]


def test_a_new_machine_that_rests_down_is_one_message_and_never_escalates(database):
    report(database, *cabinet())
    [(_, message)] = told(database, **LINKED)
    assert message.title == "VM-1: first seen, 25 of 40 coils at risk"
    assert "approve it" in message.body
    assert message.body.endswith("https://fleet.example.com/machine?machine=VM-1")
    assert told(database, after=99_999) == []


def test_a_handheld_that_takes_minutes_to_get_round_makes_one_message(database, monkeypatch):
    Field(database).beat("hand-1")
    now, sent = time.time(), []
    monkeypatch.setattr(time, "time", lambda: now)
    for reading in cabinet(down=9)[:12]:
        report(database, reading, unit="hand-1")
        now += 40
        sent += told(database, wait=10)
    assert sent == []
    for _ in range(10):
        now += 90
        sent += told(database, wait=10)
    assert titles(sent) == ["VM-1: first seen, 9 of 12 coils at risk"]


def test_a_few_risky_coils_in_a_new_machine_are_an_ordinary_alert(database):
    report(database, *cabinet(down=5))
    assert titles(told(database, after=11, wait=10)) == ["VM-1: 5 coils are at risk"]
    assert titles(told(database, after=3700)) == ["Unacknowledged: VM-1: 5 coils are at risk"]


def test_a_known_machine_whose_coils_go_down_is_an_ordinary_alert(database):
    report(database, *cabinet(down=0))
    with database.write() as connection:
        note_seen(connection, newly_seen(connection), time.time() - 86_400)
    report(database, *cabinet())
    assert titles(told(database)) == ["VM-1: 25 coils are at risk"]


def test_after_approval_a_coil_that_slips_is_told_at_once_with_the_turn_to_its_home(database):
    report(database, *cabinet())
    told(database)
    approve(database, ["VM-1"], "Operator")
    report(database, coil(slot="A3", label="Right", tip_degrees=80))
    [(_, message)] = told(database)
    assert message.title == "VM-1: A3 is at risk"
    assert "Turn it 100 degrees clockwise." in message.body
