import io
import struct
import zipfile

import pytest
import xlwt
from openpyxl import Workbook

from fleetlens_backend.records.machine_list import HEADINGS, listed_machines
from fleetlens_backend.records.sheets import read_sheet
from fleetlens_core.errors import FleetlensError

# A cell is text, or else a number, its format and what a spreadsheet shows.
FORMATTED = [
    ["Machine", "Slot", "Product"],
    [(7, '"K-"00', "K-07"), (2.1, "0.00", "2.10"), "Crisps"],
    [(7, "General", "7"), (42, "[$-409]0000", "0042"), (123456789012, "General", "1.23457E+11")],
]


def xlsx(rows, merges=()):
    sheet = Workbook().active
    for top, row in enumerate(rows, 1):
        for left, cell in enumerate(row, 1):
            value, number_format, _ = cell if isinstance(cell, tuple) else (cell or None, "General", "")
            sheet.cell(top, left, value).number_format = number_format
    for top, left, bottom, right in merges:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    sheet.parent.save(file := io.BytesIO())
    return file.getvalue()


def xls(rows, merges=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("List", cell_overwrite_ok=True)
    for top, left, bottom, right in merges:
        sheet.merge(top, bottom, left, right)
    for top, row in enumerate(rows):
        for left, cell in enumerate(row):
            value, number_format, _ = cell if isinstance(cell, tuple) else (cell, "General", "")
            sheet.write(top, left, value, xlwt.easyxf(num_format_str=number_format))
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(rows, merges=(), after=""):
    spans = {
        (
            top,
            left,
        ): f't:number-rows-spanned="{bottom - top + 1}" t:number-columns-spanned="{right - left + 1}"'
        for top, left, bottom, right in merges
    }

    def cell(top, left, cell):
        kind, text = (
            (f'"float" o:value="{cell[0]}"', cell[2]) if isinstance(cell, tuple) else ('"string"', cell)
        )
        return (
            f"<t:table-cell o:value-type={kind} {spans.get((top, left), '')}><x:p>{text}</x:p></t:table-cell>"
        )

    rest = '<t:table-cell t:number-columns-repeated="16000"/>'
    body = "".join(
        f"<t:table-row>{''.join(cell(top, *each) for each in enumerate(row))}{rest}</t:table-row>"
        for top, row in enumerate(rows)
    )
    body += f'<t:table-row t:number-rows-repeated="1048000">{rest}</t:table-row>{after}'
    names = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in (("o", "office"), ("t", "table"), ("x", "text"))
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", f'<o:body {names}><t:table t:name="List">{body}</t:table></o:body>')
    return file.getvalue()


def read(content, columns="machine slot", **options):
    sheet = read_sheet(content, HEADINGS, **options)
    assert not sheet.problems
    return list(zip(*(sheet.columns[name] for name in columns.split()), strict=True))


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_a_cell_is_what_the_spreadsheet_shows(save):
    rows = read(save(FORMATTED), "machine slot product")
    assert rows == [("K-07", "2.10", "Crisps"), ("7", "0042", "123456789012")]


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_a_cell_merged_down_is_repeated_and_one_merged_across_is_a_heading(save):
    rows = [["Machine", "Site", "Slot"], ["Harbour route", "", ""], ["K-7", "Quay", "A1"], ["", "", "A2"]]
    content = save(rows, [(1, 0, 1, 2), (2, 0, 3, 0)])
    assert read(content) == [("K-7", "A1"), ("K-7", "A2")]
    assert read_sheet(content, HEADINGS).skipped == [2]


def test_subtotals_are_skipped_and_machines_that_only_sound_like_them_are_not():
    rows = ["K-7,Quay,1", "K-7 Total,,1", ",Quay Total,1", "Shell Total,,2", "Total,Quay,3", "Sub-total,,2"]
    sheet = read_sheet("\n".join(["machine,site,slot", *rows, "Grand Total,,3"]).encode(), HEADINGS)
    assert sheet.columns["machine"] == ["K-7", "Shell Total", "Total"]
    assert sheet.skipped == [3, 4, 7, 8]


@pytest.mark.parametrize("twin", ["K-7\u200b", "\ufeffK-7", "K\u20117", "K\xad-7 \u200e", "K-\u200d7"])
def test_invisible_characters_make_no_twins(twin):
    assert read(f"machine,slot\n{twin},A1".encode()) == [("K-7", "A1")]


def test_a_joiner_that_spells_a_word_stays():
    name = "\u0645\u06cc\u200c\u0631\u0648\u0645"
    assert read(f"machine\n{name}".encode(), "machine") == [(name,)]


@pytest.mark.parametrize(
    ("encoding", "named", "site"),
    [
        ("cp1250", "Windows-1250", "Łódź Główna"),
        ("cp1251", "Windows-1251", "Москва Вокзал"),
        ("cp1253", "Windows-1253", "Λιμάνι Πειραιά"),
        ("mac_roman", "MacRoman", "Crème brûlée"),
        ("shift_jis", "CP932", "東京駅のホーム"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 30_000])
def test_a_regional_encoding_is_named_and_never_garbled(encoding, named, site, plain_rows):
    text = "machine;site\n" + "K-1;Depot\n" * plain_rows + f"K-7;{site}\n"
    with pytest.raises(FleetlensError, match=f"--encoding {named}"):
        read(text.encode(encoding))
    for content in (text.encode(encoding), text.encode()):
        assert read(content, "site", encoding=named)[-1] == (site,)


@pytest.mark.parametrize("site", ["Café 12", "Hôpital", "Thé glacé", "Bâtiment B", "Crisps £1", "Århus Ø"])
def test_a_western_list_with_few_accents_is_read_unasked(site):
    rows = "".join(f"VM-{n:05};{site};R0;X{n % 7};{n:03};right;Item {n}\r\n" for n in range(50))
    text = f"machine;site;route;model;slot;side;product\r\n{rows}"
    assert read(text.encode("cp1252"), "site")[0] == (site,)


@pytest.mark.parametrize("heading", ["Coil", "SPIRAL", "Column", "Selection #", "Column,Selection"])
def test_the_trades_headings_for_a_slot_are_taken(heading):
    cells = "9,A1" if "," in heading else "A1"
    assert read(f"Asset,Machine,{heading}\n1,K-7,{cells}".encode()) == [("K-7", "A1")]


def test_rows_that_fail_for_want_of_a_column_name_the_ignored_headings():
    sheet = read_sheet(b"machine,Fach,product\nK-7,A1,Crisps", HEADINGS)
    listed_machines(sheet)
    assert "no column has the heading 'slot', and these were ignored: 'Fach'" in sheet.problems[2]


def test_a_web_page_is_named():
    with pytest.raises(FleetlensError, match="web page"):
        read(b"<table><tr><th>Machine</th></tr><tr><td>K-7</td></tr></table>")


@pytest.mark.parametrize("stamp", [b"\x03" + bytes(6), b"\x07" + bytes(8), b"\x01" + bytes(8)])
def test_a_workbook_opens_whatever_its_zip_time_stamps(stamp):
    with (
        zipfile.ZipFile(io.BytesIO(xlsx(FORMATTED))) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            part = zipfile.ZipInfo(name)
            part.extra = struct.pack("<HH", 0x5455, len(stamp)) + stamp
            new.writestr(part, old.read(name))
    assert read(file.getvalue())[0] == ("K-07", "2.10")


@pytest.mark.parametrize("cell", ["Z1048576", "A1048576", "XFD90"])
def test_a_stray_cell_is_named_before_the_sheet_is_loaded(cell):
    sheet = Workbook().active
    sheet.append(["machine"])
    sheet[cell] = "x"
    sheet.parent.save(file := io.BytesIO())
    with pytest.raises(FleetlensError, match=f"the cell {cell} lies far"):
        read(file.getvalue())


def test_a_stray_cell_is_named_in_opendocument_too():
    stray = "<t:table-row><t:table-cell><x:p>x</x:p></t:table-cell></t:table-row>"
    with pytest.raises(FleetlensError, match="the cell A1048004 lies far"):
        read(ods(FORMATTED, after=stray))
