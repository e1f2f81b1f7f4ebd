import time
from datetime import UTC, datetime, timedelta

import pytest

from fleetlens_backend.access.accounts import add_account
from fleetlens_backend.alerts import log
from fleetlens_backend.alerts.recipients import set_addresses
from fleetlens_backend.alerts.technicians import (
    add_address,
    list_technicians,
    remove_address,
    remove_technician,
    save_technician,
    send_test,
)
from fleetlens_backend.editing.renaming import rename_machine
from fleetlens_backend.fleet.clock_steps import pull_back, stamps_ahead
from fleetlens_backend.records.importing import ListFile, import_machines
from fleetlens_backend.vending import incidents
from fleetlens_backend.vending.machines import set_service, update_machine
from fleetlens_core.errors import FleetlensError
from support.alerting import coil, mango, report, told


def hire(database, name, *routes, **details):
    save_technician(database, name, routes=routes, addresses=[f"json://127.0.0.1:1/{name}"], **details)


def catch_all(database, *paths):
    with database.write() as connection:
        set_addresses(connection, None, [f"json://127.0.0.1:1/{path}" for path in paths], time.time())


def recipients(sent):
    return sorted(recipient for recipient, _ in sent)


def quiet_for_two_more_hours():
    now = datetime.now(UTC)
    span = f"{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=2):%H:%M}"
    return {"quiet_hours": span, "timezone": "utc"}


def test_a_message_stands_alone_and_is_sent_once(database):
    import_machines(database, ListFile(b"machine,site,slot,product\nVM-1,Depot,B4,Crisps\n", "list.csv"))
    report(database, coil(tip_degrees=170, at=time.time() - 200))
    [(_, message)] = told(database, public_url="https://fleet.example.com/")
    assert message.title == "VM-1 at Depot: B4 is at risk"
    assert message.body.splitlines() == [
        "VM-1 at Depot",
        "Slot B4 (Crisps): Down for 3 min. Turn it 170 degrees counter-clockwise.",
        "https://fleet.example.com/incidents?incident=1",
    ]
    assert told(database, after=1000) == []
    assert [notice.state for notice in log.told_about(database, 1)] == ["sent"]


def test_the_faults_of_a_machine_wait_and_then_travel_together(database):
    report(database, coil(slot="A1"), coil(slot="A2"), coil("VM-2"))
    assert told(database, wait=100) == []
    titles = sorted(message.title for _, message in told(database, after=101, wait=100))
    assert titles == ["VM-1: 2 coils are at risk", "VM-2: B4 is at risk"]


def test_an_update_waits_five_minutes_and_lists_the_new_coil_first(database):
    report(database, coil(slot="A1"))
    told(database)
    report(database, coil(slot="A2"))
    assert told(database, after=200) == []
    [(_, message)] = told(database, after=301)
    assert message.body.index("A2") < message.body.index("A1")


def test_a_resolved_incident_holds_back_only_the_next_of_its_own_coil(database):
    report(database, coil())
    told(database)
    for _ in range(3):
        report(database, coil(label="Up"))
        report(database, coil())
        assert told(database) == []
    assert len(told(database, after=301)) == 1
    report(database, coil(label="Up"), coil(slot="A1"))
    assert len(told(database, after=302)) == 1


def test_a_fault_that_is_fixed_or_acknowledged_during_the_wait_alerts_nobody(database):
    report(database, coil("VM-1"))
    report(database, coil("VM-2"))
    report(database, coil("VM-1", label="Up"))
    incidents.acknowledge(database, 2, "North")
    assert told(database, after=20) == []


def test_a_route_has_its_technicians_and_the_rest_go_to_the_catch_all(database):
    update_machine(database, "VM-1", route="North", create=True)
    hire(database, "N", "north")
    hire(database, "S", "South")
    save_technician(database, "No address", routes=["East"])
    update_machine(database, "VM-2", route="East", create=True)
    catch_all(database, "all")
    report(database, coil("VM-1"), coil("VM-2"))
    assert {(who, message.title[:4]) for who, message in told(database)} == {
        ("N", "VM-1"),
        ("--notify", "VM-2"),
    }


def test_quiet_hours_delay_what_still_stands_and_merge_it(database):
    update_machine(database, "VM-1", route="North", create=True)
    hire(database, "N", "North", **quiet_for_two_more_hours())
    report(database, coil(slot="A1"), coil(slot="A2"))
    assert told(database) == []
    report(database, coil(slot="A3"), coil(slot="A1", label="Up"))
    assert told(database, after=600) == []
    [(_, message)] = told(database, after=3 * 3600, escalate_after=0)
    assert message.title == "VM-1: 2 coils are at risk"
    assert "A1" not in message.body
    assert "Down for 3 h" in message.body


def test_what_waited_for_a_removed_technician_finds_a_new_owner(database):
    update_machine(database, "VM-1", route="North", create=True)
    hire(database, "N", "North", **quiet_for_two_more_hours())
    catch_all(database, "all")
    report(database, coil())
    assert told(database) == []
    remove_technician(database, "n")
    assert recipients(told(database)) == ["--notify"]


@pytest.mark.parametrize("gap", [False, True])
def test_what_waited_for_a_technician_goes_with_their_route(database, gap):
    update_machine(database, "VM-1", route="North", create=True)
    hire(database, "N", "North", **quiet_for_two_more_hours())
    report(database, coil())
    assert told(database) == []
    assert [notice.waits_for for notice in log.told_about(database, 1)] == ["quiet hours"]
    save_technician(database, "N", routes=["South"])
    if gap:
        assert recipients(told(database)) == ["Nobody"]
    hire(database, "Next", "North")
    assert recipients(told(database)) == ["Next"]
    assert told(database, after=3 * 3600, escalate_after=0) == []


def test_what_waited_follows_its_machine_to_another_route_and_through_a_merge(database):
    update_machine(database, "VM-1", route="North", create=True)
    update_machine(database, "VM-01", route="South", create=True)
    hire(database, "N", "North", **quiet_for_two_more_hours())
    hire(database, "S", "South")
    report(database, coil())
    told(database)
    assert log.alert_states(database, [1]) == {1: "waiting"}
    rename_machine(database, "VM-1", "VM-01", "Operator", merging=True)
    assert [(who, message.title) for who, message in told(database)] == [("S", "VM-01: B4 is at risk")]
    assert log.alert_states(database, [1]) == {1: "sent"}


def test_whoever_scanned_hears_only_of_what_they_leave_unfixed(database):
    update_machine(database, "VM-1", route="North", create=True)
    add_account(database, "north-phone", "long enough", "technician", "N")
    hire(database, "N", "North")
    hire(database, "Mate", "North")
    report(database, coil(slot="A1", by="north-phone"), coil(slot="A2", by="north-phone"))
    assert recipients(told(database)) == ["Mate"]
    assert "their own scan" in [notice.waits_for for notice in log.told_about(database, 1)]
    report(database, coil(slot="A1", label="Up", by="north-phone"))
    assert told(database, after=1700) == []
    assert [(who, each.title) for who, each in told(database, after=1801)] == [("N", "VM-1: A2 is at risk")]


def test_a_room_that_the_scanner_shares_is_told(database):
    update_machine(database, "VM-1", route="North", create=True)
    for name in ("Mate", "N"):
        save_technician(database, name, routes=["North"], addresses=["json://127.0.0.1:1/room"])
    report(database, coil(by="n"))
    assert len(told(database)) == 1


def test_routes_and_lines_that_no_alert_can_leave_are_named(database):
    for machine, route in (("VM-1", "North"), ("VM-2", "South"), ("VM-3", "East")):
        update_machine(database, machine, route=route, create=True)
    report(database, mango())
    hire(database, "N", "North")
    hire(database, "E", "East")
    send_test(database, "E")
    found = [(each.name, each.why) for each in log.untold(database)]
    assert found == [("East", "failing"), ("Line 1", "no address"), ("South", "no address")]
    catch_all(database, "all")
    assert [each.name for each in log.untold(database)] == ["East"]


def test_addresses_are_added_and_removed_one_by_one(database):
    hire(database, "N", "North")
    [first] = list_technicians(database)[0].channels
    for _ in range(2):
        assert len(add_address(database, "n", "json://127.0.0.1:1/second").channels) == 2
    for _ in range(2):
        left = remove_address(database, "n", first)
    assert list_technicians(database) == [left]
    assert (left.routes, len(left.channels), first in left.channels) == (("North",), 1, False)


def test_what_was_raised_or_set_while_the_clock_ran_ahead_does_not_wait_for_that_time(database, monkeypatch):
    now = time.time()
    with monkeypatch.context() as ahead:
        ahead.setattr(time, "time", lambda: now + 8 * 3600)
        report(database, coil("VM-1"))
        told(database)
        report(database, coil("VM-1", "A1"), coil("VM-2"), coil("VM-3"))
        set_service(database, "VM-3", 30)
    with database.write() as connection:
        pull_back(connection, stamps_ahead(connection, now), now)
    machines = [[each.title[:4] for _, each in told(database, after)] for after in (1, 301, 1801)]
    assert machines == [["VM-2"], ["VM-1"], ["VM-3"]]
    assert len(told(database, 3602)) == 2  # the escalations of the first two


def test_an_unacknowledged_incident_escalates_once(database):
    hire(database, "Lead", supervisor=True)
    catch_all(database, "all")
    report(database, coil("VM-1"))
    report(database, coil("VM-2"))
    assert recipients(told(database)) == ["--notify", "--notify"]
    incidents.acknowledge(database, 2, "North")
    assert told(database, after=3000) == []
    [(who, message)] = told(database, after=3601)
    assert (who, message.title) == ("Lead", "Unacknowledged: VM-1: B4 is at risk")
    assert told(database, after=99_999) == []


def test_service_mode_holds_a_machine_until_it_expires(database):
    report(database, coil(slot="A1"), coil(slot="A2"))
    set_service(database, "vm-1", 30)
    assert told(database, after=600) == []
    report(database, coil(slot="A1", label="Up"))
    assert [message.title for _, message in told(database, after=1801)] == ["VM-1: A2 is at risk"]


@pytest.mark.parametrize("ended_by_hand", [False, True])
def test_what_was_told_before_service_and_is_still_wrong_is_told_again(database, ended_by_hand):
    report(database, coil(slot="A1"), coil(slot="A2"), coil("VM-2"))
    told(database)
    incidents.acknowledge(database, 2, "North")
    set_service(database, "VM-1", 30)
    report(database, coil(slot="A1", label="Up"), coil(slot="A3"))
    assert told(database) == []
    if ended_by_hand:
        set_service(database, "VM-1", None)
    after = 1 if ended_by_hand else 1801
    assert [message.title for _, message in told(database, after)] == ["VM-1: 2 coils are still at risk"]
    assert told(database, after + 400) == []


def test_service_mode_also_holds_what_was_already_queued(database):
    hire(database, "Lead", supervisor=True, **quiet_for_two_more_hours())
    report(database, coil())
    told(database)
    set_service(database, "VM-1", 600)
    assert told(database, after=3 * 3600) == []
    set_service(database, "VM-1", None)
    assert len(told(database, after=3 * 3600)) == 1


def test_a_scan_that_names_no_coil_alerts_in_the_name_of_its_unit(database):
    report(database, {"kind": "spiral", "label": "Down", "tip_degrees": 185}, unit="hand-1")
    [(_, message)] = told(database)
    assert message.title == "Unit hand-1 scanned a coil at risk"
    assert "Down" in message.body


def test_saving_a_technician_changes_only_what_is_given(database):
    hire(database, "North", "N1", quiet_hours="10pm to 6:30am", timezone="asia/manila")
    save_technician(database, "NORTH", routes=["N2"], timezone="")
    [north] = list_technicians(database)
    assert (north.name, north.routes, north.quiet_hours, north.timezone) == (
        "North",
        ("N2",),
        "22:00-06:30",
        None,
    )
    assert len(north.channels) == 1
    for wrong in ({"quiet_hours": "10-6am"}, {"timezone": "Mars/Base"}, {"addresses": ["north@example.com"]}):
        with pytest.raises(FleetlensError):
            save_technician(database, "North", **wrong)
    assert list_technicians(database) == [north]
