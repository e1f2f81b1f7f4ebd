"""One sheet of a workbook, whatever its format."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.headings import Grid
from fleetlens_core.lists.sheet import MAX_CELLS

_PLAIN_FORMATS = {"general", "@", ""}


class Merge(NamedTuple):
    """Merged cells, counted from 0, with both ends included."""

    top: int
    left: int
    bottom: int
    right: int


class CellError(NamedTuple):
    value: str  # such as #N/A


@dataclass
class Page:
    grid: Grid
    merges: list[Merge]
    # Where it is slow to find how numbers are shown, this does so for the columns that matter.
    format_numbers: Callable[[Collection[int]], None] = lambda columns: None


def is_plain(number_format: str) -> bool:
    return number_format.lower() in _PLAIN_FORMATS


@lru_cache(4096)
def shown(number: float, number_format: str) -> str | float:
    """A cell can hold 7 and show K-07. One too long to be exact stays a number, to be refused."""
    from xlfmt import format_value  # type: ignore[import-untyped]

    if is_plain(number_format) or abs(number) >= 1e15:
        return number
    # The library would print a dollar sign for a bare locale, such as [$-409].
    return str(format_value(number, re.sub(r"\[\$-\w+\]", "", number_format)))


def check_extent(rows: int, columns: int, filled: int, farthest: str) -> None:
    """A sheet is loaded as a full rectangle, which one stray cell can make larger than the memory."""
    if rows * columns > max(1_000_000, 50 * filled):
        raise FleetlensError(f"the cell {farthest} lies far outside the list; delete it")
    if rows * columns > MAX_CELLS:
        raise FleetlensError(f"it reaches the cell {farthest}; delete the columns that are not needed")
