import csv
import io
import subprocess

import pytest

from fleetlens_backend.fleet.sites import set_site_timezone
from fleetlens_backend.packing.lines import set_line_site
from fleetlens_backend.packing.lots import close_lot, open_lot
from fleetlens_backend.records import exporting, readings_csv
from fleetlens_backend.records.csv_text import csv_line
from fleetlens_backend.records.selection import Selection
from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.machines import update_machine
from fleetlens_core.errors import FleetlensError
from support.alerting import coil, mango, report
from support.command import FLEETLENS

MIDNIGHT = 1774738800  # as 29 March 2026 starts in Rome, a day of 23 hours


def rows(database, export, since=None, until=None, site=None, line=None):
    with database.read() as connection:
        selection = Selection.parse(connection, since, until, site, line)
    return list(csv.DictReader(io.StringIO("".join(export(database, selection)))))


def test_readings_come_out_as_they_were_sent(database):
    scan = {"kind": "spiral", "label": "Up", "side": "left", "at": 5, "time_unsure": True}
    first = coil("=VM", "010", at=1700000000.123456, tip_degrees=176, model="a,b")
    report(database, first, mango(lot="+L", at=1700000001, confidence=1), scan, run="-r")
    assert "".join(exporting.readings(database)).splitlines() == [
        "unit,run,seq,at,kind,machine,slot,side,line,lot,label,confidence,tip_degrees,model,time_unsure"
        ",grade,maturity,appearance,length_mm,width_mm,scanned_by",
        "unit-1,'-r,1,1700000000.123456,spiral,'=VM,010,right,,,Down,0.98,176,\"a,b\",false,,,,,,",
        "unit-1,'-r,2,1700000001,mango,,,,Line 1,'+L,A,1,,,false,A,,,,,",
        "unit-1,'-r,3,5,spiral,,,left,,,Up,0.98,,,true,,,,,,",
    ]


def test_readings_are_chosen_by_site_line_and_the_days_of_the_site(database, monkeypatch):
    monkeypatch.setattr(readings_csv, "ROWS_AT_ONCE", 2)
    moments = [MIDNIGHT - 1, MIDNIGHT, MIDNIGHT + 23 * 3600 - 1, MIDNIGHT + 23 * 3600]
    report(database, *(mango(at=at) for at in moments), coil(), coil("VM-2"), mango(line="Line 2"))
    set_line_site(database, "Line 1", "Rome")
    update_machine(database, "VM-1", site="Rome")
    set_site_timezone(database, "rome", "Europe/Rome")

    def seqs(**filters):
        return "".join(row["seq"] for row in rows(database, exporting.readings, **filters))

    assert seqs() == "1234567"
    assert seqs(site="ROME") == "12345"
    assert seqs(line="line 1", since="2026-03-29", until="2026-03-29") == "23"
    for wrong in ({"site": "Roma"}, {"line": "Line 9"}, {"since": "1h", "until": "2h"}):
        with pytest.raises(FleetlensError):
            seqs(**wrong)


def test_incidents_carry_their_state_and_the_time_of_their_site(database):
    update_machine(database, "VM-1", site="Rome", create=True)
    set_site_timezone(database, "Rome", "Europe/Rome")
    report(database, coil(at=MIDNIGHT), coil("VM-2"))
    report(database, coil(label="Up", at=MIDNIGHT + 4 * 3600))
    assert sorted(row["state"] for row in rows(database, exporting.incidents)) == ["open", "resolved"]
    assert [row["machine"] for row in rows(database, exporting.incidents, since="1d")] == ["VM-2"]
    [row] = rows(database, exporting.incidents, site="Rome")
    assert (row["opened_at"], row["resolved_at"]) == (
        "2026-03-29 00:00:00+01:00",
        "2026-03-29 05:00:00+02:00",
    )


def test_lots_and_readings_agree_on_the_lot_of_each_fruit(database):
    report(
        database,
        mango("A", at=MIDNIGHT + 10, lot="stale"),
        mango("C", at=MIDNIGHT + 20),
        mango(at=MIDNIGHT + 500),
    )
    open_lot(database, "Line 1", "L-1", grower="=Hill", at=MIDNIGHT)
    close_lot(database, "Line 1", at=MIDNIGHT + 100)
    assert [row["lot"] for row in rows(database, exporting.readings)] == ["L-1", "L-1", ""]
    lots = {row["lot"]: row for row in rows(database, exporting.lots)}
    assert {name: lot["total"] for name, lot in lots.items()} == {"L-1": "2", "unassigned": "1"}
    assert (lots["L-1"]["grower"], lots["L-1"]["C"]) == ("'=Hill", "1")
    assert rows(database, exporting.lots, until="2026-03-01") == []


@pytest.mark.parametrize("text", ["=1", "+1", "-1", "@a", "\t=1", "\r=1", " =1", "\uff1d1"])
def test_no_text_begins_like_a_formula(text):
    assert next(csv.reader([csv_line([text, -1])])) == [f"'{text}", "-1"]


def test_an_export_ends_quietly_when_its_reader_has_had_enough(tmp_path):
    with Database.in_folder(tmp_path) as database:
        for _ in range(3):
            report(database, *(mango() for _ in range(1000)))
    command = [FLEETLENS, "export", "readings", "--data", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as export:
        assert export.stdout.readline().startswith(b"unit,run,")
        export.stdout.close()
        assert export.stderr.read() == b""
