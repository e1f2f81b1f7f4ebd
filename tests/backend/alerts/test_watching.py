import random
import time

from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.alerts.watch import (
    BrokerWatch,
    is_unusual,
    look_at_grades,
    look_at_scans,
    look_at_silence,
)
from fleetlens_backend.editing.retiring import retire
from fleetlens_backend.fleet.clock_steps import pull_back, stamps_ahead
from fleetlens_backend.service.metrics import Metrics
from fleetlens_backend.store.tables.logs import events
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_backend.units.health import list_units
from fleetlens_backend.vending.machines import set_service
from support.alerting import mango, report, told
from support.intake import rows
from support.responder import Field, heartbeat


class Fleet:
    """Units that beat every 30 s, on a clock that starts at 0 when the test does."""

    def __init__(self, database):
        self.database, self.start = database, time.time()
        self.watch = BrokerWatch(self.start - 1000)
        self.connected(-1000)

    def connected(self, since):
        with self.database.write() as connection:
            connection.execute(
                server.update().values(connected_at=None if since is None else self.start + since)
            )

    def heard(self, name, at, kind="mounted", link="up"):
        values = {"kind": kind, "link": link, "heard_at": self.start + at, "silent_at": self.start + at + 90}
        values["heartbeat"] = heartbeat(machine="VM-1").decode()
        with self.database.write() as connection:
            if not connection.execute(units.update().filter_by(name=name).values(values)).rowcount:
                connection.execute(units.insert().values(name=name, **values))

    def titles(self, at, **settings):
        with self.database.write() as connection:
            connection.execute(server.update().values(alive_at=self.start + at))
            for look in (self.watch.look, look_at_silence):
                look(connection, self.start + at).apply(connection, self.start + at)
        after = self.start + at - time.time() + 0.001
        return [message.title for _, message in told(self.database, after, **settings)]


def standing(database):
    with database.read() as connection:
        return [row.kind for row in connection.execute(troubles.select().filter_by(cleared_at=None))]


def look(database, at, now):
    with database.write() as connection:
        at(connection, now).apply(connection, now)


def test_a_mounted_unit_goes_silent_while_a_handheld_or_a_stopped_line_sleeps(database):
    fleet = Fleet(database)
    fleet.heard("mounted-1", 0)
    fleet.heard("hand-1", 0, "handheld")
    fleet.heard("line-1", 0, "line", "stopped")
    assert fleet.titles(89) == []
    assert fleet.titles(91) == ["Unit mounted-1 has gone silent"]
    assert fleet.titles(900) == []
    fleet.heard("mounted-1", 901)
    assert fleet.titles(902) == []
    assert standing(database) == []


def test_units_lost_together_are_one_message_although_their_heartbeats_differ(database):
    fleet = Fleet(database)
    for n in range(30):
        fleet.heard(f"unit-{n}", n)
    titles = [title for at in range(91, 130, 5) for title in fleet.titles(at)]
    assert titles == ["30 units have gone silent"]


def test_a_unit_that_fell_silent_since_the_last_look_is_waited_for(database):
    fleet = Fleet(database)
    fleet.heard("unit-1", 0)
    fleet.heard("unit-2", 10)
    assert fleet.titles(99) == told(database, after=101) == []
    assert fleet.titles(102) == ["2 units have gone silent"]


def test_units_are_not_blamed_for_the_time_that_the_server_was_down(database):
    fleet = Fleet(database)
    fleet.heard("returns", 0)
    fleet.heard("gone", 0)
    fleet.connected(5000)
    assert fleet.titles(5001) == []
    fleet.heard("returns", 5100)
    assert fleet.titles(5121) == ["Unit gone has gone silent"]


def test_a_lost_broker_is_one_alert_and_no_unit_is_blamed(database):
    fleet = Fleet(database)
    fleet.heard("unit-1", 0)
    assert fleet.titles(91, wait=10) == []  # the server has yet to notice
    fleet.connected(None)
    assert fleet.titles(105, wait=10) == []
    assert fleet.titles(300) == ["Fleetlens cannot hear its units"]
    fleet.connected(1000)
    assert fleet.titles(1001) == []
    fleet.heard("unit-1", 1050)
    assert fleet.titles(1125) == []
    assert standing(database) == []


def test_lists_metrics_and_alerts_agree_on_who_is_silent(database):
    fleet, metrics = Fleet(database), Metrics(database)
    fleet.heard("unit-1", -600)
    fleet.heard("hand-1", -600, "handheld")

    def verdicts():
        silent = metrics.registry.get_sample_value("fleetlens_units_silent")
        return [unit.health for unit in list_units(database)], silent

    assert verdicts() == (["asleep", "unknown"], 0)  # no backend runs
    for connected, expected in ((None, "unknown"), (-30, "unknown"), (-121, "silent")):
        fleet.connected(connected)
        fleet.watch.start_over(fleet.start)
        assert len(fleet.titles(time.time() - fleet.start)) == (expected == "silent")
        assert verdicts() == (["asleep", expected], expected == "silent")
    fleet.connected(None)
    assert verdicts() == (["asleep", "silent"], 1)  # what was known stays known


def test_a_unit_that_flaps_is_told_once_in_five_minutes_and_each_change_is_an_event(database):
    fleet, titles = Fleet(database), []
    for at in (0, 100, 200):
        fleet.heard("unit-1", at)
        titles += fleet.titles(at + 1) + fleet.titles(at + 91)
    assert len(titles) == 1
    assert fleet.titles(392) == ["Unit unit-1 has gone silent"]
    retire(database, "unit", ["unit-1"], "Operator")
    assert rows(database, events, "type") == [
        *["unit.silent", "unit.back"] * 2,
        "unit.silent",
        "trouble.cleared",
    ]


def test_a_camera_fault_that_comes_and_goes_is_told_once_in_five_minutes(database):
    field, sent = Field(database, pause=0.001), []
    for _ in range(4):
        field.beat("u1", machine="VM-1")
        field.beat("u1", machine="VM-1", camera_fault="unplugged")
        sent += told(database, after=1)
    assert len(sent) == 1
    assert len(told(database, after=302)) == 1


def test_a_camera_that_is_still_dead_after_service_is_told_again(database):
    Field(database, pause=0).beat("u1", machine="VM-1", camera_fault="unplugged")
    told(database)
    set_service(database, "VM-1", 30)
    assert [len(told(database, after)) for after in (600, 1801, 2500)] == [0, 1, 0]


def test_the_unit_of_a_retired_machine_is_not_missed(database):
    field = Field(database, pause=0)
    field.beat("u1", machine="VM-1")
    retire(database, "machine", ["VM-1"], "Operator")
    field.responder, field.now = Field(database).responder, field.now + 60
    field.beat("u1", machine="VM-1", camera_fault="unplugged")
    assert Fleet(database).titles(900) == ["Unit u1 reports from retirement"]


def test_a_unit_last_heard_while_the_clock_ran_ahead_still_goes_silent(database):
    fleet = Fleet(database)
    fleet.heard("unit-1", 8 * 3600)
    with database.write() as connection:
        pull_back(connection, stamps_ahead(connection, fleet.start), fleet.start)
    assert (fleet.titles(89), fleet.titles(91)) == ([], ["Unit unit-1 has gone silent"])


def test_a_line_with_far_more_third_class_than_usual_alerts_its_technician_once(database):
    save_technician(database, "Packhouse", routes=["line 1"], addresses=["json://127.0.0.1:1/"])
    now = time.time()
    for line, bad in (("Line 1", 30), ("Line 2", 7)):
        report(database, *(mango("C" if n < 20 else "A", line, at=now - 7200) for n in range(400)))
        report(database, *(mango("C" if n < bad else "A", line, at=now - 60) for n in range(100)))
    look(database, look_at_grades, now)
    look(database, look_at_grades, now)
    [(who, message)] = told(database)
    assert (who, message.title) == ("Packhouse", "Line 1 has unusual grades")
    assert "30% of the last 100 fruit were third class, against a usual 5%" in message.body
    report(database, *(mango() for _ in range(500)))
    look(database, look_at_grades, time.time())
    assert standing(database) == []


def test_chance_alone_almost_never_looks_unusual():
    dice = random.Random(1)
    windows = [(usual, total) for usual in (0.02, 0.1, 0.3) for total in (40, 100, 400) for _ in range(300)]
    alarms = sum(is_unusual(sum(dice.random() < p for _ in range(n)), n, p) for p, n in windows)
    assert alarms <= 3


def test_a_scan_lapses_only_after_it_is_told(database):
    report(database, {"kind": "spiral", "label": "Down"})
    look(database, look_at_scans, time.time() + 9999)
    assert standing(database) == ["scan"]
    told(database)
    look(database, look_at_scans, time.time() + 9999)
    assert standing(database) == []
