"""Rates of failure with 95% intervals, and whether two of them differ.

One bad slot fails again and again, and that is one piece of evidence, not many. So counts are divided by how
much more the slots vary than chance would have them (Kish's design effect) before Wilson's interval is taken.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

Z = 1.96
LEAST_FAILURES, LEAST_SLOTS = 10, 5

Verdict = Literal["more", "less", "no difference", "too little"]


@dataclass(frozen=True)
class Tally:
    failures: int
    out_of: float  # vends, or days
    slots: int
    failing_slots: int
    is_share: bool  # of vends, so that it cannot pass 1
    design_effect: float

    @classmethod
    def of(cls, failures: NDArray[np.float64], out_of: NDArray[np.float64], is_share: bool) -> Self:
        """From each slot's own counts."""
        failed, total, slots = failures.sum(), out_of.sum(), np.count_nonzero(out_of + failures)
        rate = failed / total if total else 0.0
        by_chance = failed * (1 - rate if is_share else 1)
        if slots > 1 and by_chance and total:
            effect = np.square(failures - rate * out_of).sum() * slots / (slots - 1) / by_chance
        else:
            effect = failed / max(slots, 1)
        failing = np.count_nonzero(failures)
        return cls(round(failed), float(total), int(slots), int(failing), is_share, max(1.0, float(effect)))

    def interval(self) -> tuple[float, float]:
        failures, out_of = self.failures / self.design_effect, self.out_of / self.design_effect
        if self.is_share:
            return _wilson(failures, out_of)
        middle, reach = failures + Z**2 / 2, Z * math.sqrt(failures + Z**2 / 4)
        return max(middle - reach, 0) / out_of, (middle + reach) / out_of


@dataclass(frozen=True)
class Comparison:
    """How many times as often one group fails as another. A bound is None where there is none."""

    verdict: Verdict
    ratio: float | None = None
    low: float | None = None
    high: float | None = None


def compare(one: Tally, other: Tally) -> Comparison:
    if (
        one.failures + other.failures < LEAST_FAILURES
        or min(one.slots, other.slots, one.failing_slots + other.failing_slots) < LEAST_SLOTS
        or not (one.out_of and other.out_of)
    ):
        return Comparison("too little")
    # A group with few failures cannot show how much its slots vary, so the larger effect serves for both.
    effect = max(one.design_effect, other.design_effect)
    ours, theirs, scale = one.failures / effect, other.failures / effect, other.out_of / one.out_of
    least, most = _wilson(ours, ours + theirs)
    low, high = scale * least / (1 - least), scale * most / (1 - most) if theirs else math.inf
    alike = low > 0.5 and high < 2
    verdict: Verdict = (
        "more" if low > 1 else "less" if high < 1 else "no difference" if alike else "too little"
    )
    return Comparison(verdict, scale * ours / theirs if theirs else None, low, high if theirs else None)


def _wilson(hits: float, tries: float) -> tuple[float, float]:
    middle, reach = hits + Z**2 / 2, Z * math.sqrt(hits * (1 - hits / tries) + Z**2 / 4)
    return max((middle - reach) / (tries + Z**2), 0), min((middle + reach) / (tries + Z**2), 1)
