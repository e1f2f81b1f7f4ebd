"""What a machine's layout says about which rings are coils: they lie apart, in rows, and are much of a size.

It says nothing about angles. The one coil that differs from its neighbours is the one that matters.
"""

import math

import numpy as np

from fleetlens_models.spiral.geometry import Circle

Find = tuple[float, Circle]  # how strong the evidence for it is, and a place

_LEAST_SIZE = 0.42  # of one coil against another in the same picture
ROW_SIZE = 0.7  # of one against another in the same row
_ROW_REACH = 9  # radii within which a neighbour counts, so that a missed coil does not cut a row


def strongest_apart(finds: list[Find], alike: float = _LEAST_SIZE) -> list[Find]:
    """Coils do not overlap, so of finds that do and are so `alike` in size, only the best stands."""
    kept: list[Find] = []
    for score, circle in sorted(finds, reverse=True):
        if not any(_clash(circle, other, alike) for _, other in kept):
            kept.append((score, circle))
    return kept


def of_a_size(circles: list[Circle], sure: list[Circle]) -> list[Circle]:
    """Rings far smaller than the sure ones are biscuits and badges on the packets."""
    if not sure:
        return circles
    radii = [circle.radius for circle in sure]
    usual = np.quantile(radii, 0.5, weights=radii, method="inverted_cdf")
    return [circle for circle in circles if _LEAST_SIZE < circle.radius / usual < 1 / _LEAST_SIZE]


def in_a_row(circle: Circle, others: list[Circle]) -> bool:
    """Whether one of `others` is its neighbour on a tray."""
    return any(
        ROW_SIZE < circle.radius / other.radius < 1 / ROW_SIZE
        and 1.4 < (across := abs(circle.x - other.x) / other.radius) < _ROW_REACH
        and abs(circle.y - other.y) / other.radius < 0.4 + 0.08 * across
        for other in others
    )


def _clash(first: Circle, second: Circle, alike: float) -> bool:
    small, large = sorted((first.radius, second.radius))
    return small > alike * large and math.dist(first[:2], second[:2]) < 0.7 * (small + large)
