"""Which tray each row is, and which coil each find. A row is sure only if no other answer comes close.

Trays are as wide as each other and lie one above another, so each row's answer bears on its neighbours'.
The rows form a chain, and a pass each way gives the cost of the best whole answer that holds each choice.
"""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from fleetlens_core.errors import FleetlensError
from fleetlens_core.scanning.layout import MOST_TRAYS
from fleetlens_core.vocabulary import Side
from fleetlens_models.spiral.trays.rows import Numbers, Row
from fleetlens_models.spiral.trays.spacing import NO_COIL, STRAY, Fit, fits, free_fits, spacings

SURE = 4.5  # every other answer costs this much more, so is 90 times less likely

_REAL = 2.5  # the same for a ring's being no coil at all
_MISALIGNED = 8.0  # the most that it costs for a tray not to line up with its neighbour
_MIDDLE_SPREAD, _WIDTH_SPREAD = 0.028, 0.08  # between neighbouring trays, in widths
_LEANS: Numbers = np.linspace(-0.36, 0.36, 13)[:, None]  # of the cabinet's middle, in the flattened view
_LEAN_COSTS: Numbers = (_LEANS / 0.15) ** 2 / 2
_TRAY_MISSED = 6.0  # between two rows
_END_MISSED = 4.0  # above or below them all, where glare and shadow lie; never enough alone to be sure
_ODD_COUNT = 2.5
_TALLEST_TRAY = 8.5  # in radii
_OUT_OF_ORDER = 6.0  # a photo shows trays above those in the one before
_ALIKE = 0.68  # two views of a tray agree by over 0.75, and two trays seldom by 0.6
_OVERRULED = 100.0  # an answer goes against what a person said
_KEPT = 30  # fits for each row and tray
_LONGEST_SKIP = 2  # rows that are no tray, between two that are


class Place(NamedTuple):
    tray: int  # from the top
    position: int  # from the left


@dataclass(frozen=True)
class Part:
    """What one photo shows."""

    rows: Sequence[Row]
    looks: Numbers  # for each find, a unit vector that follows the packet behind it
    said: Mapping[int, Place]  # finds that a person has placed


class Match(NamedTuple):
    places: dict[int, Place]  # by find
    sure: bool


def match_trays(parts: Sequence[Part], trays: Sequence[Sequence[Side]]) -> list[list[Match]]:
    """For each photo, a match for each row that seems to be a tray. Trays are given as their coils' sides."""
    if len(trays) > MOST_TRAYS:
        raise FleetlensError(f"that makes {len(trays)} trays, and a machine to scan may have {MOST_TRAYS}")
    links = []
    for number, part in enumerate(parts):
        for row in part.rows:
            ways = spacings(row)
            by_shape = {sides: list(fits(row, ways, sides)) for sides in set(map(tuple, trays))}
            choices = [
                (tray, fit)
                for tray, sides in enumerate(trays)
                for fit in _likeliest(_heeding(part, row, tray, by_shape[tuple(sides)]), _KEPT)
            ]
            links += [_Link(number, part, row, choices)] if choices else []
    matches: list[list[Match]] = [[] for _ in parts]
    for link, costs in _Chain(links, len(trays)).solve():
        matches[link.photo].append(_judge(link, costs))
    return matches


def propose_trays(parts: Sequence[Part]) -> list[int]:
    """How many coils each tray seems to have, from the top, for a machine with no list."""
    counts: list[int] = []
    above: list[_Link] = []
    for part in parts:
        choices = ((row, _likeliest(free_fits(row, spacings(row)), 2 * _KEPT)) for row in part.rows)
        links = [_Link(0, part, row, [(0, fit) for fit in some]) for row, some in choices if some]
        solved = _Chain(links, None).solve()
        kept = [link for link, _ in solved]
        for index in range(_overlap(above, kept), len(kept)):
            link, costs = solved[index]
            trays = 1 + int(kept[index - 1].tray_steps(link, np.arange(1.0, 4)).argmin()) if index else 1
            counts += [link.fits[costs.argmin()].length] * trays
        above = kept
    return counts


class _Link:
    """A row, and the choices of a tray and a fit for it."""

    def __init__(self, photo: int, part: Part, row: Row, choices: Sequence[tuple[int, Fit]]) -> None:
        self.photo, self.part, self.row = photo, part, row
        self.fits = [fit for _, fit in choices]
        self.trays = np.array([tray for tray, _ in choices])
        self.counts = np.array([fit.length for fit in self.fits])
        self.costs, self.middles, self.widths = np.array([(f.cost, f.middle, f.width) for f in self.fits]).T
        heights = [lower.down - upper.down for upper, lower in pairwise(part.rows)]
        self.tray_height = min(median_low(heights or [math.inf]), _TALLEST_TRAY * row.radius)
        self.is_placed = any(find in part.said for find in row.finds)

    @property
    def skip_cost(self) -> float:
        return _OVERRULED if self.is_placed else STRAY * min(len(self.row.finds), 4)

    @property
    def may_be_no_tray(self) -> bool:
        """A long row that fits well is not a line of logos, and ruling that out saves most of the work."""
        return bool(self.skip_cost < self.costs.min() + _MISALIGNED + SURE)

    def tray_steps(self, lower: "_Link", steps: Numbers) -> Numbers:
        """The cost of another row's being so many trays below this one."""
        some = np.maximum(steps, 1)
        uneven = (np.log((lower.row.down - self.row.down) / some / self.tray_height) / 0.18) ** 2 / 2
        costs: Numbers = np.where(steps > 0, np.minimum(uneven, 9) + _TRAY_MISSED * (some - 1), np.inf)
        return costs

    def odd_counts(self, lower: "_Link") -> Numbers:
        """Trays of one pitch have as many coils as each other, and most others have half or twice as many."""
        counts = lower.counts / self.counts[:, None]
        one_pitch = np.abs(np.log(lower.widths / self.widths[:, None] / counts)) < 0.15
        return np.where(np.isin(counts, (0.5, 1, 2)), 0, np.where(one_pitch, _MISALIGNED, _ODD_COUNT))

    def unseen(self, way: int, count: int | None) -> Numbers:
        """The cost of there being a tray above (-1) or below (1), where the photo would have shown one."""
        row = self.row
        down = row.down + way * 1.25 * self.tray_height
        in_view = all(row.view.shows(along, down, row.radius) for along in row.along)
        costs: Numbers = _END_MISSED * in_view * (self.trays != (count - 1 if count and way > 0 else 0))
        return costs

    def likeness(self, other: "_Link") -> float:
        """From 1, where two rows seem to hold the same packets, to -1."""
        alike = self.part.looks[self.row.finds] @ other.part.looks[other.row.finds].T
        best = max(np.trace(alike, shift) for shift in range(1 - alike.shape[0], alike.shape[1]))
        in_order = best / min(alike.shape)
        in_any_order = max(
            alike.max(axis=0).mean(), alike.max(axis=1).mean()
        )  # a missed coil breaks the order
        return float(np.clip((max(in_order, in_any_order - 0.1) - _ALIKE) / 0.1, -1, 1))


class _Chain:
    """Costs are tables with a row for each lean of the cabinet and a column for each of a link's choices."""

    def __init__(self, links: Sequence[_Link], tray_count: int | None) -> None:
        """With no `tray_count`, trays have no identity."""
        self._links, self._count = links, tray_count
        self._skipped = [0.0, *accumulate(link.skip_cost for link in links)]

    def solve(self) -> list[tuple[_Link, Numbers]]:
        """The links that are trays in the best answer, each with the least cost that each choice allows."""
        links, count, skipped = self._links, self._count, self._skipped
        near = [(i, j) for j in range(len(links)) for i in range(max(j - 1 - _LONGEST_SKIP, 0), j)]
        pairs = [(i, j) for i, j in near if all(link.may_be_no_tray for link in links[i + 1 : j])]
        above: list[Numbers] = [
            _LEAN_COSTS + skipped[i] + link.unseen(-1, count) for i, link in enumerate(links)
        ]
        below: list[Numbers] = [
            0 * _LEANS + skipped[-1] - skipped[i + 1] + link.unseen(1, count) for i, link in enumerate(links)
        ]
        for i, j in pairs:
            costs: Numbers = ((above[i] + links[i].costs)[:, :, None] + self._step(i, j)).min(axis=1)
            if links[i].photo != links[j].photo:
                costs = costs.min(axis=0) + _LEAN_COSTS
            above[j] = np.minimum(above[j], costs)
        for i, j in reversed(pairs):
            costs = below[j] + links[j].costs
            if links[i].photo != links[j].photo:
                costs = (costs + _LEAN_COSTS).min(axis=0, keepdims=True)
            below[i] = np.minimum(below[i], (costs[:, None, :] + self._step(i, j)).min(axis=2))
        totals = [
            (up + link.costs + down).min(axis=0) for up, link, down in zip(above, links, below, strict=True)
        ]
        best = min([skipped[-1], *(costs.min() for costs in totals)])
        return [(link, costs) for link, costs in zip(links, totals, strict=True) if costs.min() < best + 1e-6]

    def _step(self, i: int, j: int) -> Numbers:
        upper, lower = self._links[i], self._links[j]
        skipped = self._skipped[j] - self._skipped[i + 1]
        trays = lower.trays - upper.trays[:, None]
        if upper.photo != lower.photo:
            ends = upper.unseen(1, self._count)[:, None] + lower.unseen(-1, self._count)
            between: Numbers = (skipped + ends + self._next_photo(i, j, trays))[None]
            return between
        drift = lower.middles - upper.middles[:, None] - _LEANS[:, None] * (lower.row.down - upper.row.down)
        off_middle = drift / (_MIDDLE_SPREAD * (lower.widths + upper.widths[:, None]) / 2)
        off_width = np.log(lower.widths / upper.widths[:, None]) / _WIDTH_SPREAD
        if self._count is None:  # with no list, nothing says that a tray is short
            most, rest = 2 * _MISALIGNED, upper.odd_counts(lower)
        else:
            most, rest = _MISALIGNED, upper.tray_steps(lower, trays)
        costs: Numbers = skipped + rest + np.minimum((off_middle**2 + off_width**2) / 2, most)
        return costs

    def _next_photo(self, i: int, j: int, trays: Numbers) -> Numbers:
        """Photos go down the machine. Where two show the same tray, its packets must look the same."""
        links = self._links
        earlier = [link for link in links[i::-1] if link.photo == links[i].photo]
        later = [link for link in links[j:] if link.photo == links[j].photo]
        costs: Numbers = _OUT_OF_ORDER * (trays <= -len(earlier))
        for up, first in enumerate(earlier):
            for down, second in enumerate(later):
                likeness = first.likeness(second)
                costs += (trays == -up - down) * likeness * (-3 if likeness > 0 else -6)
        return costs


def _likeliest(some: Iterable[Fit], most: int) -> list[Fit]:
    """Less any that the neighbours on both sides together could not bring near the best."""
    best = heapq.nsmallest(most, some)
    return [fit for fit in best if fit.cost < best[0].cost + 2 * _MISALIGNED + SURE]


def _heeding(part: Part, row: Row, tray: int, some: Iterable[Fit]) -> Iterable[Fit]:
    said = [(index, part.said[find]) for index, find in enumerate(row.finds) if find in part.said]
    for fit in some:
        against = sum(place != (tray, fit.positions[index]) for index, place in said)
        yield fit._replace(cost=fit.cost + _OVERRULED * against) if against else fit


def _judge(link: _Link, costs: Numbers) -> Match:
    best = int(costs.argmin())
    tray, fit = int(link.trays[best]), link.fits[best]
    positions = np.array([each.positions for each in link.fits])
    margins = (costs - costs[best])[:, None]
    elsewhere = (positions != positions[best]) | (link.trays != tray)[:, None]
    unsettled = (elsewhere & (margins < np.where(positions == NO_COIL, _REAL, SURE))).any(axis=0)
    placed = np.flatnonzero(positions[best] != NO_COIL)
    settled = placed[~unsettled[placed]]
    # With a wrong list, even the best answer is a poor one.
    flaws = fit.missed + 2 * (len(link.row.finds) - len(placed))
    plausible = fit.cost < _OVERRULED / 2 and (link.is_placed or flaws <= max(0.7 * len(placed), 2))
    # An odd ring that lies between two slots is left out, and does not spoil its row.
    sure = plausible and len(settled) >= 0.75 * len(placed)
    return Match(
        {link.row.finds[n]: Place(tray, fit.positions[n]) for n in (settled if sure else placed)}, sure
    )


def _overlap(above: Sequence[_Link], below: Sequence[_Link]) -> int:
    """How many of a photo's first rows repeat the last of the photo before."""
    for count in range(min(len(above), len(below)), 0, -1):
        if sum(first.likeness(second) for first, second in zip(above[-count:], below, strict=False)) > 0:
            return count
    return 0
