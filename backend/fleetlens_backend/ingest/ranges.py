"""Sets of sequence numbers, as sorted inclusive ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import itemgetter

Ranges = list[tuple[int, int]]

_first, _last = itemgetter(0), itemgetter(1)


def ranges_of(numbers: Iterable[int]) -> Ranges:
    ranges: Ranges = []
    for number in sorted(numbers):
        if ranges and number <= ranges[-1][1] + 1:
            ranges[-1] = (ranges[-1][0], number)
        else:
            ranges.append((number, number))
    return ranges


def covers(ranges: Ranges, number: int) -> bool:
    index = bisect_right(ranges, number, key=_first)
    return index > 0 and number <= ranges[index - 1][1]


def include(ranges: Ranges, first: int, last: int) -> None:
    """Add a range in place, joining any that it touches."""
    start = bisect_left(ranges, first - 1, key=_last)
    end = bisect_right(ranges, last + 1, key=_first)
    if start < end:
        first, last = min(first, ranges[start][0]), max(last, ranges[end - 1][1])
    ranges[start:end] = [(first, last)]
