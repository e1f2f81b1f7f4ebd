"""Deciding when one mounted coil has something to report. No camera or clock is touched here."""

import dataclasses
import math

from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import UNSURE, CoilLabel, Placement, degrees_apart, middle_of
from fleetlens_models.spiral.classifier import CoilAnswer

HYSTERESIS_DEGREES = 8  # past a border, before the label changes
AGREEMENT_DEGREES = 12
RECHECK_SECONDS = 10.0  # in case a change was too faint to count as movement
PATIENCE = 10  # times the still time: longer than a vend, or than a customer's hand stays


class CoilWatch:
    """A good coil passes through Down in every vend, so only a still one is judged. Labels are as seen."""

    def __init__(self, now: float, still_seconds: float, agreeing_frames: int) -> None:
        self.label: CoilLabel | None = None  # last reported
        self.placement: Placement | None = None  # last reported that was not Unsure
        self.tip_degrees: float | None = None  # of that one
        self.home: float | None = None
        self.settled_at = now  # when frames last agreed
        self._still_seconds = still_seconds
        self._agreeing_frames = agreeing_frames
        self._agreed: list[CoilAnswer] = []
        self._look_at = now + still_seconds
        self._reported_at = -math.inf
        self._agreed_since = self._moving_since = self._unsure_since = math.inf

    def moved(self, now: float) -> None:
        self._look_at, self._moving_since = now + self._still_seconds, min(self._moving_since, now)
        if not self._is_shaken(now):
            self._agreed = []

    def is_still(self, now: float) -> bool:
        return now >= self._look_at

    def wants_look(self, now: float) -> bool:
        return self.is_still(now) or self._is_shaken(now)

    def see(self, now: float, answer: CoilAnswer, confirm_seconds: float) -> CoilAnswer | None:
        """Take in one frame's answer, and return what to report, if anything. Then call `reported`."""
        answer = self._held_at_border(answer)
        if self._agreed and not _agree(self._agreed[0], answer):
            self._agreed = []
        if not self._agreed:
            self._agreed_since = now
        self._agreed.append(answer)
        tip_is_still = now >= min(self._look_at, self._agreed_since + self._still_seconds)
        if len(self._agreed) < self._agreeing_frames or not tip_is_still:
            return None
        self._agreed, self.settled_at, self._moving_since = [], now, math.inf
        self._look_at = now + min(RECHECK_SECONDS, confirm_seconds)
        self._unsure_since = min(self._unsure_since, now) if answer.label == UNSURE else math.inf
        patience_ends = self._unsure_since + PATIENCE * self._still_seconds
        if answer.label == UNSURE and self.label not in (None, UNSURE) and now < patience_ends:
            self._look_at = min(self._look_at, patience_ends)
            return None
        return answer if self.is_news(answer) or now >= self._reported_at + confirm_seconds else None

    def is_news(self, answer: CoilAnswer) -> bool:
        return answer.label != self.label or self._crosses_home_border(answer)

    def reported(self, now: float, answer: CoilAnswer) -> None:
        self.label, self._reported_at = answer.label, now
        if answer.label != UNSURE:
            self.placement, self.tip_degrees = answer.label, answer.tip_degrees

    def _is_shaken(self, now: float) -> bool:
        """A compressor or a screen can keep the picture from ever resting. The tip's angle then decides."""
        return now >= self._moving_since + PATIENCE * self._still_seconds

    def _crosses_home_border(self, answer: CoilAnswer) -> bool:
        rule = CoilRule(frozenset(), self.home)
        was_away = rule.is_risky(answer.label, self.tip_degrees)
        return rule.is_risky(answer.label, answer.tip_degrees) != was_away

    def _held_at_border(self, answer: CoilAnswer) -> CoilAnswer:
        # The server judges a coil with a home by its angle, so on that border it is the angle that is held.
        if (
            self.tip_degrees is not None
            and self._crosses_home_border(answer)
            and degrees_apart(answer.tip_degrees, self.tip_degrees) <= HYSTERESIS_DEGREES
        ):
            answer = dataclasses.replace(answer, tip_degrees=self.tip_degrees)
        if (
            self.placement
            and answer.label != UNSURE
            and degrees_apart(answer.tip_degrees, middle_of(self.placement)) <= 45 + HYSTERESIS_DEGREES
        ):
            return dataclasses.replace(answer, label=self.placement)
        return answer


def _agree(first: CoilAnswer, second: CoilAnswer) -> bool:
    # By angle, not label, or a tip that rests on a border would never settle.
    if UNSURE in (first.label, second.label):
        return first.label == second.label
    return degrees_apart(first.tip_degrees, second.tip_degrees) <= AGREEMENT_DEGREES
