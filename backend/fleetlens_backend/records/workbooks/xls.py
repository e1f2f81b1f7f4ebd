"""Excel's format of before 2007."""

import io
from typing import Any

import xlrd  # type: ignore[import-untyped]

from fleetlens_backend.records.workbooks.page import CellError, Merge, Page, shown


def read_xls(content: bytes) -> dict[str, Page]:
    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return shown(cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "")
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return CellError(xlrd.error_text_from_code[cell.value])
        return cell.value

    return {
        sheet.name: Page(
            [list(map(value, row)) for row in sheet.get_rows()],
            [Merge(top, left, below - 1, beyond - 1) for top, below, left, beyond in sheet.merged_cells],
        )
        for sheet in book.sheets()
        if not sheet.visibility
    }
