import csv
import json

import pytest

from fleetlens_backend.packing.finals import announce_finals
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.packing.pack_outs import pack_out
from fleetlens_backend.records.lots_csv import lot_rows_after, lots_csv
from fleetlens_backend.records.selection import Selection
from fleetlens_backend.store.tables.readings import readings
from fleetlens_core.errors import FleetlensError
from support.intake import T0, mango


@pytest.fixture
def keitt(database, send, heartbeat):
    send(
        mango(1, "D", maturity="immature", appearance="first", length_mm=141, width_mm=90),
        mango(2, "E", maturity="partial", appearance="second", length_mm=120),
        mango(3, "C", maturity="immature", appearance="third"),
        mango(4, "D"),
    )
    heartbeat(T0 + 1000)
    return open_lot(database, "Line 1", "L1", cultivar="KEITT", at=T0, until=T0 + 30)


def test_the_table_and_a_lots_cultivar_regrade_exactly_even_after_pruning(database, keitt, run, lot_events):
    def grades():
        return "".join(grade * count for grade, count in pack_out(database, keitt.id).counts.items())

    with database.write() as connection:
        connection.execute(readings.delete())
    lot_events()
    assert run("cultivar", "set", "Keitt", "--any-maturity", "--dry-run").endswith(
        "regrades 2 fruit in 1 lot."
    )
    assert grades() == "CDDE"
    run("cultivar", "set", "Keitt", "--any-maturity", "--by", "Office")
    assert grades() == "ABCD"
    announce_finals(database, T0)
    assert lot_events() == [("lot.edited", "L1", 4), ("lot.final", "L1", 4)]
    assert "Edited by Office" in run("lot", "report", "L1")
    assert json.loads(run("cultivar", "list", "--json")) == {
        "cultivar": "Keitt",
        "any_maturity": True,
        "lots": 1,
    }

    assert "L1 is regraded: first class -1," in run("lot", "edit", "Line 1", "L1", "--cultivar", "Carabao")
    assert grades() == "CDDE"
    run("lot", "edit", "Line 1", "L1", "--cultivar", "keitt")
    assert grades() == "ABCD"
    run("cultivar", "remove", "keitt")
    assert grades() == "CDDE"
    with pytest.raises(FleetlensError, match="has no cultivar"):
        run("cultivar", "remove", "keitt")


def test_aspects_and_sizes_are_reported_and_exported(database, keitt, run):
    assert "120 to 130 mm 1 50.0% 130 to 140 mm 0 0.0% 140 to 150 mm 1 50.0% Measured 2" in run(
        "lot", "report", "L1"
    )
    [row] = csv.DictReader(lots_csv(database))
    columns = (
        "immature_first",
        "immature_third",
        "partial_second",
        "from_140",
        "mean_length_mm",
        "mean_width_mm",
    )
    assert [row[name] for name in columns] == ["1", "1", "1", "1", "130.5", "90.0"]


def test_lots_are_paged_by_id_within_a_selection(database, keitt):
    ids = [
        open_lot(database, line, f"L{n}", at=T0 + 60 * n).id
        for n in (2, 3, 4)
        for line in ("Line 1", "Other")
    ]
    selection = Selection(since=T0 + 30, line="Line 1")
    assert [row.id for row in lot_rows_after(database, selection, 0, 2)] == ids[:4:2]
    assert [row.lot for row in lot_rows_after(database, selection, ids[2], 2)] == ["L4"]
