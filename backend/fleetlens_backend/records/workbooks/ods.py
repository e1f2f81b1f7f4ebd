"""OpenDocument, which keeps each cell's text as it is shown. Calamine reads neither that nor merges."""

from datetime import datetime, time
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from openpyxl.utils import get_column_letter

from fleetlens_backend.records.workbooks.page import CellError, Merge, Page, check_extent
from fleetlens_core.lists.headings import MAX_COLUMNS

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_LAST_COLUMN = 16_384


def read_ods(archive: ZipFile) -> dict[str, Page]:
    pages, hidden_styles, table = {}, set(), _Table()
    for _, element in iterparse(archive.open("content.xml")):
        if element.tag == f"{_TABLE}table-row":
            table.add(element)
            element.clear()
        elif element.tag == f"{_TABLE}table":
            if element.get(f"{_TABLE}style-name") not in hidden_styles:
                pages[element.get(f"{_TABLE}name", "")] = table.page
            table = _Table()
        elif element.tag == f"{_STYLE}style" and element.find(f"*[@{_TABLE}display='false']") is not None:
            hidden_styles.add(element.get(f"{_STYLE}name"))
    return pages


class _Table:
    """Runs of empty rows and cells are stored as counts, and reach the sheet's very edge."""

    def __init__(self) -> None:
        self.page = Page([], [])
        self._rows = self._filled = self._width = 0

    def add(self, element: Element) -> None:
        row: list[Any] = []
        top, column = self._rows, 0
        for cell in element:
            repeats = _count(cell, "columns-repeated")
            if (value := _value(cell)) != "" and column < _LAST_COLUMN:
                row += [""] * (column - len(row)) + [value] * min(repeats, MAX_COLUMNS)
                down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                if down > 1 or across > 1:
                    self.page.merges.append(Merge(top, column, top + down - 1, column + across - 1))
            column += repeats
        self._rows += _count(element, "rows-repeated")
        if row:
            self._filled += len(row) - row.count("")
            self._width = max(self._width, len(row))
            check_extent(self._rows, self._width, self._filled, f"{get_column_letter(len(row))}{self._rows}")
            self.page.grid += [[] for _ in range(top - len(self.page.grid))]
            self.page.grid += [row.copy() for _ in range(self._rows - top)]


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _value(cell: Element) -> Any:
    kind = cell.get(f"{_OFFICE}value-type")
    text = "\n".join(map(_text, cell.findall(f"{_TEXT}p")))
    if cell.get(_CALC_TYPE) == "error":
        return CellError(text)
    if kind == "date":
        return datetime.fromisoformat(cell.get(f"{_OFFICE}date-value", ""))
    if kind == "time":
        clock = cell.get(f"{_OFFICE}time-value", "").translate(str.maketrans("HM", "::", "PTS"))
        return time.fromisoformat(clock) if "00" <= clock < "24" else CellError(text)
    if kind == "boolean":
        return cell.get(f"{_OFFICE}boolean-value") == "true"
    if kind == "float" and (not text or "E+" in text):  # a long number, shortened to fit
        return float(cell.get(f"{_OFFICE}value", ""))
    return text


def _text(element: Element) -> str:
    if element.tag in (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        return " " * min(int(element.get(f"{_TEXT}c", 1)), 100)
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
