"""A technician's hours: when they are not disturbed, and when their day begins."""

import re
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from typing import Self

from fleetlens_core.errors import FleetlensError

_CLOCK = r"(\d{1,2})(?:[:.h]?([0-5]\d))?(?::00)?\s*(?:([ap])\.?m\.?)?"
_SPAN = re.compile(rf"{_CLOCK}\s*(?:[-\u2013\u2014]|to)\s*{_CLOCK}", re.I)


@dataclass(frozen=True)
class QuietHours:
    start: time
    end: time

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read 22:00-06:30, 22-6 or 10pm to 6:30am."""
        if span := _SPAN.fullmatch(text.strip()):
            start, end = _clock(*span.groups()[:3]), _clock(*span.groups()[3:])
            # In 10-6am the first hour could be either.
            if start and end and start != end and bool(span[3]) == bool(span[6]):
                return cls(start, end)
        raise FleetlensError(f"{text!r} is not a span of quiet hours. Write it like 22:00-06:30.")

    def cover(self, at: float, zone: tzinfo) -> bool:
        clock = datetime.fromtimestamp(at, zone).time()
        if self.start < self.end:
            return self.start <= clock < self.end
        return clock >= self.start or clock < self.end

    def __str__(self) -> str:
        return f"{self.start:%H:%M}-{self.end:%H:%M}"


def time_of_day(text: str) -> time:
    """Read 07:00, 7 or 6:30am."""
    if (clock := re.fullmatch(_CLOCK, text.strip(), re.I)) and (found := _clock(*clock.groups())):
        return found
    raise FleetlensError(f"{text!r} is not a time of day. Write it like 07:00.")


def _clock(hours: str, minutes: str | None, half: str | None) -> time | None:
    hour = int(hours)
    if hour > (12 if half else 24):
        return None
    if half:
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    return time(hour % 24, int(minutes or 0))
