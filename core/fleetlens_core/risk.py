"""Whether a coil risks a stuck product, and how to turn it. Units and the server both judge by this."""

from typing import NamedTuple

from fleetlens_core.vocabulary import (
    DEFAULT_RISKY,
    NO_TURN,
    PLACEMENTS,
    UNSURE,
    degrees_apart,
    seen_angle,
    turn_words,
)

HOME_DEGREES = 45  # that a coil may rest from its home


class CoilRule(NamedTuple):
    """A coil with a home is judged by its angle. Without a home, or without an angle, by its placement."""

    risky: frozenset[str] = DEFAULT_RISKY
    home: float | None = None

    def is_risky(self, label: str, tip_degrees: float | None = None) -> bool:
        if self.home is None or tip_degrees is None:
            return label in self.risky
        return label != UNSURE and degrees_apart(tip_degrees, self.home) > HOME_DEGREES

    def turn(self, label: str, side: str = "right", tip_degrees: float | None = None) -> int:
        """The shorter turn to a safe rest, in steps of 5 degrees. Clockwise from the front is positive."""
        tip = seen_angle(label, side, tip_degrees) or 0
        target = self._safe_angle(tip, side) if self.home is None or tip_degrees is None else self.home
        return 5 * round(((target - tip + 180) % 360 - 180) / 5)

    def _safe_angle(self, tip: float, side: str) -> float:
        """12 o'clock, or where that is risky, the middle of the nearest placement that is not."""
        safe = [seen_angle(each, side) or 0 for each in PLACEMENTS if each not in self.risky]
        return min(safe, key=lambda angle: (angle != 0, degrees_apart(angle, tip)), default=0)


NEVER_RISKY = CoilRule(frozenset())


def short_advice(turn: int) -> str:
    """Words that fit one row of the LCD."""
    return f"Turn {turn_words(turn, '', ('CW', 'CCW'))}" if turn else NO_TURN
