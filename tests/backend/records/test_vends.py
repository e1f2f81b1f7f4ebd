import json
from datetime import UTC, datetime, time

import numpy as np
import pytest
from openpyxl import Workbook
from sqlalchemy import select

from fleetlens_backend.editing.renaming import rename_machine
from fleetlens_backend.fleet.sites import set_site_timezone
from fleetlens_backend.records.importing import ListFile, import_machines, import_vends
from fleetlens_backend.records.vend_list import Spelling
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.vends import vends
from fleetlens_backend.vending.evidence import weigh_evidence
from fleetlens_backend.vending.failure_rates import Tally, compare
from fleetlens_core.errors import FleetlensError
from support.alerting import coil, report
from support.command import fleetlens

DAY = 86_400
MOMENT = datetime(2025, 3, 14, 15, 4, tzinfo=UTC).timestamp()


@pytest.fixture
def listed(tmp_path):
    with Database.in_folder(tmp_path) as database:
        import_machines(database, ListFile(b"machine,site\nVM-1,Depot", "m.csv"))
        set_site_timezone(database, "Depot", "UTC")
        yield database


def add(database, text, **spelling):
    return import_vends(database, ListFile(text.encode(), "vends.csv"), spelling=Spelling(**spelling))


def add_rows(database, rows):
    """Each is a machine, a slot, days after MOMENT and a result."""
    lines = (f"{machine},{slot},{MOMENT + days * DAY:.0f},{result}" for machine, slot, days, result in rows)
    return add(database, "\n".join(["machine,slot,time,result", *lines]))


def stored(database):
    with database.read() as connection:
        return connection.scalars(select(vends.c.at).order_by(vends.c.at)).all()


def seen(machine, slot, label, days, **facts):
    return coil(machine, slot, label, at=MOMENT + days * DAY, **facts)


def table(finding):
    return {rate.rest: (rate.failures, round(rate.out_of, 3)) for rate in finding.rates if rate.slots}


@pytest.mark.parametrize(
    "written",
    [
        *("2025-03-14 15:04", "2025-03-14T15:04:00.000Z", "2025/03/14 23:04:00 +08:00", "1741964640"),
        *(
            "14/03/2025 15:04",
            "3/14/25 3:04 PM",
            "14.03.2025, 15:04",
            "14-Mar-25 15:04:00",
            "15:04 14/3/2025",
        ),
        "45730.627777778",
        "Friday, March 14, 2025 at 3:04 p.m.",
    ],
)
def test_a_time_reads_the_same_however_it_is_written(listed, written):
    add(listed, f"Machine;Selection;Date/Time\nvm-1;A1;{written}")
    assert stored(listed) == [MOMENT]


def test_a_workbook_may_keep_the_day_and_the_time_apart(listed, tmp_path):
    book = Workbook()
    book.active.append(["Machine", "Coil", "Date", "Time"])
    book.active.append(["VM-1", 12, datetime(2025, 3, 14), time(15, 4)])
    book.save(file := tmp_path / "vends.xlsx")
    import_vends(listed, ListFile(file.read_bytes(), "vends.xlsx"))
    assert stored(listed) == [MOMENT]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("01/02/2025 10:00,failed", "01/02/2025 can be read two ways.*--dates"),
        ("13/02/2025 10:00,failed\nVM-1,A1,02/14/2025 10:00,failed", "disagree"),
        ("2025-03-14,failed", "no time of day"),
        ("14 March 10:00,failed", "not a date and time"),
        ("2025-03-14 10:00 EST,failed", "not a date and time"),
        ("2125-03-14 10:00,failed", "in the future"),
        ("2025-03-14 10:00,E42", "--result 'E42=failed'"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cure(listed, rows, cause):
    with pytest.raises(FleetlensError, match=cause):
        add(listed, f"machine,slot,time,result\nVM-1,A1,{rows}")
    assert stored(listed) == []


def test_a_repeated_list_adds_nothing_even_after_its_zone_is_put_right(database):
    report(database, coil("VM-1"))
    text = "machine,slot,time,result\n" + "VM-1,A1,01/02/2025 10:00,Refunded\n" * 2
    text += "VM-1,A1,01/02/2025 10:00,E0\nVM-1,A1,01/02/2025 10:00,Declined\nVM-9,A1,01/02/2025 10:00,jam"
    spelling = {"dates": "dmy", "results": {"e0": "sold"}, "timezone": "UTC"}
    first = add(database, text, **spelling)
    assert first.added == {"failed vend": 2, "good vend": 1}
    assert "1 row of machines that are not known: VM-9" in str(first)
    assert add(database, text, **spelling).summary == "Read 5 rows: nothing new."
    assert add(database, text, **spelling | {"timezone": "Asia/Manila"}).added == {}
    assert stored(database) == [datetime(2025, 2, 1, 2, tzinfo=UTC).timestamp()] * 3


def test_each_vend_is_judged_by_where_its_coil_rested_then(database):
    report(
        database,
        seen("VM-1", "010", "Up", 3, tip_degrees=359.8),
        seen("VM-1", "010", "Down", 1, tip_degrees=170),
        seen("VM-1", "010", "Unsure", 1.5),
        seen("VM-1", "A2", "Down", 0, side="left"),
        seen("VM-1", "A2", "Up", 0.5),
        coil("VM-2"),
    )
    with database.write() as connection:
        connection.execute(coils.update().filter_by(slot="010").values(home_degrees=10))
    failures = [("VM-1", "10", day, "failed") for day in (0, 2, 4, 12)] + [("VM-1", "a2", 1, "jam")]
    add_rows(database, [*failures, ("VM-1", "Z9", 1, "jam")])
    rename_machine(database, "VM-1", "VM-2", "Office", merging=True)
    evidence = weigh_evidence(database)
    placement, distance = evidence.findings
    assert placement.basis == "slot-days"
    # A2 is Down until its left coil's reading is a week old, and then Up by its right one's.
    assert table(placement) == {"Down": (2, 2 + 7), "Up": (1, 7 + 0.5)}
    assert table(distance) == {"0 to 15 degrees": (1, 7), "90 to 180 degrees": (1, 2)}
    assert evidence.unplaced == 3
    assert placement.conclusion.startswith("Too little to tell, from 3 failures")


def test_the_command_says_for_each_model_whether_down_predicts_failures(listed, tmp_path):
    import_machines(listed, ListFile(b"machine,model\nVM-1,X1\nVM-2,X2", "m.csv"))
    places = [(machine, slot, ["Up", "Down"][slot % 2]) for machine in ("VM-1", "VM-2") for slot in range(20)]
    report(listed, *(seen(machine, str(slot), label, 0) for machine, slot, label in places))
    failing = {("VM-1", "Up"): 1, ("VM-1", "Down"): 8, ("VM-2", "Up"): 5, ("VM-2", "Down"): 5}
    add_rows(
        listed,
        [
            (machine, slot, 1 + n / 100, "failed" if n < failing[machine, label] else "OK")
            for machine, slot, label in places
            for n in range(50)
        ],
    )
    one, other = map(
        json.loads, fleetlens("rule", "evidence", "--json", "--data", tmp_path).stdout.splitlines()
    )
    assert (one["model"], one["basis"], other["comparison"]["verdict"]) == ("X1", "vends", "no difference")
    assert one["conclusion"].startswith("It predicts failures: coils resting Down failed 8.0 times as often")
    down = one["rates"][2]
    assert (down["failures"], down["out_of"]) == (80, 500)
    assert (down["low"], down["high"]) == pytest.approx((130.5, 194.7), abs=0.1)  # Wilson's, by hand


@pytest.mark.parametrize("spread", [0.0, 1.5])
def test_with_no_true_difference_few_fleets_are_told_of_one_even_where_slots_vary(spread):
    rng, out_of = np.random.default_rng(1), np.full(60, 200.0)

    def group():
        chances = np.minimum(0.01 * rng.lognormal(0, spread, 60), 1)
        return Tally.of(rng.binomial(200, chances).astype(float), out_of, True)

    verdicts = [compare(group(), group()).verdict for _ in range(1000)]
    assert verdicts.count("more") + verdicts.count("less") < 80


def test_with_no_vends_it_says_how_to_add_some(database):
    assert "import vends" in weigh_evidence(database).caveat
