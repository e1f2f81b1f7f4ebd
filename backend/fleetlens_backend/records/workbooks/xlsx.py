"""Excel's present format. Calamine reads cells quickly, and only the slow openpyxl knows their formats."""

import io
import re
import warnings
from collections.abc import Collection
from functools import partial
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fleetlens_backend.records.workbooks.page import Merge, Page, check_extent, shown
from fleetlens_core.lists.headings import MAX_COLUMNS, Grid

_WIDE_CELL = re.compile(rb' r="([A-Z]{2,3})(\d+)"[^>/]*>')  # filled, and beyond column Z
_PLAIN_FORMAT_IDS = {b"0", b"49", *(b"%d" % n for n in range(14, 23))}  # General, text and dates


def read_xlsx(archive: ZipFile) -> dict[str, Page]:
    # Packed afresh, since calamine refuses some zip files that Excel opens.
    with ZipFile(plain := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, part := archive.read(name))
            if name.lower().startswith("xl/worksheets/"):
                _check_extent(part)
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    has_formats = set(re.findall(rb'xf [^>]*numFmtId="(\d+)"', styles.partition(b"cellXfs")[2]))
    plain.seek(0)
    book, pages = CalamineWorkbook.from_filelike(plain), {}
    for each in book.sheets_metadata:
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(each.name, load_merged_cells=True)
            page = pages[each.name] = Page(
                sheet.to_python(skip_empty_area=False, preserve_errors=True),
                [Merge(*start, *end) for start, end in sheet.merged_cell_ranges],
            )
            if has_formats - _PLAIN_FORMAT_IDS:
                page.format_numbers = partial(_format_numbers, plain, each.name, page.grid)
    return pages


def _check_extent(xml: bytes) -> None:
    end = xml.rfind(b"c>", 0, xml.rfind(b"sheetData>"))
    last = re.compile(rb' r="([A-Z]+)(\d{1,9})"').match(xml, xml.rfind(b' r="', 0, end))
    if end < 0 or not last:
        return
    wide = dict(_WIDE_CELL.findall(xml))
    letters = max(wide, key=lambda letters: (len(letters), letters), default=b"Z")
    rows, columns = int(last[2]), sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
    farthest = letters + wide[letters] if columns > MAX_COLUMNS else last[1] + last[2]
    check_extent(rows, columns, xml.count(b"c>"), farthest.decode())


def _format_numbers(file: io.BytesIO, name: str, grid: Grid, columns: Collection[int]) -> None:
    numeric = [n for n in columns if any(type(row[n]) in (int, float) for row in grid)]
    if not numeric:
        return
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # of features that it would not save again
        sheet = load_workbook(file, read_only=True, data_only=True)[name]
        rows = sheet.iter_rows(min_row=1, max_row=len(grid), min_col=1, max_col=max(numeric) + 1)
        for row, cells in zip(grid, rows, strict=False):
            for n in numeric:
                if type(row[n]) in (int, float):
                    row[n] = shown(row[n], cells[n].number_format or "")
