from collections import Counter
from datetime import UTC, date, datetime

import pytest

from fleetlens_backend.editing.retiring import retire
from fleetlens_backend.fleet.scope import Scope, choices
from fleetlens_backend.fleet.sites import set_site_timezone
from fleetlens_backend.overview import fleet
from fleetlens_backend.overview.machine import count_unapproved, find_machine, list_unapproved
from fleetlens_backend.overview.retired import list_retired
from fleetlens_backend.overview.system import system_state
from fleetlens_backend.packing import line_status
from fleetlens_backend.packing.lines import set_line_site
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.units.paging import count_units, ranked_units
from fleetlens_backend.units.scans import loose_scans
from fleetlens_backend.vending import incident_queries, incident_stats
from fleetlens_backend.vending import incidents as actions
from fleetlens_backend.vending.machines import set_service
from fleetlens_backend.vending.rules import set_rule
from support.small_fleet import DAY, SmallFleet


@pytest.fixture
def small(database):
    return SmallFleet(database)


def ranking(small, **options):
    visits = fleet.attention(small.database, small.now, **options).visits
    return [(visit.machine, [incident.coil for incident in visit.incidents]) for visit in visits]


def test_overdue_machines_rank_first_and_those_being_serviced_last(database, small):
    assert ranking(small) == [("VM-2", ["A2"]), ("VM-1", ["A1", "A2"])]
    assert ranking(small, scope=Scope(site="Station")) == [("VM-1", ["A1", "A2"])]
    first = fleet.attention(database, small.now, limit=1)
    assert (len(first.visits), first.machines, first.coils, first.unacknowledged, first.overdue) == (
        1,
        2,
        3,
        3,
        1,
    )
    set_service(database, "VM-2", 30)
    assert [machine for machine, _ in ranking(small)] == ["VM-1", "VM-2"]


def test_a_coil_not_seen_for_a_week_is_unknown_unless_it_is_at_risk(database, small):
    def states(now):
        return {coil.slot: coil.state for coil in find_machine(database, now, "VM-2").coils}

    assert states(small.now) == {"A1": "unknown", "A2": "risky", "A10": "unknown", "B1": "unknown"}
    assert states(small.now + 30 * DAY)["A2"] == "risky"
    assert states(small.now - 3 * DAY)["B1"] == "fine"
    assert fleet.coverage(database, small.now) == fleet.Coverage(machines=3, coils=12, seen=4)
    rows = fleet.list_machines(database, small.now)
    assert [row.name for row in rows if row.unwatched] == ["VM-2"]
    assert [(row.name, row.seen, row.at_risk) for row in rows] == [
        ("VM-1", 3, 2),
        ("VM-2", 1, 1),
        ("VM-3", 0, 0),
    ]


def test_a_coil_shows_its_rule_until_a_pusher_is_fitted(database, small):
    def shown():
        coil = next(coil for coil in find_machine(database, small.now, "VM-2").coils if coil.slot == "A2")
        return coil.state, coil.risky_at

    set_rule(database, "Snack", "A2", ["Down", "Left"])
    assert shown() == ("risky", ("Down", "Left"))
    actions.close(database, find_machine(database, small.now, "VM-2").unresolved[0].id, "me", "pusher fitted")
    assert shown() == ("pusher", ())
    assert ranking(small) == [("VM-1", ["A1", "A2"])]


def test_work_is_counted_by_route_and_machines_to_approve_by_their_incidents(database, small):
    assert fleet.work_by_route(database, small.now) == [
        fleet.RouteWork("South", machines=1, coils=1, overdue=1),
        fleet.RouteWork("North", machines=1, coils=2, overdue=0),
    ]
    assert [one.name for one in list_unapproved(database, small.now, Scope(), 5, 0)] == ["VM-1", "VM-2"]
    assert count_unapproved(database, Scope(site="Station")) == 1


def test_what_is_retired_is_listed_apart_and_counted_nowhere(database, small):
    retire(database, "machine", ["VM-1"], "me")
    assert [one.name for one in list_retired(database, "machine", "line", "unit")] == ["VM-1", "vm-1"]
    assert list_retired(database, "machine", "line", "unit", only_returned=True) == []
    assert fleet.coverage(database, small.now) == fleet.Coverage(machines=2, coils=8, seen=1)
    assert choices(database).routes == ["South"]
    assert incident_stats.fix_record(database, small.now).offenders == []
    assert {coil.state for coil in find_machine(database, small.now, "VM-1").coils} == {"retired"}


def test_search_takes_every_word_in_any_case_and_no_wildcards(database, small):
    found = {
        text: list(fleet.machine_sites(database, Scope(text)))
        for text in ("station SOUTH", "école", "%", "vm_", "\0")
    }
    assert found == {
        "station SOUTH": ["VM-3"],
        "école": ["VM-2"],
        "%": [],
        "vm_": [],
        "\0": ["VM-1", "VM-2", "VM-3"],
    }
    assert choices(database).routes == ["North", "South"]


def test_incidents_are_listed_counted_and_paged_alike(database, small):
    for which, scope, coils in [
        ("open", Scope(), ["A2", "A1", "A2"]),
        ("overdue", Scope(), ["A2"]),
        ("resolved", Scope(), ["B1"] * 3),
        ("open", Scope(routes=("North",)), ["A1", "A2"]),
        ("open", Scope("station"), ["A1", "A2"]),
        ("open", Scope(routes=()), []),
    ]:
        assert [
            one.coil for one in incident_queries.list_incidents(database, small.now, which, scope)
        ] == coils
        assert incident_queries.count_incidents(database, small.now, which, scope) == len(coils)
    [second] = incident_queries.list_incidents(database, small.now, "open", limit=1, offset=1)
    assert (second.machine, second.coil, second.tip_degrees) == ("VM-1", "A1", 150)
    assert incident_queries.find_incident(database, small.now, 2**40) is None


def test_the_record_gives_the_median_time_to_fix_and_repeat_offenders(database, small):
    record = incident_stats.fix_record(database, small.now)
    assert (record.fixed, record.closed, record.median_to_fix) == (3, 0, pytest.approx(1800))
    assert [(one.machine, one.coil, one.incidents) for one in record.offenders] == [("VM-1", "B1", 3)]
    assert incident_stats.fix_record(database, small.now, Scope(site="École")) == incident_stats.FixRecord(
        0, 0, None, None, []
    )
    days = incident_stats.incidents_by_day(database, small.now, UTC)
    assert (len(days), sum(day.opened for day in days), sum(day.unresolved for day in days)) == (7, 6, 3)
    assert days[-3] == incident_stats.Day(datetime.fromtimestamp(small.now - 2 * DAY, UTC).date(), 1, 1)


def test_a_lines_days_follow_the_clock_of_its_site(database, small):
    midnight = datetime(2026, 3, 9, 16, tzinfo=UTC).timestamp()  # in Manila
    small.count("AA", line="Manila", ago=small.now - midnight + 1)
    small.count("B", line="Manila", ago=small.now - midnight - 1)
    set_line_site(database, "Manila", "Shed")
    set_site_timezone(database, "Shed", "Asia/Manila")
    [line] = line_status.list_lines(database, midnight + 30, "Manila")
    days = line_status.counts_by_day(database, line, midnight + 30, 5)
    assert [(day, counts["A"], counts["B"]) for day, counts in days] == [
        (date(2026, 3, 10), 0, 1),
        (date(2026, 3, 9), 2, 0),
    ]
    assert sum(line.today.values()) == 1


def test_units_that_need_attention_come_first_and_follow_the_filters(database, small):
    def names(**options):
        return [unit.name for unit in ranked_units(database, small.now, **options)]

    assert +Counter(count_units(database, small.now)) == {"degraded": 1, "up": 3}
    assert names() == ["vm-2", "belt", "handheld", "vm-1"]
    assert names(limit=2, offset=1) == ["belt", "handheld"]
    assert names(scope=Scope(routes=("North",))) == ["vm-1"]
    assert names(scope=Scope("line")) == names(search="UP line") == ["belt"]


def test_a_scan_that_names_no_machine_is_listed_under_its_unit(database, small):
    small.send("handheld", 0, [{"kind": "spiral", "label": "Left"}])
    assert [scan.label for scan in loose_scans(database, "handheld")] == ["Left"]
    assert loose_scans(database, "belt") == []


def test_the_system_is_live_only_while_the_backend_reports_a_connected_broker(database):
    assert system_state(database, 1000).state == "backend down"
    for connected_at, state in ((None, "broker down"), (900, "live")):
        with database.write() as connection:
            connection.execute(server.update().values(alive_at=1000, connected_at=connected_at))
        assert system_state(database, 1001).state == state
    assert system_state(database, 1060).state == "backend down"
