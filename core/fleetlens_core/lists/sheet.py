"""The rows under a header, without the totals, repeated headers and empty rows among them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.cells import cell_text, is_blank
from fleetlens_core.lists.headings import Grid, Header, Headings

MAX_BYTES = 64 * 2**20
MAX_ROWS = 1_000_000
MAX_CELLS = 30_000_000

_WORD = r"(?:grand |sub[- ]?)?totals?"
_TOTAL = re.compile(rf"{_WORD}\b[\W\d]*(?:machines?|technicians?|units?|rows?)?[\W\d]*|\W+", re.I)
_TOTAL_OF = re.compile(rf"(.+?)\W+(?:{_WORD}|count|sum)\W*|{_WORD}(?: for| of)?\W+(.+?):?", re.I)


@dataclass
class Sheet:
    """A list in which every cell is trimmed text, empty where the file has no such column."""

    numbers: list[int] = field(default_factory=list)  # of each row, as a spreadsheet shows it
    columns: dict[str, list[str]] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)  # by row number
    absent: list[str] = field(default_factory=list)  # columns that the file lacks
    ignored: list[str] = field(default_factory=list)  # headings that mean nothing here
    skipped: list[int] = field(default_factory=list)  # the numbers of totals, and of headings among the rows

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The number and then the cells of each row that has no problem so far."""
        rows = zip(self.numbers, *self.columns.values(), strict=True)
        return (row for row in rows if row[0] not in self.problems)

    def lack_of(self, column: str) -> str:
        """The end of a sentence about a missing cell, where the cause is a heading that we do not know."""
        if column not in self.absent:
            return ""
        ignored = f", and these were ignored: {', '.join(map(repr, self.ignored[:12]))}"
        return f" (no column has the heading {column!r}{ignored if self.ignored else ''})"


def check_size(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise FleetlensError(f"it is over {MAX_BYTES >> 20} MB; split it")


def sheet_under(header: Header, grid: Grid, headings: Headings, bands: Collection[int] = ()) -> Sheet:
    """`bands` are the numbers of rows that are headings, merged across the columns."""
    if len(grid) > MAX_ROWS + header.row + 1:
        raise FleetlensError(f"it has more than {MAX_ROWS:,} rows; split it")
    if len(header.cells) * len(grid) > MAX_CELLS:
        raise FleetlensError(f"it has {len(header.cells):,} columns; delete those that are not needed")
    sheet = Sheet(ignored=header.ignored, absent=[each for each in headings if each not in header.positions])
    rows = _filled_rows(header, grid, sheet)
    for column in headings:
        if (position := header.positions.get(column)) is None:
            sheet.columns[column] = [""] * len(rows)
        else:
            sheet.columns[column] = _as_text([row[position] for row in rows], column, sheet)
    _skip(sheet, {*bands, *_totals(sheet)})
    _question_last_row(sheet)
    return sheet


def _filled_rows(header: Header, grid: Grid, sheet: Sheet) -> Grid:
    titles, positions, rows = header.cells, list(header.positions.values()), []
    width, key, needed = len(titles), positions[0], max(positions) + 1
    for number, row in enumerate(grid[header.row + 1 :], header.row + 2):
        if not row:
            continue
        if len(row) < needed:
            row = row + [""] * (needed - len(row))
        elif len(row) > width and not all(map(is_blank, row[width:])):
            sheet.problems[number] = "it has more cells than the header; put quotes around text with commas"
        first = row[key]
        if is_blank(first) and all(is_blank(row[n]) for n in positions):
            continue
        if first != titles[key] or row[:needed] != titles[:needed]:  # a header repeated on each page
            sheet.numbers.append(number)
            rows.append(row)
    return rows


def _as_text(cells: list[Any], column: str, sheet: Sheet) -> list[str]:
    """Most values repeat down a column, so each is worked out once."""
    texts, faults = {}, {}
    for cell in set(cells):
        try:
            texts[cell] = cell_text(cell)
        except ValueError as error:
            texts[cell], faults[cell] = "", f"the {column} {error}"
    if faults:
        sheet.problems |= {n: faults[c] for n, c in zip(sheet.numbers, cells, strict=True) if c in faults}
    return list(map(texts.__getitem__, cells))


def _totals(sheet: Sheet) -> Iterator[int]:
    """Rows that hold only numbers, and a label such as "Subtotal" or, where K-7 is listed, "K-7 Total"."""
    if len(sheet.numbers) < 2:
        return
    columns = list(sheet.columns.values())
    values = set[str]().union(*columns)

    def is_label(text: str) -> bool:
        if of := _TOTAL_OF.fullmatch(text):
            return (of[1] or of[2]) in values or bool(_TOTAL.fullmatch(text))
        return bool(_TOTAL.fullmatch(text))

    labels = {text for text in values if 0 < len(text) < 200 and is_label(text)}
    if not labels:
        return
    for number, key, *others in zip(sheet.numbers, *columns, strict=True):
        if key in labels or (not key and not labels.isdisjoint(others)):
            words = [cell for cell in others if any(map(str.isalpha, cell))]
            if not words if key else len(words) == 1 and words[0] in labels:
                yield number


def _skip(sheet: Sheet, numbers: set[int]) -> None:
    sheet.skipped = sorted(numbers.intersection(sheet.numbers))
    if sheet.skipped:
        kept = [n for n, number in enumerate(sheet.numbers) if number not in numbers]
        sheet.numbers = [sheet.numbers[n] for n in kept]
        sheet.columns = {name: [cells[n] for n in kept] for name, cells in sheet.columns.items()}
        sheet.problems = {number: why for number, why in sheet.problems.items() if number not in numbers}


def _question_last_row(sheet: Sheet) -> None:
    if len(sheet.numbers) > 1 and sheet.numbers[-1] - sheet.numbers[-2] > 1:
        key, *others = (cells[-1] for cells in sheet.columns.values())
        if key.count(" ") > 1 and not any(others):
            sheet.problems[sheet.numbers[-1]] = "it looks like a note; delete it, or else the gap above it"
