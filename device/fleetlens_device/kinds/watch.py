"""Deciding when one mounted coil has something to report. No camera or clock is touched here."""

import dataclasses
import math

from fleetlens_broker.vocabulary import UNSURE, CoilLabel, Placement, degrees_apart, middle_of
from fleetlens_models.spiral.classifier import CoilAnswer

HYSTERESIS_DEGREES = 8  # past a border, before the label changes
AGREEMENT_DEGREES = 12
RECHECK_SECONDS = 10.0  # in case a change was too faint to count as movement
UNSURE_PATIENCE = 10  # times the still time: a customer's hand is not news


class CoilWatch:
    """A good coil passes through Down in every vend, so only a still one is judged. Labels are as seen."""

    def __init__(self, now: float, still_seconds: float, agreeing_frames: int) -> None:
        self.label: CoilLabel | None = None  # last reported
        self.placement: Placement | None = None  # last reported that was not Unsure
        self.settled_at = now  # when frames last agreed
        self._still_seconds = still_seconds
        self._agreeing_frames = agreeing_frames
        self._agreed: list[CoilAnswer] = []
        self._look_at = now + still_seconds
        self._reported_at = -math.inf
        self._unsure_since = math.inf

    def moved(self, now: float) -> None:
        self._agreed, self._look_at = [], now + self._still_seconds

    def wants_look(self, now: float) -> bool:
        return now >= self._look_at

    def see(self, now: float, answer: CoilAnswer, confirm_seconds: float) -> CoilAnswer | None:
        """Take in one frame's answer, and return what to report, if anything. Then call `reported`."""
        answer = self._held_at_border(answer)
        if self._agreed and not _agree(self._agreed[0], answer):
            self._agreed = []
        self._agreed.append(answer)
        if len(self._agreed) < self._agreeing_frames:
            return None
        self._agreed, self.settled_at = [], now
        self._look_at = now + min(RECHECK_SECONDS, confirm_seconds)
        self._unsure_since = min(self._unsure_since, now) if answer.label == UNSURE else math.inf
        patience_ends = self._unsure_since + UNSURE_PATIENCE * self._still_seconds
        if answer.label == UNSURE and self.label not in (None, UNSURE) and now < patience_ends:
            self._look_at = min(self._look_at, patience_ends)
            return None
        return answer if answer.label != self.label or now >= self._reported_at + confirm_seconds else None

    def reported(self, now: float, answer: CoilAnswer) -> None:
        self.label, self._reported_at = answer.label, now
        if answer.label != UNSURE:
            self.placement = answer.label

    def _held_at_border(self, answer: CoilAnswer) -> CoilAnswer:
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
