"""Time zones, days and ages, as people give and read them."""

import re
import time
from datetime import date, datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from dateutil import tz
from sqlalchemy import Connection, select

from fleetlens_backend.store.tables.fleet import sites
from fleetlens_core.errors import FleetlensError

_SECONDS_IN = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def zone_named(name: str | None) -> tzinfo:
    """The zone with this name in any letter case, or with no name the server's own."""
    if not name:
        local: tzinfo = tz.gettz() or tz.tzlocal()
        return local
    if known := _zone_names().get(name.strip().casefold().replace(" ", "_")):
        return ZoneInfo(known)
    raise FleetlensError(f"{name!r} is not a time zone. Give a name such as Asia/Manila or Europe/Rome.")


def zone_of(connection: Connection, site: str | None) -> tzinfo:
    """A site's time zone, or the server's where it has none."""
    name = connection.scalar(select(sites.c.timezone).where(sites.c.name == site)) if site else None
    return ZoneInfo(name) if name else zone_named(None)


def day_bounds(day: date, zone: tzinfo) -> tuple[float, float]:
    """When a day starts and when the next one does: 23 or 25 hours apart where the clocks change."""
    return _midnight(day, zone), _midnight(day + timedelta(days=1), zone)


def parse_time(text: str, zone: tzinfo, *, end_of_day: bool = False) -> float:
    """Read 2027-01-31, 2027-01-31 14:30, 14:30, now, today, yesterday, an age such as 12h, or Unix seconds.

    A bare day stands for its start, or with `end_of_day` for its end.
    """
    words = text.strip().lower()
    if words == "now":
        return time.time()
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([dhms])", words):
        return time.time() - float(age[1]) * _SECONDS_IN[age[2]]
    if re.fullmatch(r"\d{9,10}(\.\d+)?", words):
        return float(words)
    if words in ("today", "yesterday"):
        words = str(datetime.now(zone).date() - timedelta(days=words == "yesterday"))
    elif re.fullmatch(r"\d?\d(:\d\d){1,2}", words):
        words = f"{datetime.now(zone).date()} {'0' * (words[1] == ':')}{words}"
    try:
        moment = datetime.fromisoformat(words.upper())
        if len(words) <= len("2027-01-31"):
            return day_bounds(moment.date(), zone)[end_of_day]
        if moment.tzinfo:
            return moment.timestamp()
        moment = moment.replace(tzinfo=zone)
        if tz.datetime_exists(moment) and not tz.datetime_ambiguous(moment):
            return moment.timestamp()
    except (ValueError, OverflowError):
        raise FleetlensError(
            f"{text!r} is not a time. Write 2027-01-31, '2027-01-31 14:30', today, or an age such as 12h."
        ) from None
    raise FleetlensError(f"The clocks changed at {text!r}. Add its offset from UTC, such as +02:00.")


def local_text(at: float, zone: tzinfo) -> str:
    """Such as 2027-01-31 14:30:05+08:00."""
    return datetime.fromtimestamp(at, zone).isoformat(" ", "seconds")


def age_words(seconds: float) -> str:
    """Such as 40 s, 12 min, 3 h or 2 days."""
    if seconds < 60:
        return f"{max(0, int(seconds))} s"
    if seconds < 2 * 3600:
        return f"{int(seconds // 60)} min"
    if seconds < 2 * 86_400:
        return f"{int(seconds // 3600)} h"
    return f"{int(seconds // 86_400)} days"


def _midnight(day: date, zone: tzinfo) -> float:
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
    return float(tz.resolve_imaginary(midnight).timestamp())  # some zones skip from 23:59 to 01:00


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}
