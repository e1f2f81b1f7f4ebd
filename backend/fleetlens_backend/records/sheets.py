"""Finding a list in a file as people save it: any separator, a title above, empty rows between."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from charset_normalizer import from_bytes

from fleetlens_backend.records.csv_text import unguarded
from fleetlens_backend.records.workbooks import MAX_CELLS, Grid, is_workbook, read_workbook
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import NOT_TEXT

MAX_BYTES = 64 * 2**20
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1000
HEADER_WITHIN = 50  # rows

# Each column, with the other headings that it goes by. The first column must be there.
Headings = Mapping[str, Sequence[str]]

_TOTAL = re.compile(r"(grand |sub)?totals?\b[\W\d]*(machines?|technicians?|rows?)?[\W\d]*|\W+", re.I)


@dataclass
class Sheet:
    """A list in which every cell is trimmed text, empty where the file has no such column."""

    numbers: list[int] = field(default_factory=list)  # of each row, as a spreadsheet shows it
    columns: dict[str, list[str]] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)  # by row number
    ignored: list[str] = field(default_factory=list)  # headings that mean nothing here
    footer: int | None = None  # the number of a last row that is a total or a rule

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The number and then the cells of each row that has no problem so far."""
        rows = zip(self.numbers, *self.columns.values(), strict=True)
        return (row for row in rows if row[0] not in self.problems)


def read_sheet(content: bytes, headings: Headings, sheet_name: str | None = None) -> Sheet:
    if len(content) > MAX_BYTES:
        raise FleetlensError(f"it is over {MAX_BYTES >> 20} MB; split it")
    known = {_plain(each): column for column, others in headings.items() for each in (column, *others)}
    key = next(iter(headings))
    if is_workbook(content):
        grid = _choose(read_workbook(content), known, key, sheet_name)
    else:
        grid = _split(content, known, key)
    found, top = _find_header(grid, known, key)
    if not found:
        raise FleetlensError(
            f"no row near the top has the heading {key!r}; the headings are {', '.join(headings)}"
        )
    if len(grid) > MAX_ROWS + top + 1:
        raise FleetlensError(f"it has more than {MAX_ROWS:,} rows; split it")
    return _below_header(grid, top, known, list(headings))


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, and ordinary spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _choose(grids: dict[str, Grid], known: dict[str, str], key: str, name: str | None) -> Grid:
    if name is not None:
        if name not in grids:
            raise FleetlensError(f"it has no sheet {name!r}, only {', '.join(map(repr, grids))}")
        return grids[name]
    lists = [title for title, grid in grids.items() if _find_header(grid, known, key)[0]]
    if len(lists) > 1:
        raise FleetlensError(
            f"the sheets {', '.join(map(repr, lists))} each hold a list; save one alone, or use --sheet"
        )
    return grids[lists[0]] if lists else []


def _split(content: bytes, known: dict[str, str], key: str) -> Grid:
    text = _decode(content).removesuffix("\x1a")

    def headings_found(separator: str) -> int:
        with suppress(csv.Error):
            top = csv.reader(
                io.StringIO(text[:100_000], newline=""), delimiter=separator, skipinitialspace=True
            )
            return _find_header(list(islice(top, HEADER_WITHIN)), known, key)[0]
        return 0

    separator = max(",;\t|", key=headings_found)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    grid: Grid = []
    try:
        grid.extend(islice(reader, MAX_ROWS + HEADER_WITHIN + 1))
    except csv.Error as error:
        raise FleetlensError(f'row {len(grid) + 1} has a stray or unclosed " ({error})') from error
    return grid


def _decode(content: bytes) -> str:
    # Lists of names look like noise to the library, so none is ruled out for that, and valid UTF-8 wins.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    if match := max(matches, key=lambda match: match.encoding == "utf_8", default=None):
        return str(match)
    raise FleetlensError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8 or .xlsx")


def _find_header(grid: Grid, known: dict[str, str], key: str) -> tuple[int, int]:
    """How many of our headings the best row has, and its position."""
    best = (0, 0)
    for position, row in enumerate(grid[:HEADER_WITHIN]):
        columns = {known.get(_plain(cell)) for cell in row[:MAX_COLUMNS]} - {None}
        if key in columns and len(columns) > best[0]:
            best = (len(columns), position)
    return best


def _below_header(grid: Grid, top: int, known: dict[str, str], wanted: list[str]) -> Sheet:
    sheet, header = Sheet(), grid[top]
    positions = _positions(header, known)
    sheet.ignored = [str(cell) for n, cell in enumerate(header) if cell != "" and n not in positions.values()]
    width, key, rows = len(header), positions[wanted[0]], []
    if width > MAX_COLUMNS or width * len(grid) > MAX_CELLS:
        raise FleetlensError(f"it has {width:,} columns; delete those that are not needed")
    needed = max(positions.values()) + 1
    for number, row in enumerate(grid[top + 1 :], top + 2):
        if len(row) < needed:
            row += [""] * (needed - len(row))
        elif len(row) > width and not _is_blank(row[width:]):
            sheet.problems[number] = "it has more cells than the header; put quotes around text with commas"
        first = row[key]
        if isinstance(first, str) and not first.strip() and _is_blank([row[n] for n in positions.values()]):
            continue
        if first != header[key] or row[:needed] != header[:needed]:  # a header repeated on each page
            sheet.numbers.append(number)
            rows.append(row)
    _set_footer_aside(rows, key, sheet)
    for column in wanted:
        if column in positions:
            position = positions[column]
            sheet.columns[column] = _as_text([row[position] for row in rows], column, sheet)
        else:
            sheet.columns[column] = [""] * len(rows)
    return sheet


def _set_footer_aside(rows: Grid, key: int, sheet: Sheet) -> None:
    if len(rows) < 2:
        return
    last, others = str(rows[-1][key]).strip(), rows[-1][:key] + rows[-1][key + 1 :]
    if _TOTAL.fullmatch(last) and not any(map(str.isalpha, "".join(map(str, others)))):
        del rows[-1]
        sheet.footer = sheet.numbers.pop()
    elif last.count(" ") > 1 and _is_blank(others) and sheet.numbers[-1] - sheet.numbers[-2] > 1:
        sheet.problems[sheet.numbers[-1]] = "it looks like a note; delete it, or else the empty row above it"


def _positions(header: list[Any], known: dict[str, str]) -> dict[str, int]:
    candidates: dict[str, list[int]] = {}
    for position, cell in enumerate(header):
        if column := known.get(_plain(cell)):
            candidates.setdefault(column, []).append(position)
    positions = {}
    for column, found in candidates.items():
        found = [n for n in found if _plain(header[n]) == _plain(column)] or found  # its own name wins
        if len(found) > 1:
            both = " and ".join(repr(header[n]) for n in found[:2])
            raise FleetlensError(f"the headings {both} could each be the {column}; rename one")
        positions[column] = found[0]
    return positions


def _as_text(cells: list[Any], column: str, sheet: Sheet) -> list[str]:
    """Most values repeat down a column, so each is worked out once."""
    texts, faults = {}, {}
    for cell in set(cells):
        try:
            texts[cell] = _text(cell)
        except ValueError as error:
            texts[cell], faults[cell] = "", f"the {column} {error}"
    if faults:
        sheet.problems |= {n: faults[c] for n, c in zip(sheet.numbers, cells, strict=True) if c in faults}
    return list(map(texts.__getitem__, cells))


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        if cell.startswith('="') and cell.endswith('"'):  # how some programs keep 010 from becoming 10
            cell = cell[2:-1]
        text = tidy(unguarded(cell))
        if NOT_TEXT.search(text):
            text = " ".join(text.split())  # a line break within a cell
            if NOT_TEXT.search(text):
                raise ValueError("holds a control character")
        return text
    if isinstance(cell, int | float):
        if abs(cell) >= 1e15:
            raise ValueError("is a number too long for a spreadsheet to keep; format it as text")
        return str(int(cell) if cell % 1 == 0 else cell)
    raise ValueError(f"is a date, a time or an error ({getattr(cell, 'value', cell)}); type it again as text")


def _is_blank(cells: list[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in cells)


def _plain(heading: Any) -> str:
    return re.sub(r"[\W_]+", "", str(heading)[:100]).casefold()
