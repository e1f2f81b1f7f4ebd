"""The cells of an Excel or OpenDocument file, as the person who saved it saw them."""

import io
import re
import zipfile
import zlib
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fleetlens_core.errors import FleetlensError

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CELLS = 30_000_000

Grid = list[list[Any]]

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(content: bytes) -> dict[str, Grid]:
    """Each visible sheet, from its first row and column."""
    try:
        pads_numbers = content.startswith(_ZIP) and _inspect(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        grids = {
            each.name: _grid(book, each.name, merges=b"opendocument" not in content[:100])
            for each in book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise FleetlensError(
            f"it does not open as a spreadsheet ({error}); save it as .xlsx or .csv, with no password"
        ) from error
    if pads_numbers:
        _restore_zeros(content, grids)
    return grids


def _grid(book: CalamineWorkbook, name: str, merges: bool) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    grid: Grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A machine or site merged down over its rows belongs to each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _inspect(content: bytes) -> bool:
    """Refuse what would fill the memory. Returns whether any cell format adds leading zeros."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise FleetlensError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB; split it")
        names = archive.namelist()
        for name in (name for name in names if name.startswith("xl/worksheets/")):
            # A sheet is loaded as a full rectangle, out to its farthest cell.
            xml = archive.read(name)
            wide = set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', xml))
            width = max((sum((c - 64) * 26**n for n, c in enumerate(each[::-1])) for each in wide), default=0)
            last_row = re.search(rb'r="(\d{1,9})"', xml[max(0, xml.rfind(b"<row ")) :])
            if last_row and width * int(last_row[1]) > MAX_CELLS:
                raise FleetlensError("a sheet has cells far to the right of and below the list; delete them")
        return "xl/styles.xml" in names and bool(
            re.search(rb'formatCode="00+"', archive.read("xl/styles.xml"))
        )


def _restore_zeros(content: bytes, grids: dict[str, Grid]) -> None:
    """A cell can hold 10 and show 010. Only the slower of our two readers knows formats."""
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for name, grid in grids.items():
        for row, cells in zip(grid, book[name].iter_rows(), strict=False):
            for column, cell in enumerate(cells):
                if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format or ""):
                    row[column] = str(cell.value).zfill(len(cell.number_format))
