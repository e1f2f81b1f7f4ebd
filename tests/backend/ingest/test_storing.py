import json
import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from fleetlens_backend.ingest import places, runs
from fleetlens_backend.ingest.intake import Intake
from fleetlens_backend.ingest.pipeline import Pipeline
from fleetlens_backend.ingest.ranges import covers, include, ranges_of
from fleetlens_backend.store.lease import LeaseLost
from fleetlens_backend.store.names import coil_id_of
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.lines import lot_tallies, tallies
from fleetlens_backend.store.tables.readings import model_tallies, readings, rejections
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.vending.rules import set_rule
from fleetlens_core.vocabulary import PLACEMENTS, middle_of
from support.intake import T0, Sender, coil, empty_out, mango, message, rows


def test_every_field_is_stored_as_sent_and_the_receipt_is_as_documented(database):
    odd = 'a "b", \\N ]\u2028[ null é%s'
    receipt = Sender(database, clock=lambda: T0 + 9.0)(
        coil(1, at=T0 + 0.12, machine=odd, slot="010", side="left", tip_degrees=0, model="null"),
        mango(2, "E", lot=odd, time_unsure=True, confidence=1e-7),
        coil(3, "Sideways"),
    )
    rejected = [{"seq": 3, "reason": "label: 'Sideways' is not a placement"}]
    assert receipt == {"run": "run-1", "now": T0 + 9, "stored": [[1, 2]], "rejected": rejected}
    assert rows(
        database, readings, "seq at label confidence model tip_degrees lot time_unsure arrived_at"
    ) == [
        (1, T0 + 0.12, "Down", 0.9, "null", 0, None, False, None),
        (2, T0 + 2, "E", 1e-7, None, None, odd, True, None),
    ]
    assert rows(database, machines, "name") == [odd]
    assert rows(database, coils, "slot side tip_degrees") == [("010", "left", 0)]
    assert rows(database, tallies, "sent_lot e") == [(odd, 1)]
    assert rows(database, units, "name last_reading_at") == [("unit-1", T0 + 9)]


def test_the_rarer_fields_are_stored_beside_readings_that_lack_them(database, send):
    sized = {"maturity": "partial", "appearance": "first", "length_mm": 101.5, "width_mm": 70}
    send(coil(1), mango(2, "E", **sized), coil(3, by="north"), mango(4))
    assert rows(database, readings, "maturity appearance length_mm width_mm scanned_by") == [
        (None,) * 5, (*sized.values(), None), (None, None, None, None, "north"), (None,) * 5,
    ]  # fmt: skip


def test_a_repeat_is_known_by_unit_run_and_seq_alone_even_after_a_restart(database, send):
    send(mango(1), mango(2), mango(2))
    again = Sender(database)
    assert again(mango(2, "C", at=5), mango(4))["stored"] == [[2, 2], [4, 4]]
    again(mango(1), run="run-2")
    again(mango(1), unit="unit-2")
    assert rows(database, readings, "seq label") == [(1, "A"), (2, "A"), (4, "A"), (1, "A"), (1, "A")]


def test_a_rejected_seq_may_come_again_put_right(database, send):
    send(mango(1), mango(2, "Z"), mango(3))
    assert send(mango(2))["stored"] == [[2, 2]]
    assert rows(database, readings, "seq") == [1, 3, 2]


def test_each_message_is_answered_in_order_and_those_that_follow_on_share_a_receipt(database):
    mail = [message(mango(1)), message(mango(2)), b"junk", message(mango(2)), message()]
    taken = Intake(database).take({"unit-1": mail, "no good": [message(mango(1))]})
    receipts = [json.loads(payload) for _, payload in taken.receipts]
    assert [(r["stored"], "error" in r) for r in receipts] == [
        ([[1, 2]], False), ([], True), ([[2, 2]], False), ([], False), ([], True),
    ]  # fmt: skip
    assert rows(database, units, "name") == ["unit-1"]
    assert +taken.counts == {"stored": 2, "repeated": 1, "undecodable": 2}


def test_only_the_latest_rejections_of_each_unit_are_kept(database, send):
    send(mango(1, "Z"), unit="other")
    for start in (1, 81):
        send(*(mango(seq, "Z") for seq in range(start, start + 80)))
    assert rows(database, rejections, "seq") == [1, *range(61, 161)]


def test_models_answers_are_tallied_by_day(database, send):
    day = T0 // 86_400
    send(coil(1, model="m"), coil(2, model="m"), mango(3), coil(4, "Unsure", at=T0 + 86_400, model="m"))
    send(coil(5, model="m"))
    assert rows(database, model_tallies, "model day label count") == [
        ("m", day, "Down", 3),
        ("m", day + 1, "Unsure", 1),
    ]


def fail_next_commit(database, *, after_landing=False):
    def fail(connection):
        if after_landing:
            connection.connection.commit()
        raise sqlite3.OperationalError("disk I/O error")

    event.listen(database.engine, "commit", fail, once=True)


@pytest.mark.parametrize("after_landing", [False, True])
def test_a_failed_commit_confirms_nothing_and_the_resend_is_stored_once(database, send, after_landing):
    send(coil(1, "Up"))
    batch = (coil(2), coil(3, machine="new"), mango(4))
    fail_next_commit(database, after_landing=after_landing)
    with pytest.raises(Exception, match="disk I/O error"):
        send(*batch)
    assert send(*batch)["stored"] == [[2, 4]]
    assert rows(database, readings, "seq") == [1, 2, 3, 4]
    assert rows(database, incidents, "state") == ["open", "open"]
    assert rows(database, lot_tallies, "a") == [1]


def test_a_backend_that_has_been_replaced_writes_nothing(database):
    with pytest.raises(LeaseLost):
        Sender(database, holder="someone-else")(mango(1))
    assert rows(database, readings, "seq") == []


@pytest.mark.parametrize("mishap", [None, "rule", "commit"])
def test_overlapped_groups_are_stored_once_and_answered_in_order(database, mishap):
    def group(number):
        seqs = range(number * 1500 + 1, number * 1500 + 1501)
        return {"unit-1": [message(*(coil(seq, "Left") if seq % 2 else mango(seq) for seq in seqs))]}

    answers, landings = [], []
    pipeline = Pipeline(
        Intake(database), lambda taken, _: answers.extend(taken.receipts), lambda: landings.append(1)
    )
    pipeline.put(group(0))
    if mishap == "rule":
        set_rule(database, None, None, ["Up"])
    elif mishap == "commit":
        fail_next_commit(database)
    for number in (1, 2, 3):
        pipeline.put(group(number))
    pipeline.put({"unit-1": [message(coil(6001, "Up"))]})
    pipeline.close()
    assert landings
    assert [json.loads(payload)["stored"][0][1] for _, payload in answers] == [1500, 3000, 4500, 6000, 6001]
    assert rows(database, readings, "seq") == list(range(1, 6002))
    assert rows(database, lot_tallies, "a") == [3000]
    assert rows(database, incidents, "state") == (["open"] if mishap == "rule" else [])


@pytest.mark.parametrize("mishap", [None, "rule", "commit"])
def test_groups_with_new_runs_and_coils_are_overlapped_too(database, mishap):
    answers, landings = [], []
    pipeline = Pipeline(
        Intake(database), lambda taken, _: answers.extend(taken.receipts), lambda: landings.append(1)
    )
    for number in range(4):
        known, new = (
            message(*(coil(seq + start, "Left", machine=name) for seq in range(1, 801)))
            for name, start in (("VM-known", 800 * number), (f"VM-{number}", 0))
        )
        pipeline.put({"known": [known], f"new-{number}": [new]})
        if number == 1 and mishap == "rule":  # as the group waits for its start
            set_rule(database, None, None, ["Left"])
        elif number == 1 and mishap == "commit":
            fail_next_commit(database)
    pipeline.drain()
    pipeline.close()
    assert len(landings) >= 2
    assert [json.loads(payload)["stored"][0][1] for unit, payload in answers if unit == "known"] == [
        800 * number for number in (1, 2, 3, 4)
    ]
    assert len(rows(database, readings, "seq")) == 8 * 800
    assert rows(database, incidents, "state") == ["open"] * 5 * (mishap == "rule")


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 4))))
def test_ranges_behave_as_a_set(spans):
    ranges, numbers = [], set()
    for first, length in spans:
        include(ranges, first, first + length)
        numbers.update(range(first, first + length + 1))
    assert ranges == ranges_of(numbers)
    assert {number for number in range(40) if covers(ranges, number)} == numbers


FACTS = st.lists(
    st.tuples(
        st.sampled_from(["unit-1", "unit-2"]),
        st.sampled_from(["Up", "Down", "Left", "Unsure", "A", "C"]),
        st.sampled_from([0, 1, 2, 61]),
        st.sampled_from(["A1", "A2"]),
        st.sampled_from([None, -40, 0, 40]),  # from the middle of the placement
    ),
    min_size=6,
    max_size=24,
)


@settings(max_examples=15)
@given(FACTS, st.randoms(use_true_random=False))
def test_order_repeats_batching_and_restarts_change_no_state_or_tally(database, monkeypatch, facts, random):
    monkeypatch.setattr(runs, "MOST_RANGES", 2)  # so that the archive and the caches' limits are met
    monkeypatch.setattr(places, "MOST_CACHED", 4)
    sent = {"unit-1": [], "unit-2": []}
    for unit, label, offset, slot, aside in facts:
        tip = (
            {}
            if aside is None or label not in PLACEMENTS
            else {"tip_degrees": (middle_of(label) + aside) % 360}
        )
        seq = len(sent[unit]) + 1
        sent[unit].append(
            mango(seq, label, T0 + offset)
            if len(label) == 1
            else coil(seq, label, T0 + offset, slot=slot, **tip)
        )

    def start_afresh():
        """A1 has a home on the border of Down and Left, and A2 goes by the rule."""
        empty_out(database)
        with database.write() as connection:
            homed = coil_id_of(connection, "VM-1", "A1", "right")
            connection.execute(coils.update().filter_by(id=homed).values(home_degrees=225))

    def outcome():
        risky = {key for key, flag in rows(database, coils, "id risky") if flag}
        assert sorted(
            key for key, state in rows(database, incidents, "coil_id state") if state == "open"
        ) == sorted(risky)
        assert len(rows(database, readings, "id")) == len(facts)
        for slot, label, tip, flag in rows(database, coils, "slot label tip_degrees risky"):
            assert flag == (abs(tip - 225) > 45 if slot == "A1" and tip is not None else label == "Down")
        return set(rows(database, coils, "slot label tip_degrees seen_at risky")), rows(
            database, tallies, "minute a c"
        )

    start_afresh()
    Intake(database).take({unit: [message(*own)] for unit, own in sent.items()})
    expected = outcome()

    start_afresh()
    send = Sender(database)
    waiting = [
        (unit, reading) for unit, own in sent.items() for reading in own for _ in range(random.randint(1, 2))
    ]
    random.shuffle(waiting)
    while waiting:
        size = random.randint(1, 6)
        group, waiting = waiting[:size], waiting[size:]
        send.intake.take({unit: [message(*(r for u, r in group if u == unit))] for unit in sent})
        if random.random() < 0.2:
            send = Sender(database)
    assert outcome() == expected


def test_a_run_with_very_many_gaps_still_stores_each_reading_once(database, send):
    odd, every = range(1, 2000, 2), range(1, 2001)
    send(*map(mango, odd))
    assert Sender(database)(*map(mango, every[:1200]))["stored"] == [[1, 1200]]
    Sender(database)(*map(mango, every))
    assert sorted(rows(database, readings, "seq")) == list(every)
