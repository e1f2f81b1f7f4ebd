"""Finding a list in a file of any kind that a spreadsheet saves."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, time
from zipfile import ZipFile

from fleetlens_backend.records.workbooks.page import Page
from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.cells import is_blank
from fleetlens_core.lists.headings import Header, Headings, best_row, find_header
from fleetlens_core.lists.sheet import Sheet, check_size, sheet_under
from fleetlens_core.lists.text import RegionalEncodingError, read_text_list

MAX_UNPACKED_BYTES = 512 * 2**20

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_sheet(
    content: bytes,
    headings: Headings,
    sheet_name: str | None = None,
    encoding: str | None = None,
    *,
    times: Collection[str] = (),
) -> Sheet:
    """In the columns named by `times`, a workbook's dates become ISO text. Elsewhere they are problems."""
    if not content.startswith((_ZIP, _OLD_EXCEL)):
        try:
            return read_text_list(content, headings, encoding)
        except RegionalEncodingError as error:
            raise FleetlensError(
                f"{error}, or use --encoding {error.encoding} if that reads rightly"
            ) from None
    check_size(content)
    with _as_spreadsheet():
        page = _choose(_read_pages(content), headings, sheet_name)
        header = find_header(page.grid, headings)
        page.format_numbers(header.positions.values())
    for position in (header.positions[column] for column in times if column in header.positions):
        for row in page.grid:
            if position < len(row) and isinstance(row[position], date | time):
                row[position] = _iso_text(row[position])
    bands = list(_bands(page, header))
    _fill_merges(page, header)
    return sheet_under(header, page.grid, headings, bands)


def _iso_text(moment: date | time) -> str:
    return (
        moment.isoformat("minutes") if isinstance(moment, time) and not moment.second else moment.isoformat()
    )


@contextmanager
def _as_spreadsheet() -> Iterator[None]:
    try:
        yield
    except FleetlensError:
        raise
    except Exception as error:  # the readers raise errors of every kind for a damaged file
        raise FleetlensError(
            f"it does not open as a spreadsheet ({error}); save it as .xlsx or .csv, with no password"
        ) from error


def _read_pages(content: bytes) -> dict[str, Page]:
    """Each visible sheet. A format's library loads only when it is needed."""
    if content.startswith(_OLD_EXCEL):
        from fleetlens_backend.records.workbooks.xls import read_xls

        return read_xls(content)
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise FleetlensError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB; split it")
        if "content.xml" in archive.namelist():
            from fleetlens_backend.records.workbooks.ods import read_ods

            return read_ods(archive)
        from fleetlens_backend.records.workbooks.xlsx import read_xlsx

        return read_xlsx(archive)


def _choose(pages: dict[str, Page], headings: Headings, name: str | None) -> Page:
    if name is not None:
        if name not in pages:
            raise FleetlensError(f"it has no sheet {name!r}, only {', '.join(map(repr, pages))}")
        return pages[name]
    lists = [title for title, page in pages.items() if best_row(page.grid, headings)[0]]
    if len(lists) > 1:
        raise FleetlensError(
            f"the sheets {', '.join(map(repr, lists))} each hold a list; save one alone, or use --sheet"
        )
    return pages[lists[0]] if lists else Page([], [])


def _bands(page: Page, header: Header) -> Iterator[int]:
    """The numbers of rows that are one heading across several columns, or the lower part of the header."""
    key, *_ = positions = list(header.positions.values())
    for top, left, bottom, right in page.merges:
        numbers = range(top + 1, min(bottom + 1, len(page.grid)) + 1)
        if top == header.row and left <= key <= right:
            yield from numbers
        elif (
            header.row < top < len(page.grid)
            and sum(each != "" for each in header.cells[left : right + 1]) > 1
        ):
            row = page.grid[top]
            rest = {n: row[n] for n in positions if n < len(row) and not left <= n <= right}
            if is_blank(rest.get(key, "")) and not any(map(str.isalpha, "".join(map(str, rest.values())))):
                yield from numbers


def _fill_merges(page: Page, header: Header) -> None:
    """A machine or site merged down over its rows belongs to each of them."""
    for top, left, bottom, _ in page.merges:
        if header.row < top < len(page.grid) and left < len(page.grid[top]):
            for row in page.grid[top + 1 : bottom + 1]:
                row += [""] * (left + 1 - len(row))
                row[left] = page.grid[top][left]
    for row in page.grid:
        del row[len(header.cells) :]  # notes beside the list
