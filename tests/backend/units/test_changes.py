"""Snapshots, cultivars, renamings, sweeps of a large fleet, and a clock that is put right."""

import pytest
from sqlalchemy import select

from fleetlens_backend.editing.renaming import rename_machine
from fleetlens_backend.fleet.clock_steps import pull_back, stamps_ahead
from fleetlens_backend.packing.cultivars import set_cultivar
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.store.database import announce_change
from fleetlens_backend.store.names import coil_id_of
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.units import gaps, units
from fleetlens_backend.units import limits, responder
from fleetlens_backend.units.allowances import Limit
from fleetlens_backend.units.snapshots import ask_for_snapshot, snapshot_bytes, snapshot_of
from fleetlens_backend.vending.rules import set_rule
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.status import Gap
from fleetlens_core.messages.topics import Up
from fleetlens_core.messages.transfer import SnapshotHeader, pack
from support.responder import Field, jpeg

HOURS = 8 * 3600


@pytest.fixture
def field(database):
    return Field(database)


def only_row(field, table):
    with field.database.read() as connection:
        return connection.execute(select(table)).one()


def test_a_snapshot_is_asked_for_until_it_comes_and_none_is_taken_unasked(field):
    field.beat("u1", machine="VM-1")
    field.send("u1", Up.SNAPSHOTS, pack(SnapshotHeader(1), jpeg()))
    assert snapshot_of(field.database, "u1", field.now) is None
    ask_for_snapshot(field.database, "u1", "Ada")
    request = field.tick()["u1"].snapshot
    assert field.beat("u1", machine="VM-1").snapshot == request
    assert snapshot_of(field.database, "u1", field.now).state == "waiting"
    for shade in (10, 200):
        field.send("u1", Up.SNAPSHOTS, pack(SnapshotHeader(request), jpeg(shade=shade)))
    assert snapshot_of(field.database, "u1", field.now).state == "taken"
    assert snapshot_bytes(field.database, "u1") == jpeg(shade=10)
    assert field.beat("u1", machine="VM-1").snapshot is None


def test_a_snapshot_that_is_no_picture_or_never_comes_is_shown_as_such(field):
    with pytest.raises(FleetlensError, match="no unit named 'u1'"):
        ask_for_snapshot(field.database, "u1", "Ada")
    field.beat("u1")
    ask_for_snapshot(field.database, "u1", "Ada")
    field.send("u1", Up.SNAPSHOTS, pack(SnapshotHeader(field.tick()["u1"].snapshot), b"<svg/>"))
    assert "not a whole JPEG" in snapshot_of(field.database, "u1", field.now).error
    assert snapshot_bytes(field.database, "u1") is None
    ask_for_snapshot(field.database, "u1", "Ada")
    field.now += 300
    assert field.beat("u1").snapshot is None
    assert snapshot_of(field.database, "u1", field.now).state == "unanswered"


def test_a_route_has_its_coils_in_the_cabinets_order_and_its_machines_earlier_names(field):
    with field.database.write() as connection:
        for slot, position in (("1", None), ("10", 1), ("2", 2), ("3", 0)):
            coil_id = coil_id_of(connection, "VM-1", slot, "right")
            connection.execute(coils.update().filter_by(id=coil_id).values(position=position))
        connection.execute(machines.update().values(route="North"))
        announce_change(connection)
    rename_machine(field.database, "VM-1", "Lobby", "Ada")
    (plan,) = field.settings("u1", route="North").machines
    assert [coil.slot for coil in plan.coils] == ["3", "10", "2", "1"]
    assert (plan.name, plan.earlier_names) == ("Lobby", ["vm-1"])


def test_a_sweep_is_pressing_until_it_is_done_or_has_used_its_share_of_time(field, monkeypatch):
    monkeypatch.setattr(responder, "MACHINES_A_TICK", 1)
    monkeypatch.setattr(responder, "UNITS_A_SLICE", 1)
    for number in range(3):
        field.beat(f"u{number}", machine=f"VM-{number}")
    set_rule(field.database, None, None, ["Left"])
    assert [(len(field.tick()), field.responder.busy) for _ in range(3)] == [(1, True), (1, True), (1, False)]
    monkeypatch.setattr(limits, "SWEEPING", Limit("milliseconds", 0, 1))
    set_rule(field.database, None, None, ["Right"])
    assert [(len(field.tick()), field.responder.busy) for _ in range(3)] == [(1, False)] * 3


@pytest.mark.parametrize("seen_first_by", ["the responder", "a new responder", "the alerter"])
def test_nothing_stays_in_the_future_once_a_fast_clock_is_put_right(field, seen_first_by):
    field.now += HOURS
    field.picture("u1", "A", "sample", line="L1")
    field.beat("u1", line="L1", synced_until=field.now, gaps=[Gap(field.now - 50, field.now - 40, "dark")])
    field.now -= HOURS
    if seen_first_by == "a new responder":
        field.responder = responder.UnitResponder(field.database)
    elif seen_first_by == "the alerter":
        with field.database.write() as connection:
            pull_back(connection, stamps_ahead(connection, field.now), field.now)
    field.tick()
    unit, gap = only_row(field, units), only_row(field, gaps)
    times = (unit.heard_at, unit.silent_at, unit.synced_until, gap.started_at, gap.ended_at)
    assert [at - field.now for at in times] == pytest.approx([0, 90, -1, -51, -41], abs=0.01)
    assert only_row(field, pictures).at <= field.now


def test_a_unit_retired_under_a_fast_clock_can_come_back(field):
    field.now += HOURS
    field.beat("u1", machine="VM-1")
    with field.database.write() as connection:
        connection.execute(units.update().values(retired_at=field.now, heartbeat=None))
    field.now -= HOURS
    field.tick()
    field.now += 60
    assert field.beat("u1", machine="VM-1") and only_row(field, units).retired_at is None


def test_a_line_hears_at_once_whether_its_lots_cultivar_is_packed_at_any_maturity(field):
    field.beat("u1", line="L1")
    open_lot(field.database, "L1", "L-7", cultivar="keitt")
    assert not field.tick()["u1"].any_maturity
    set_cultivar(field.database, "Keitt", any_maturity=True, by="Ada")
    assert field.tick()["u1"].any_maturity and field.beat("u1", line="L1").any_maturity
    field.picture("u1", "D", "sample", sample=False, line="L1", maturity="immature", appearance="first")
    assert only_row(field, pictures).appearance == "first"
