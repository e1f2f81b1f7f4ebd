from datetime import datetime
from zoneinfo import ZoneInfo

from fleetlens_core.vocabulary import seen_angle
from fleetlens_dashboard.wording import clock, percent


def test_a_dial_is_never_mirrored():
    assert (seen_angle("Left", "right"), seen_angle("Left", "left"), seen_angle("Left", "left", 80)) == (
        270,
        90,
        80,
    )
    assert seen_angle(None, "right") is None


def test_rounding_never_turns_some_into_none_or_most_into_all():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", "99%", "100%"]


def test_times_are_local_and_name_the_day_only_when_it_is_another():
    manila = ZoneInfo("Asia/Manila")
    now = datetime(2027, 1, 2, 1, 0, tzinfo=manila).timestamp()
    shown = [clock(now - hours * 3600, now, manila) for hours in (0.5, 2, 48)]
    assert shown == ["00:30", "1 Jan 23:00", "31 Dec 2026 01:00"]
