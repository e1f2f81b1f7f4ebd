"""The ways in which a row of finds could lie on a tray, and how unlikely each is.

A cost is minus the logarithm of a chance, so costs add up, and 2.3 more is ten times less likely.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from fleetlens_core.scanning.layout import MOST_ON_A_TRAY
from fleetlens_core.vocabulary import Side
from fleetlens_models.spiral.trays.rows import Row

NO_COIL = -1
STRAY = 4.0  # a find is a reflection, a button or a logo
MISSED = 2.2  # a coil in view was not found

_UNEVEN = 4.5  # neighbours are not a pitch apart, as where wide and narrow slots share a tray
_UNEVEN_SIZES = 3.0  # the same, where their sizes bear that out
_SPREAD = 0.13  # of the gap between neighbours, in pitches
_PITCHES = (1.65, 5.5)  # in radii
_PAIRED = 1.0  # the most that one row's spacing says about which of its coils are pairs
_KEPT = 40


class Spacing(NamedTuple):
    cost: float
    steps: tuple[int, ...]  # for each find, how many coils it is from the first, or NO_COIL
    start: float  # how far along the first is
    pitch: float


class Fit(NamedTuple):
    cost: float
    positions: tuple[int, ...]  # for each find, its place on the tray, or NO_COIL
    length: int  # of the tray, in coils
    middle: float
    width: float
    missed: int  # coils that are in view, and were not found


def spacings(row: Row) -> list[Spacing]:
    """The likeliest ways to tell strays from coils, and to count the coils missed between them."""
    costs: dict[tuple[int, ...], float] = {}
    for pitch in _pitches(row):
        for cost, steps, _ in _walk(row, pitch):
            costs[steps] = min(cost, costs.get(steps, math.inf))
    found = []
    for steps, cost in costs.items():
        kept = [along for along, step in zip(row.along, steps, strict=True) if step != NO_COIL]
        if len(kept) > 1:
            found.append(Spacing(cost, steps, kept[0], (kept[-1] - kept[0]) / max(steps)))
    return found


def fits(row: Row, ways: Sequence[Spacing], sides: Sequence[Side]) -> Iterator[Fit]:
    """Each way of laying the row on a tray whose coils have these sides."""
    for spacing in ways:
        for before in range(len(sides) - max(spacing.steps)):
            fit = _fit(row, spacing, before, len(sides))
            yield fit._replace(cost=fit.cost + _pairing(row, fit, sides)) if "left" in sides else fit


def free_fits(row: Row, ways: Sequence[Spacing]) -> Iterator[Fit]:
    """The same for a tray of unknown length. A coil that nobody has seen is assumed only at a price."""
    for spacing in heapq.nsmallest(12, ways):
        for before in range(4):
            for after in range(4):
                fit = _fit(row, spacing, before, before + max(spacing.steps) + 1 + after)
                hidden = fit.length - len(set(fit.positions) - {NO_COIL}) - fit.missed
                yield fit._replace(cost=fit.cost + MISSED * hidden + 0.5 * (before + after))


def _fit(row: Row, spacing: Spacing, before: int, count: int) -> Fit:
    last, left = before + max(spacing.steps), spacing.start - before * spacing.pitch
    beyond = (*range(before), *range(last + 1, count))
    in_view = sum(
        row.view.shows(left + place * spacing.pitch, row.down, 0.8 * row.radius) for place in beyond
    )
    positions = tuple(step if step == NO_COIL else step + before for step in spacing.steps)
    between = last - before + 1 - len(set(positions) - {NO_COIL})
    middle, width = left + (count - 1) / 2 * spacing.pitch, count * spacing.pitch
    return Fit(spacing.cost + MISSED * in_view, positions, count, middle, width, between + in_view)


def _pitches(row: Row) -> list[float]:
    gaps = [second - first for first, second in pairwise(row.along)]
    least, most = (row.radius * limit for limit in _PITCHES)
    groups: list[list[float]] = []
    for pitch in sorted(gap / steps for gap in gaps for steps in (1, 2, 3) if least < gap / steps < most):
        if groups and pitch < 1.12 * groups[-1][0]:
            groups[-1].append(pitch)
        else:
            groups.append([pitch])
    return [fmean(group) for group in groups]


def _walk(row: Row, pitch: float) -> list[tuple[float, tuple[int, ...], int | None]]:
    """A beam search from the left. Each path is its cost, its steps, and the last find that it kept."""
    paths: list[tuple[float, tuple[int, ...], int | None]] = [(0.0, (), None)]
    for find in range(len(row.along)):
        moves = {last: _moves(row, pitch, last, find) for _, _, last in paths if last is not None}
        longer = [(cost + STRAY, (*steps, NO_COIL), last) for cost, steps, last in paths]
        for cost, steps, last in paths:
            if last is None:
                longer.append((cost, (*steps, 0), find))
            else:
                longer += [(cost + more, (*steps, steps[last] + by), find) for by, more in moves[last]]
        paths = heapq.nsmallest(_KEPT, longer)
    return paths


def _moves(row: Row, pitch: float, first: int, second: int) -> list[tuple[int, float]]:
    """How many coils on from one find another could be, and the cost of each answer."""
    gap, radii = row.along[second] - row.along[first], (row.radii[first], row.radii[second])
    odd_size = any(abs(math.log(radius / row.radius)) > 0.22 for radius in radii)
    uneven = _UNEVEN_SIZES if odd_size else _UNEVEN
    moves = []
    for by in range(
        max(math.ceil(gap / pitch / 2.3), 1), min(int(gap / (0.7 * sum(radii))), MOST_ON_A_TRAY) + 1
    ):
        even = (gap / pitch - by) ** 2 / (2 * _SPREAD**2 * math.sqrt(by))
        moves.append((by, min(even, uneven) + MISSED * (by - 1)))
    return moves


def _pairing(row: Row, fit: Fit, sides: Sequence[Side]) -> float:
    """A slot's two coils have no divider between them, so they tend to be closer than neighbouring slots'."""
    gaps: dict[Side, list[float]] = {"left": [], "right": []}
    for (place, along), (following, further) in pairwise(zip(fit.positions, row.along, strict=True)):
        if place != NO_COIL and following == place + 1:
            gaps[sides[place]].append(further - along)
    # Loose coils wander, so it counts for little unless nearly all of many gaps agree.
    votes = [1 if inner < outer else -1 for inner in gaps["left"] for outer in gaps["right"]]
    return -_PAIRED * (sum(votes) / max(len(votes), 9)) ** 3
