"""Finding a list's header, and which column is which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.cells import keyword

HEADER_WITHIN = 50  # rows
MAX_COLUMNS = 1000

Grid = list[list[Any]]

# Each column, with the other headings that it goes by, the surest first. Equally sure ones share a string,
# with commas between. The first column must be there.
Headings = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Header:
    row: int
    cells: list[Any]
    positions: dict[str, int]  # of each column that the list has, in the order of the headings

    @property
    def ignored(self) -> list[str]:
        used = set(self.positions.values())
        return [str(cell) for n, cell in enumerate(self.cells) if cell != "" and n not in used]


def best_row(grid: Grid, headings: Headings) -> tuple[int, int]:
    """How many of our columns the likeliest header has, and its position."""
    known, key, best = _known(headings), next(iter(headings)), (0, 0)
    for position, row in enumerate(grid[:HEADER_WITHIN]):
        columns = {known[text][0] for cell in row[:MAX_COLUMNS] if (text := keyword(str(cell))) in known}
        if key in columns and len(columns) > best[0]:
            best = (len(columns), position)
    return best


def find_header(grid: Grid, headings: Headings) -> Header:
    found, top = best_row(grid, headings)
    if not found:
        raise FleetlensError(
            f"no row near the top has the heading {next(iter(headings))!r};"
            f" the headings are {', '.join(headings)}"
        )
    known, cells = _known(headings), grid[top]
    if len(cells) > MAX_COLUMNS:
        raise FleetlensError(f"it has {len(cells):,} columns; delete those that are not needed")
    candidates: dict[str, list[tuple[int, int]]] = {column: [] for column in headings}
    for position, cell in enumerate(cells):
        if meaning := known.get(keyword(str(cell))):
            candidates[meaning[0]].append((meaning[1], position))
    positions = {}
    for column, ranked in candidates.items():
        surest = [position for rank, position in ranked if rank == min(ranked)[0]]
        if len(surest) > 1:
            both = " and ".join(repr(cells[n]) for n in surest[:2])
            raise FleetlensError(f"the headings {both} could each be the {column}; rename one")
        if surest:
            positions[column] = surest[0]
    return Header(top, cells, positions)


def _known(headings: Headings) -> dict[str, tuple[str, int]]:
    """Each heading's column, and its rank among that column's headings."""
    return {
        keyword(heading): (column, rank)
        for column, others in headings.items()
        for rank, equals in enumerate((column, *others))
        for heading in equals.split(",")
    }
