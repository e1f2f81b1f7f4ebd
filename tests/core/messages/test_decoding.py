import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetlens_core.messages.decoding import decode_readings
from fleetlens_core.messages.readings import Batch
from support.intake import coil, mango, message

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
FIELDS = [*coil(1), "line", "lot", "side", "tip_degrees", "model", "time_unsure"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (coil(2, "Sideways"), "label: 'Sideways' is not a placement"),
        (mango(2, "F"), "label: 'F' is not a grade"),
        (coil(2, confidence=float("nan")), "confidence: NaN is not a number from 0 to 1"),
        (coil(2, at=float("inf")), "at: Infinity is not a Unix time in seconds"),
        (coil(2, at=1798900000120), "at: 1798900000120 is not a Unix time in seconds"),
        (coil(2, tip_degrees=10**400), "tip_degrees: Infinity is not an angle from 0 to 360"),
        (coil(2, slot=10), "slot: 10 is not text of 1 to 100 printable characters"),
        (coil(2, machine="a\0b"), r"machine: 'a\x00b' is not text of 1 to 100 printable characters"),
        (mango(2, lot="\ud800"), r"lot: '\ud800' is not text of 1 to 100 printable characters"),
        (coil(2, slot=None), "machine and slot: give both or neither"),
        (coil(2, kind=["spiral"]), "kind: a list is not 'spiral' or 'mango'"),
        ({"seq": 2, "at": 1, "kind": "mango", "label": "A", "confidence": 1}, "line: missing"),
    ],
)
def test_a_bad_reading_is_rejected_with_its_reason_and_its_neighbours_are_kept(bad, reason):
    decoded = decode_readings(message(coil(1), bad, mango(3)))
    assert [reading.seq for reading in decoded.readings] == [1, 3]
    assert [(r.seq, r.reason) for r in decoded.rejected] == [(2, reason)]


@pytest.mark.parametrize("junk", [b"\xff", b"\x00", b"\n"])
def test_a_stray_byte_spoils_only_the_reading_that_holds_it(junk):
    decoded = decode_readings(message(coil(1), coil(2, machine="VM-@")).replace(b"@", junk))
    assert (len(decoded.readings), decoded.rejected[0].seq) == (1, 2)


@pytest.mark.parametrize("seq", [0, -1, 2**63, 1.5, "1", True, None])
def test_a_reading_with_no_usable_seq_is_rejected_without_one(seq):
    (rejection,) = decode_readings(message(coil(1) | {"seq": seq})).rejected
    assert rejection.seq is None
    assert rejection.reason.startswith("seq: ")


@pytest.mark.parametrize(
    ("payload", "run", "words"),
    [
        (b"", None, "not JSON"),
        (b"\xff\xfe\x00", None, "not JSON"),
        (b"[1]", None, "not an object"),
        (b'{"readings": []}', None, "run: missing"),
        (b'{"run": "\\ud800", "readings": []}', None, "run: "),
        ('{"run": "é", "readings": []}'.encode(), None, "run: "),
        (b'{"run": "\x7f", "readings": []}', None, "run: "),
        (b'{"run": "r", "readings": {}}', "r", "readings: an object is not a list"),
        (message(coil(1))[:-9], "run-1", "not JSON"),
        (b'{"run": "r", "x": ' + b"[" * 100_000, "r", "nested too deeply"),
        (message(*[0] * 6000), "run-1", "over 5000"),
        (message(*[coil(1)] * 3000), "run-1", "over 256 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_undecodable_message_gets_an_error_that_names_its_run_where_it_can(payload, run, words):
    decoded = decode_readings(payload)
    assert (decoded.run, decoded.readings) == (run, [])
    assert words in decoded.error


def test_unknown_fields_a_byte_order_mark_and_odd_names_are_fine():
    name = 'Café "Süd" \\new'
    for payload in (
        message(coil(1, machine=name, colour="red\n")),
        b"\xef\xbb\xbf" + message(coil(1, machine=name)),
    ):
        assert [reading.machine for reading in decode_readings(payload).readings] == [name]


@settings(max_examples=200)
@given(st.binary(max_size=8), st.integers(0, 260), st.integers(0, 8))
def test_damaged_bytes_never_raise(junk, start, length):
    whole = message(coil(1, tip_degrees=170), mango(2, lot="L"))
    decoded = decode_readings(whole[:start] + junk + whole[start + length :])
    assert isinstance(decoded, Batch) or decoded.error or len(decoded.readings) + len(decoded.rejected) <= 3


@settings(max_examples=200)
@given(st.sampled_from([coil(1), mango(1)]), st.sampled_from(FIELDS), JSON)
def test_any_value_in_any_field_is_taken_or_rejected_alike_beside_good_or_bad_neighbours(base, field, value):
    alone = decode_readings(message(base | {field: value}))
    beside_a_bad_one = decode_readings(message(base | {field: value}, 7))
    assert alone.readings == beside_a_bad_one.readings
    assert len(beside_a_bad_one.readings) + len(beside_a_bad_one.rejected) == 2
    assert all(json.dumps(r.reason, ensure_ascii=False).encode() for r in beside_a_bad_one.rejected)
