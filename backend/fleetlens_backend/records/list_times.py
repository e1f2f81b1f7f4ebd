"""Dates and times as other programs export them. The whole column decides whether 1/2 is in January."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from typing import Literal

from dateutil import parser

from fleetlens_core.errors import FleetlensError

DateOrder = Literal["dmy", "mdy"]

_CLOCK = re.compile(
    r"(?:T|,? at |\b)(\d?\d):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.? ?m\b\.?)? ?"
    r"(Z\b|(?:UTC|GMT)(?![+-])|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?\Z)?",
    re.I,
)
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?")
_NUMERIC_DATE = re.compile(r"(?<![\d/.-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(?:\d\d|\d{4})\b")


class ListTimes:
    """Reads each text as seconds since 1970 on the writer's wall clock, or in UTC where it says so."""

    def __init__(self, texts: Iterable[str], order: DateOrder | None) -> None:
        self._parts = {text: _split(text) for text in texts}
        if self._parts and not any(clock or _as_number(day) for day, clock in self._parts.values()):
            raise FleetlensError(f"it gives no time of day, as in {next(iter(self._parts))!r}")
        self._day_first = (order or _order_of({day for day, _ in self._parts.values()})) == "dmy"
        self._midnight = cache(self._read_day)

    def read(self, text: str) -> tuple[float, bool]:
        """The seconds, and whether they are in UTC. Raises ValueError."""
        if number := _as_number(text):
            return number
        day, clock = self._parts[text]
        try:
            if clock is None:  # a workbook gives midnight as a bare day
                return _seconds_at(date.fromisoformat(day)), False
            seconds, in_utc = _read_clock(clock)
            return self._midnight(day) + seconds, in_utc
        except (ValueError, OverflowError):
            raise ValueError(f"{text!r} is not a date and time such as 2027-01-31 14:30") from None

    def _read_day(self, text: str) -> int:
        day_first = self._day_first and not text[:4].isdecimal()
        # It fills in what is missing, so only a whole date reads the same from two defaults.
        one, other = (
            parser.parse(text, default=datetime(2000 + n, n, n), dayfirst=day_first).date() for n in (1, 3)
        )
        numeric = _NUMERIC_DATE.search(text)
        if one != other or (numeric and one.day != int(numeric[1 if day_first else 3])):
            raise ValueError
        return _seconds_at(one)


Clock = tuple[str | None, ...]


def _split(text: str) -> tuple[str, Clock | None]:
    if clock := _CLOCK.search(text):
        return (text[: clock.start()] + text[clock.end() :]).strip(" ,"), clock.groups()
    return text, None


def _seconds_at(day: date) -> int:
    return (day - date(1970, 1, 1)).days * 86_400


def _as_number(text: str) -> tuple[float, bool] | None:
    """Unix seconds or milliseconds, or a spreadsheet's count of days with the time as its fraction."""
    if re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", text):
        return float(text[:10]), True
    if re.fullmatch(r"[3-6]\d{4}[.,]\d+", text):
        return _seconds_at(date(1899, 12, 30)) + round(float(text.replace(",", ".")) * 86_400), False
    return None


def _read_clock(clock: Clock) -> tuple[int, bool]:
    hours, minutes, seconds = int(clock[0] or 0), int(clock[1] or 0), int(clock[2] or 0)
    half, zone = clock[3:]
    if hours > (12 if half else 23) or minutes > 59 or seconds > 60:
        raise ValueError
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    if zone and (offset := _OFFSET.search(zone)):
        minutes -= int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0))
    return 3600 * hours + 60 * minutes + seconds, bool(zone)


def _order_of(days: Iterable[str]) -> DateOrder:
    numeric = sorted(
        (match[0], int(match[1]), match[2], int(match[3]))
        for day in days
        if (match := _NUMERIC_DATE.search(day))
    )
    day_first = [text for text, first, mark, _ in numeric if first > 12 or mark == "."]
    month_first = [text for text, _, _, second in numeric if second > 12]
    unclear = [text for text, first, _, second in numeric if first != second]
    if unclear and bool(day_first) == bool(month_first):
        which = (
            f"{day_first[0]} and {month_first[0]} disagree"
            if day_first
            else f"{unclear[0]} can be read two ways"
        )
        raise FleetlensError(f"{which}; say whether the day comes first, with --dates dmy or --dates mdy")
    return "dmy" if day_first else "mdy"
