"""Whether where a coil rests predicts a failed vend, in this fleet, for each machine model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.failure_rates import LEAST_FAILURES, LEAST_SLOTS, Comparison, Tally, compare
from fleetlens_backend.vending.rules import Rules
from fleetlens_backend.vending.vend_counts import DISTANCES, GROUPS, VendCounts, count_vends
from fleetlens_core.names import natural
from fleetlens_core.risk import HOME_DEGREES
from fleetlens_core.vocabulary import DEFAULT_RISKY, PLACEMENTS, counted

NO_VENDS = "No vends are stored. Add a list of vends or refunds with `fleetlens import vends FILE`."

Basis = Literal["vends", "slot-days"]

_NAMES = [*PLACEMENTS, *(f"{low} to {high} degrees" for low, high in pairwise((0, *DISTANCES)))]


@dataclass(frozen=True)
class Rate:
    """Failures for each 1,000 vends or slot-days, with a 95% interval, unless there were none of those."""

    rest: str
    failures: int
    out_of: float
    slots: int
    per_1000: float | None
    low: float | None
    high: float | None

    @property
    def words(self) -> str:
        if self.per_1000 is None or self.low is None or self.high is None:
            return ""
        return f"{_rounded(self.per_1000)} ({_rounded(self.low)} to {_rounded(self.high)})"


@dataclass(frozen=True)
class Finding:
    model: str | None
    by: Literal["placement", "distance from home"]
    basis: Basis  # days stand in where the lists have only the failures
    rates: list[Rate]
    comparison: Comparison
    conclusion: str


@dataclass(frozen=True)
class Evidence:
    findings: list[Finding]
    unplaced: int

    @property
    def caveat(self) -> str:
        if not self.unplaced:
            return "" if self.findings else NO_VENDS
        return (
            f"Left out: {counted(self.unplaced, 'failed vend')} whose slot is not known, has a pusher,"
            " or has no reading from the week before."
        )


def weigh_evidence(database: Database) -> Evidence:
    """It reads every reading, and waits for no writer."""
    with database.read() as connection:
        rules = Rules.load(connection)
        counts = count_vends(connection, rules)
    by_model = defaultdict(list)
    for slot, name in enumerate(counts.models):
        by_model[(name or "").casefold()].append(slot)
    findings = []
    for _, slots in sorted(by_model.items(), key=lambda each: natural(each[0])):
        model = _Model(counts, slots)
        risky = [
            n
            for n, each in enumerate(PLACEMENTS)
            if each in (rules.risky_for(model.name, None) or DEFAULT_RISKY)
        ]
        resting = " or ".join(PLACEMENTS[n] for n in risky)
        findings.append(model.finding("placement", range(len(PLACEMENTS)), risky, resting))
        bands = range(len(PLACEMENTS), GROUPS)
        if model.tally(bands).slots:
            far = [n for n, most in zip(bands, DISTANCES, strict=True) if most > HOME_DEGREES]
            findings.append(
                model.finding("distance from home", bands, far, f"over {HOME_DEGREES} degrees from home")
            )
    return Evidence(findings, counts.unplaced)


class _Model:
    def __init__(self, counts: VendCounts, slots: list[int]) -> None:
        self.name = counts.models[slots[0]]
        failures, failed_vends = counts.failures[slots], counts.failed_vends[slots]
        self._by_vend = bool(counts.vends[slots].any() and 2 * failed_vends.sum() >= failures.sum())
        self._failures = failed_vends if self._by_vend else failures
        self._out_of = (counts.vends if self._by_vend else counts.days)[slots]

    def tally(self, groups: Sequence[int]) -> Tally:
        failures, out_of = (np.take(table, groups, 1).sum(1) for table in (self._failures, self._out_of))
        return Tally.of(failures, out_of, self._by_vend)

    def finding(
        self, by: Literal["placement", "distance from home"], groups: range, suspects: list[int], resting: str
    ) -> Finding:
        theirs, others = self.tally(suspects), self.tally([n for n in groups if n not in suspects])
        comparison = compare(theirs, others)
        rates = [_rate(_NAMES[n], self.tally([n])) for n in groups]
        words = _conclusion(comparison, resting, theirs.failures + others.failures)
        return Finding(self.name, by, "vends" if self._by_vend else "slot-days", rates, comparison, words)


def _rate(rest: str, tally: Tally) -> Rate:
    if not tally.out_of:
        return Rate(rest, tally.failures, 0, tally.slots, None, None, None)
    low, high = tally.interval()
    return Rate(
        rest,
        tally.failures,
        tally.out_of,
        tally.slots,
        1000 * tally.failures / tally.out_of,
        1000 * low,
        1000 * high,
    )


def _conclusion(comparison: Comparison, resting: str, failures: int) -> str:
    if comparison.low is None:
        return (
            f"Too little to tell, from {counted(failures, 'failure')}. It takes {LEAST_FAILURES} in"
            f" {LEAST_SLOTS} slots, with {LEAST_SLOTS} slots seen {resting} and {LEAST_SLOTS} seen otherwise."
        )
    if comparison.ratio is None or comparison.high is None:
        how_much = f"at least {_rounded(comparison.low)} times as often as others, which never failed"
    else:
        interval = f"{_rounded(comparison.low)} to {_rounded(comparison.high)}"
        how_much = f"{_rounded(comparison.ratio)} times as often as others (95% interval {interval})"
    verdict = {
        "more": "It predicts failures",
        "less": "It points the other way",
        "no difference": "It makes little or no difference",
        "too little": "Too little to tell",
    }[comparison.verdict]
    return f"{verdict}: coils resting {resting} failed {how_much}."


def _rounded(number: float) -> str:
    return f"{number:,.{0 if number >= 100 or not number else 1 if number >= 1 else 2}f}"
