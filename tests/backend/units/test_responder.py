import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import event, func, select
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from fleetlens_backend.editing.retiring import retire_revoked
from fleetlens_backend.packing.lots import close_lot, open_lot
from fleetlens_backend.store.database import announce_change
from fleetlens_backend.store.names import coil_id_of
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import gaps, troubles, units
from fleetlens_backend.units.health import list_units, rejections_of
from fleetlens_backend.units.responder import UnitResponder
from fleetlens_backend.vending.rules import set_rule
from fleetlens_core.messages.status import Gap
from fleetlens_core.messages.topics import Up
from support.responder import Field, heartbeat, jpeg


@pytest.fixture
def field(database):
    return Field(database)


def rows(database, table):
    with database.read() as connection:
        return connection.execute(select(table)).all()


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def state(field, name="u1", later=0):
    with field.database.write() as connection:
        connection.execute(server.update().values(alive_at=field.now + later, connected_at=0))
    return list_units(field.database, field.now + later, name=name)[0]


def stock(database, machine, slots, **columns):
    with database.write() as connection:
        for slot in slots:
            coil_id_of(connection, machine, slot.removesuffix("<"), "left" if slot.endswith("<") else "right")
        connection.execute(machines.update().filter_by(name=machine).values(name=machine, **columns))
        announce_change(connection)


def test_a_heartbeat_is_answered_with_the_time_and_shown_until_three_are_missed(field):
    orders = field.beat("u1", machine="VM-1", beat=7, lcd=['B4 "DOWN"\n', "\\ ü"], backlog=3)
    assert (orders.run, orders.beat, orders.now) == ("r1", 7, field.now)
    assert (state(field).machine, state(field).lcd, state(field).backlog) == (
        "VM-1",
        ('B4 "DOWN"\n', "\\ ü"),
        3,
    )
    assert [state(field, later=later).health for later in (89, 91)] == ["up", "silent"]


def test_a_will_counts_only_for_the_connection_that_it_names(field):
    field.beat("u1", machine="VM-1")
    field.beat("u1", machine="VM-1", connection="c2")
    field.leave("u1", connection="c1")
    assert state(field).health == "up"
    field.responder = UnitResponder(field.database)  # nor does a restart of the server matter
    field.leave("u1", connection="c2")
    assert (state(field).health, state(field).link) == ("silent", "lost")
    assert rows(field.database, units)[0].silent_at == field.now + 20


@pytest.mark.parametrize(
    ("post", "health"), [({}, "asleep"), ({"line": "L"}, "asleep"), ({"machine": "M"}, "silent")]
)
def test_only_a_mounted_unit_is_missed_after_a_goodbye(field, post, health):
    field.beat("u1", **post)
    field.leave("u1", clean=True)
    assert state(field, later=600).health == health


def test_a_camera_fault_is_raised_once_and_cleared(field):
    for _ in range(2):
        field.beat("u1", machine="VM-1", camera_fault="unplugged")
        field.responder = UnitResponder(field.database)
    assert (state(field).health, state(field).problems) == ("degraded", ("Camera: unplugged",))
    field.beat("u1", machine="VM-1")
    assert [(row.kind, row.cleared_at) for row in rows(field.database, troubles)] == [("camera", field.now)]
    assert state(field).health == "up"


def test_a_clone_is_reported_once_and_a_restart_is_not(field):
    for run in ("r1", "r2", "r3"):
        field.beat("u1", run=run)
    assert not rows(field.database, troubles)
    for run in ("twin", "r3") * 5:
        assert field.beat("u1", run=run).run == run
    assert [(row.kind, row.cleared_at) for row in rows(field.database, troubles)] == [("clone", None)]
    field.now += 4000
    field.beat("u1", run="r3")
    assert state(field).problems == ()


def test_gaps_are_stored_once_and_the_synced_time_is_kept(field):
    start = field.now - 50
    for end, synced in ((start + 5, start), (start + 9, None), (start + 5, None)):
        field.beat("u1", line="L", gaps=[Gap(start, end, "behind")], synced_until=synced)
    assert [row[1:] for row in rows(field.database, gaps)] == [(start, start + 9, "behind")]
    assert state(field).synced_until == start


def test_endless_gaps_are_merged_and_not_dropped(field):
    start = field.now - 5000
    for batch in range(10):
        spans = [Gap(start + n, start + n + 0.5, "behind") for n in range(batch * 100, batch * 100 + 100)]
        field.beat("u1", line="L", gaps=spans)
    stored = sorted(row[1:3] for row in rows(field.database, gaps))
    assert (len(stored), stored[-1]) == (501, (start + 500, start + 999.5))


def test_settings_list_a_units_own_machines_in_natural_order_with_their_rules(field):
    stock(field.database, "VM-10", ["A10", "B1", "A2", "A2<"], route="North", model="Tall")
    stock(field.database, "VM-9", ["010"], route="north")
    stock(field.database, "VM-3", ["A1"], route="South")
    set_rule(field.database, "Tall", "B1", ["Left"])
    set_rule(field.database, None, None, ["Down", "Right"])
    route = field.settings("hand", route="NORTH").machines
    assert [machine.name for machine in route] == ["VM-9", "VM-10"]
    assert [(coil.slot, coil.side, coil.risky) for coil in route[1].coils] == [
        ("A2", "left", None),
        ("A2", "right", None),
        ("A10", "right", None),
        ("B1", "right", ["Left"]),
    ]
    assert [machine.name for machine in field.settings("fixed", machine="VM-3").machines] == ["VM-3"]
    roaming = field.settings("roaming")
    assert (roaming.machines, roaming.risky) == ([], ["Down", "Right"])


def test_a_unit_cannot_fetch_anothers_settings(field):
    theirs = field.beat("u1", machine="VM-1").settings
    field.beat("u2", machine="VM-2")
    assert field.fetch("u1", theirs)
    assert field.fetch("u2", theirs) is None
    assert field.fetch("stranger", theirs) is None


def test_a_change_brings_orders_only_to_the_units_that_it_concerns(field):
    for name, post in {"u1": {"machine": "VM-1"}, "u2": {"machine": "VM-2"}, "belt": {"line": "L"}}.items():
        field.beat(name, **post)
    stock(field.database, "VM-1", ["A1"])
    open_lot(field.database, "L", "L-7")
    assert {unit: (orders.beat, orders.lot) for unit, orders in field.tick().items()} == {
        "u1": (None, None),
        "belt": (None, "L-7"),
    }
    close_lot(field.database, "L")
    assert [orders.lot for orders in field.tick().values()] == [None]
    assert field.tick() == {}


def test_a_large_fleet_beats_without_queries_and_is_swept_in_slices(field):
    fleet = [(f"u{n}", Up.STATUS, heartbeat()) for n in range(900)]
    field.responder.handle(fleet, field.now)
    statements = []
    event.listen(field.database.engine, "before_cursor_execute", lambda *call: statements.append(call))
    assert all(field.responder.handle([message], field.now + 0.1) for message in fleet)
    assert not statements
    set_rule(field.database, None, None, ["Up"])
    assert [len(field.tick()) for _ in range(4)] == [400, 400, 100, 0]
    assert {row.heard_at for row in rows(field.database, units)} == {field.now + 0.1}


def test_a_picture_is_stored_once_and_confirmed_again(field):
    assert [field.picture("u1", seq=5).error for _ in range(2)] == [None, None]
    assert [row.jpeg for row in rows(field.database, pictures)] == [jpeg()]


def test_anything_but_a_whole_jpeg_of_modest_size_is_refused_for_good(field):
    for content in (b"", b"<svg/>", jpeg()[:-20], b"\xff\xd8 \xff\xd9"):
        assert "not a whole JPEG" in field.picture("u1", content=content).error
    assert "2049x16" in field.picture("u1", content=jpeg(2049, 16)).error
    assert "256 KiB" in field.picture("u1", content=jpeg() + bytes(2**18) + b"\xff\xd9").error
    assert count(field.database, pictures) == 0


def test_a_flood_is_limited_and_noted_while_others_are_answered(field):
    field.beat("u1")
    flood = [("u1", Up.STATUS, heartbeat())] * 5000 + [("u2", Up.STATUS, heartbeat())]
    answers = field.responder.handle(flood, field.now + 1)
    assert 100 <= len(answers) <= 101
    assert "/u2/" in answers[-1].topic
    assert [noted.reason for noted in rejections_of(field.database, "u1")] == [
        "over the limit of 100 heartbeats at once, then 864,000 a day"
    ] * 5


def test_a_unit_cannot_invent_places_without_end(field):
    for n in range(60):
        field.beat("u1", machine=f"M{n}")
        field.picture("u2", line=f"L{n}", label="A")
        field.picture("u3", machine="M0", slot=f"S{n}")
    assert [count(field.database, table) for table in (machines, lines, coils)] == [20, 50, 50]


def test_a_retired_unit_stays_gone_unless_it_really_returns(field):
    field.beat("u1", machine="VM-1", camera_fault="dead")
    assert retire_revoked(field.database, "u1", "me")
    field.beat("u1", machine="VM-1", camera_fault="dead")
    field.leave("u1")
    assert list_units(field.database) == []
    assert rows(field.database, units)[0].silent_at is None
    assert all(row.cleared_at for row in rows(field.database, troubles))
    field.now += 600
    field.beat("u1", machine="VM-1")
    assert (state(field).health, state(field).machine) == ("up", "VM-1")


def test_a_failed_commit_is_not_remembered_as_done(field):
    def fail(_connection):
        raise OperationalError("COMMIT", None, OSError("disk full"))

    field.beat("u1", machine="VM-1")
    event.listen(field.database.engine, "commit", fail, once=True)
    with pytest.raises(SQLAlchemyError):
        field.beat("u1", machine="VM-1", camera_fault="dead")
    field.database.engine.dispose()
    field.beat("u1", machine="VM-1", camera_fault="dead")
    assert count(field.database, troubles) == 1


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=3,
)
_BEAT = json.loads(heartbeat(line="L"))
_READING = {"kind": "spiral", "seq": 1, "at": 1, "confidence": 1, "label": "Up", "machine": "M", "slot": "1"}


def _bent(message, *more_keys):
    changes = st.dictionaries(st.sampled_from([*message, *more_keys]), _VALUES, max_size=2)
    return changes.map(lambda change: message | change)


def test_no_bytes_stop_the_desk(field):
    beats = _bent(_BEAT, "camera_fault", "synced_until", "celsius", "lcd").map(json.dumps).map(str.encode)
    headers = _bent(_READING, "model").map(
        lambda sent: json.dumps({"run": "r", "reason": "risk", "reading": sent})
    )

    @given(st.binary() | beats | headers.map(lambda header: header.encode() + b"\n" + jpeg()))
    @example(b'{"x":' + b"[" * 60_000)
    @example(b'{"type":"heartbeat","run":"\xff\xfe"}')
    @example(heartbeat(machine="M\0"))
    @example(heartbeat(line="L", camera_fault='a\n"\\{', gaps=[Gap(0, 3e10, "\n"), Gap(9, 1, "")]))
    def survives(payload):
        field.responder = UnitResponder(field.database)  # so that no limit spares it
        field.beat("u1")
        for channel in Up:
            field.send("u1", channel, payload)
        assert field.beat("u1")
        assert state(field).health == "up"

    survives()
