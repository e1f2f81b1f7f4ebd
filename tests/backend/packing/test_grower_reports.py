import csv
import json
from base64 import b64encode

import pytest

from fleetlens_backend.packing.cultivars import set_cultivar
from fleetlens_backend.packing.grower_reports import grower_report
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.units import gaps
from fleetlens_core.errors import FleetlensError
from support.intake import T0, mango

GROWER = "=Hill <b>farm</b>"
GREEN = {"maturity": "immature", "appearance": "first"}


@pytest.fixture(autouse=True)
def _season(database, send, heartbeat):
    """Two lots of the grower's, one of a neighbour's, and one of another cultivar."""
    send(mango(1), mango(2, "C", length_mm=105), mango(101, "E"))
    send(mango(201, length_mm=101), mango(202, "D", length_mm=112, **GREEN), mango(203, "D"), mango(301, "B"))
    heartbeat(T0 + 350)
    facts = [
        ("Next door", "Carabao"),
        ("Next door", "Keitt"),
        (GROWER, "carabao"),
        (GROWER.upper(), "Carabao"),
    ]
    for number, (grower, cultivar) in enumerate(facts):
        open_lot(database, "Line 1", f"L{number}", grower, cultivar=cultivar, at=T0 + 100 * number)
    with database.write() as connection:
        connection.execute(
            gaps.insert().values(line_id=1, started_at=T0 + 210, ended_at=T0 + 250, reason="camera")
        )
        for seq, more in ((1, {}), (202, GREEN), (203, {"marked_at": T0})):
            known = {"run_id": 1, "seq": seq, "at": T0 + seq, "line_id": 1, "task": "mango", "label": "D"}
            connection.execute(
                pictures.insert().values(reason="sample", sample=True, jpeg=b"%d" % seq, **known, **more)
            )


def test_a_report_covers_the_growers_lots_and_compares_them_with_others_of_the_cultivar(database):
    report = grower_report(database, grower=GROWER.lower())
    assert [(each.grade, each.share, each.usual) for each in report.grades[:3]] == [
        ("A", 0.25, 0.5),
        ("B", 0.25, 0),
        ("C", 0, 0.5),
    ]
    assert [(each.words, each.count, each.note) for each in report.reasons] == [
        ("Immature", 2, "1 of these were first class in appearance"),
        ("Light blemishes", 1, ""),
    ]
    assert [(each.words, each.share, each.usual) for each in report.lengths] == [
        ("100 to 110 mm", 0.5, 1),
        ("110 to 120 mm", 0.5, 0),
    ]
    assert (report.pictures, report.state_words) == (
        {"D": [b"202"]},
        "Provisional: fruit can still arrive for 1 lot.",
    )
    assert report.notes[0][0].startswith("Gap of 40 s")

    set_cultivar(database, "Carabao", any_maturity=True, by="Office")
    report = grower_report(database, grower=GROWER, until=str(T0 + 300))
    assert (report.pictures, report.grades[0].count, report.state_words) == ({"A": [b"202"]}, 2, "Final.")
    assert grower_report(database, lot="L0").usual is None
    assert grower_report(database, lot="L1").usual.tally.total == 2


def test_the_command_writes_a_page_a_csv_or_json_in_which_names_stay_text(run, tmp_path):
    assert run("grower", "report", "--lot", "l2", "--out", tmp_path / "r.html").endswith("3 fruit. Final.")
    page = (tmp_path / "r.html").read_text()
    assert "<h1>=Hill &lt;b&gt;farm&lt;/b&gt;</h1>" in page
    assert f"base64,{b64encode(b'202').decode()}" in page
    run("grower", "report", "--lot", "l2", "--out", tmp_path / "r.csv")
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert [rows[1][name] for name in ("grower", "item", "percent", "usual_percent")] == [
        f"'{GROWER}",
        "A First class",
        "33.3",
        "50.0",
    ]
    assert {row["section"] for row in rows} == {"report", "grade", "downgraded", "length", "lot", "note"}
    assert json.loads(run("grower", "report", "next door", "--json"))["total"] == 3
    run("lot", "open", "Empty", "E1", "--grower", "New")
    assert "No fruit was measured" in run("grower", "report", "New")


def test_a_report_that_cannot_be_made_says_why(database):
    open_lot(database, "Line 2", "L1", at=T0)
    for asked, words in [
        ({}, "name a grower"),
        ({"grower": "Nobody"}, "no lot has the grower"),
        ({"grower": GROWER, "since": "1h"}, "opened in that span"),
        ({"grower": GROWER, "lot": "L0"}, "not recorded as"),
        ({"lot": "L1"}, "choose one with --line"),
        ({"lot": "L0", "since": "1h"}, "one lot or on a span"),
    ]:
        with pytest.raises(FleetlensError, match=words):
            grower_report(database, **asked)
