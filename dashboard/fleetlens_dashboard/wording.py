"""Numbers, times and states in the words that the pages use."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Protocol

from fleetlens_backend.fleet.times import age_words
from fleetlens_backend.vending.incident_queries import CLOCKLESS_BEFORE
from fleetlens_core.vocabulary import GRADE_WORDS, NO_TURN, turn_words

NOTHING = "\N{EN DASH}"
NO_CLOCK = "at an unknown time"


class Turnable(Protocol):
    """A coil, or its incident."""

    @property
    def turn(self) -> int: ...
    @property
    def tip_degrees(self) -> float | None: ...
    @property
    def home_degrees(self) -> float | None: ...


def number(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def whole_number(text: str) -> int:
    """The number in an address, or 0, which is no page's and no incident's."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0


def percent(share: float | None) -> str:
    """Rounding never turns some into none, or most into all."""
    if share is None:
        return NOTHING
    if 0 < share < 0.01:
        return "<1%"
    return f"{min(share, 0.99) if share < 1 else 1:.0%}"


def rate(share: float | None) -> str:
    """Finer than `percent`, for comparing models that are both nearly always right."""
    return NOTHING if share is None else f"{share:.1%}"


def ago(at: float | None, now: float) -> str:
    if at is None:
        return "never"
    return NO_CLOCK if at < CLOCKLESS_BEFORE else f"{age_words(now - at)} ago"


def clock(at: float, now: float, zone: tzinfo) -> str:
    """14:05 today, 3 Jan 14:05 on another day, and the year only when it is not this one."""
    if at < CLOCKLESS_BEFORE:
        return NO_CLOCK
    moment, today = datetime.fromtimestamp(at, zone), datetime.fromtimestamp(now, zone)
    if moment.date() == today.date():
        return f"{moment:%H:%M}"
    return f"{moment.day} {moment:%b}{'' if moment.year == today.year else f' {moment.year}'} {moment:%H:%M}"


def advice(coil: Turnable) -> str:
    if not coil.turn:
        return NO_TURN
    if coil.tip_degrees is None:
        return f"Turn about {turn_words(coil.turn, '°')}"
    return f"Turn {turn_words(coil.turn, '°')}{'' if coil.home_degrees is None else ', to its home'}"


def mix(counts: Mapping[str, int]) -> list[tuple[str, str, int, float | None]]:
    """Each grade's label, words, count and share of all fruit, the unsure ones included."""
    total = sum(counts.values())
    return [
        (label, words, counts.get(label, 0), counts.get(label, 0) / total if total else None)
        for label, words in GRADE_WORDS.items()
    ]
