import time
from datetime import date, datetime

import pytest

from fleetlens_backend.alerts.quiet import QuietHours
from fleetlens_backend.fleet.times import age_words, day_bounds, parse_time, zone_named
from fleetlens_core.errors import FleetlensError

ROME = zone_named("europe/rome")


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Rome", date(2026, 3, 29), 23),
        ("Europe/Rome", date(2026, 10, 25), 25),
        ("America/Santiago", date(2026, 9, 6), 23),  # which has no midnight
        ("Asia/Manila", date(2026, 3, 29), 24),
    ],
)
def test_a_day_follows_daylight_saving(zone, day, hours):
    start, end = day_bounds(day, zone_named(zone))
    assert end - start == hours * 3600
    assert datetime.fromtimestamp(start, zone_named(zone)).date() == day
    assert datetime.fromtimestamp(start - 1, zone_named(zone)).date() < day


def test_the_zone_of_the_server_follows_daylight_saving_too(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Rome")
    assert day_bounds(date(2026, 3, 29), zone_named(None)) == day_bounds(date(2026, 3, 29), ROME)


@pytest.mark.parametrize(
    "text", ["2026-07-01 02:00", "2026-07-01T00:00Z", "2026-07-01t01:00+01:00", "1782864000"]
)
def test_a_moment_can_be_written_in_several_ways(text):
    assert parse_time(text, ROME) == 1782864000


def test_a_bare_time_of_day_is_today_in_that_zone():
    zone = zone_named("Asia/Manila")
    assert parse_time("9:30", zone) == parse_time("today", zone) + 9.5 * 3600


def test_days_and_ages_are_understood():
    assert parse_time("2026-06-30", ROME, end_of_day=True) == parse_time("2026-07-01", ROME)
    assert parse_time("yesterday", ROME, end_of_day=True) == parse_time("Today", ROME)
    assert parse_time("2d", ROME) == pytest.approx(time.time() - 2 * 86_400, abs=60)
    assert [age_words(s) for s in (-5, 59, 60, 7200, 200_000)] == ["0 s", "59 s", "1 min", "2 h", "2 days"]


@pytest.mark.parametrize(
    "text", ["01/02/2026", "soon", "", "2026-10-25 02:30", "2026-03-29 02:30", "9999-12-31"]
)
def test_a_time_that_could_mean_two_things_or_none_is_refused(text):
    with pytest.raises(FleetlensError):
        parse_time(text, ROME)


def test_quiet_hours_run_over_midnight_by_the_local_clock():
    quiet = QuietHours.parse("22-6:30")
    clocks = ("2026-03-28 21:59", "2026-03-28 22:00", "2026-03-29 06:29", "2026-03-29 06:30")
    assert [quiet.cover(parse_time(clock, ROME), ROME) for clock in clocks] == [False, True, True, False]
