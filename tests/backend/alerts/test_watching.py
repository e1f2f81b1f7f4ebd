import random
import time

from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.alerts.watch import SilenceWatch, is_unusual, look_at_grades, look_at_scans
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import troubles, units
from support.alerting import mango, report, told


class Fleet:
    """Units that beat every 30 s, on a clock that starts at 0 when the test does."""

    def __init__(self, database):
        self.database, self.start = database, time.time()
        self.watch = SilenceWatch(120, self.start - 1000)
        self.connected(-1000)

    def connected(self, since):
        with self.database.write() as connection:
            connection.execute(
                server.update().values(connected_at=None if since is None else self.start + since)
            )

    def heard(self, name, at, kind="mounted", link="up"):
        values = {"kind": kind, "link": link, "heard_at": self.start + at, "silent_at": self.start + at + 90}
        with self.database.write() as connection:
            if not connection.execute(units.update().filter_by(name=name).values(values)).rowcount:
                connection.execute(units.insert().values(name=name, **values))

    def titles(self, at, **settings):
        with self.database.write() as connection:
            self.watch.look(connection, self.start + at).apply(connection, self.start + at)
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
    fleet.watch.start_over(fleet.start + 5000)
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
    assert standing(database) == []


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
