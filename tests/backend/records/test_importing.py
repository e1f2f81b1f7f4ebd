import datetime
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from fleetlens_backend.alerts.technicians import list_technicians
from fleetlens_backend.records import exporting
from fleetlens_backend.records.csv_text import csv_text
from fleetlens_backend.records.importing import ListFile, import_machines, import_technicians
from fleetlens_backend.records.machine_list import HEADINGS
from fleetlens_backend.records.report import BadRowsError
from fleetlens_backend.records.sheets import read_sheet
from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_backend.vending.rules import set_rule
from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.cells import tidy
from support.alerting import coil, report

CLEAN = """machine,site,route,model,slot,side,product,tray
VM-1,Café Nord,North,X2,010,right,Crème brûlée,Top
VM-1,Café Nord,North,X2,12,left,"Nuts, salted",
VM-2,Depot,,,,,,
"""
SEMICOLONS = CLEAN.replace(",", ";").replace("; ", ", ")


def cells(content, **options):
    sheet = read_sheet(content, HEADINGS, **options)
    assert not sheet.problems
    return [row[1:] for row in sheet.rows()]


def workbook(*rows, then=lambda sheet: None):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    then(book.active)
    book.save(file)
    return file.getvalue()


def exported(database):
    return "".join(exporting.machines(database))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        unicodedata.normalize("NFD", CLEAN).replace(" ", "\xa0").encode(),
        f"sep=;\n{SEMICOLONS}".encode(),
        f"Machines, by site\nMachine\n\n{CLEAN}\n,,,\nTotal,,,,2\n".encode(),
        CLEAN.replace("machine,site", " Machine ID ,LOCATION").replace("010", '"=""010"""').encode(),
        CLEAN.replace("VM-2", f"{CLEAN.splitlines()[0]}\n\n VM-2").replace("010", "'010").encode(),
        workbook(
            ["Our machines"],
            [],
            [None, *HEADINGS],
            [None, "VM-1", "Café Nord", "North", "X2", "010", "right", "Crème\nbrûlée", "Top"],
            [None, None, "Café Nord", "North", "X2", 12, "left", "Nuts, salted"],
            [None, "VM-2", "Depot"],
            then=lambda sheet: sheet.merge_cells("B4:B5"),
        ),
    ],
    ids=["bom", "cp1252", "utf-16", "pasted", "semicolons", "title", "headings", "repeated header", "xlsx"],
)
def test_a_list_reads_the_same_however_it_was_saved(content):
    assert cells(content) == cells(CLEAN.encode())


def test_a_workbook_with_two_lists_needs_one_named():
    content = workbook(["machine"], ["VM-1"], then=lambda sheet: sheet.parent.copy_worksheet(sheet))
    with pytest.raises(FleetlensError, match="--sheet"):
        cells(content)
    assert len(cells(content, sheet_name="Sheet")) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "heading 'machine'"),
        (b"site,slot\nDepot,A1\n", "heading 'machine'"),
        (b"machine,slot,Slot\nVM-1,A1,A2\n", "could each be the slot"),
        (b'machine,site\nVM-1,"Depot\nVM-2,Mall\n', "row 2 has a stray or unclosed"),
        (b"PK\x03\x04 cut short", "does not open"),
        (bytes(range(256)), "not text"),
        (
            workbook(["machine"], then=lambda sheet: sheet.cell(1_000_000, 16_000, "x")),
            "the cell WQJ1000000 lies far",
        ),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_list_is_refused_with_the_cause(content, cause):
    with pytest.raises(FleetlensError, match=cause):
        cells(content)


def test_a_note_under_the_list_does_not_become_a_machine():
    assert "a note" in read_sheet(f"{CLEAN}\nPrinted on 2 January".encode(), HEADINGS).problems[6]


def test_a_slot_that_a_spreadsheet_turned_into_a_date_is_named():
    sheet = read_sheet(workbook(["machine", "slot"], ["VM-1", datetime.date(2027, 1, 2)]), HEADINGS)
    assert "the slot is a date" in sheet.problems[2]


def test_an_import_has_a_dry_run_and_adds_nothing_when_repeated(database):
    assert "would add 2 machines and 2 coils" in str(
        import_machines(database, ListFile(CLEAN.encode(), "a.csv"), True)
    )
    assert exported(database).count("\n") == 1
    import_machines(database, ListFile(CLEAN.encode(), "a.csv"))
    assert str(import_machines(database, ListFile(CLEAN.encode(), "a.csv"))) == "Read 3 rows: nothing new."
    assert exported(database) == CLEAN


def test_a_later_list_changes_only_what_it_states(database):
    import_machines(database, ListFile(CLEAN.encode(), "a.csv"))
    result = import_machines(
        database, ListFile(b"machine,route,slot,product,price\nVM-1,South,010,Tea,2\nVM-1,,,,\n", "b")
    )
    assert str(result) == "Read 2 rows: changed 1 machine and 1 coil. Ignored columns: 'price'."
    assert exported(database) == CLEAN.replace("North", "South").replace("Crème brûlée", "Tea")


def test_a_site_is_one_site_in_any_letter_case(database):
    import_machines(database, ListFile(b"machine,site\nVM-1,Depot\nVM-2,DEPOT\n", "a.csv"))
    import_machines(database, ListFile(b"machine,site\nVM-3,depot\n", "b.csv"))
    assert exported(database).count(",Depot,") == 3


def test_bad_rows_are_named_and_nothing_is_imported(database):
    rows = ["VM-1,Depot,A1,both", "VM-1,Mall,A2,", ",Depot,A1,", "VM-2,,A1,middle", "VM-3,a,b,l,d", "V" * 101]
    with pytest.raises(BadRowsError, match="row 3: VM-1 has the site 'Mall' here") as refusal:
        import_machines(database, ListFile("\n".join(["machine,site,slot,side", *rows]).encode(), "a.csv"))
    assert list(refusal.value.problems) == [3, 4, 5, 6, 7]
    assert exported(database).count("\n") == 1


def test_a_new_model_is_judged_by_its_rule(database):
    set_rule(database, "X2", None, ["Left"])
    report(database, coil(label="Left"))
    import_machines(database, ListFile(b"machine,model\nVM-1,X2\n", "a.csv"))
    assert len(newest_incidents(database)) == 1


def test_awkward_names_are_exported_safely_and_import_back_unchanged(database):
    names = [
        "=1+1",
        "'=1",
        " padded ",
        "-5",
        "@x",
        "'010",
        'a"b;c',
        "null",
        "\\N",
        "machine",
        "芒果",
        "Total",
        "e\u0301\xa01",
    ]
    report(database, *(coil(name, name) for name in names))
    before = exported(database)
    assert "\n'=1+1,,,,'=1+1,right,,\n" in before
    result = import_machines(database, ListFile(before.encode(), "a.csv"))
    assert str(result) == f"Read {len(names)} rows: nothing new."


names = st.text(
    st.characters(min_codepoint=32, exclude_categories=["Cs"]) | st.sampled_from("'=\" 0"), min_size=1
)


@given(st.lists(st.tuples(names, names), min_size=1, max_size=5))
def test_any_name_that_is_written_reads_back(rows):
    content = csv_text(["machine", "site", "side"], [(*row, "left") for row in rows]).encode()
    assert [row[:2] for row in cells(content)] == [tuple(map(tidy, row)) for row in rows]


def test_technicians_are_imported_with_their_rows_added_up(database):
    content = b"""Technician;Routes;Address;Quiet hours;Time zone;Supervisor
North;"N1, N2";json://127.0.0.1:1/a json://127.0.0.1:1/b;22-6;Asia/Manila;
north;N3;;;;
Lead;;json://127.0.0.1:1/c;;;YES
"""
    assert (
        str(import_technicians(database, ListFile(content, "t.csv"))) == "Read 3 rows: added 2 technicians."
    )
    assert str(import_technicians(database, ListFile(content, "t.csv"))) == "Read 3 rows: nothing new."
    lead, north = list_technicians(database)
    assert (north.routes, len(north.channels), north.quiet_hours) == (("N1", "N2", "N3"), 2, "22:00-06:00")
    assert lead.supervisor


def test_a_bad_address_in_a_list_is_named_by_its_row_alone(database):
    with pytest.raises(BadRowsError, match="row 3") as refusal:
        import_technicians(
            database, ListFile(b"name,address\nA,json://127.0.0.1:1/\nB,nosuch://s3cret\n", "t.csv")
        )
    assert "s3cret" not in str(refusal.value)
    assert list_technicians(database) == []
