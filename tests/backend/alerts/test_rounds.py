import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from fleetlens_backend.alerts import log
from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.records.importing import ListFile, import_machines
from fleetlens_backend.vending.homes import approve
from fleetlens_backend.vending.rounds import day_round
from fleetlens_core.errors import FleetlensError
from support.alerting import coil, report, told

LIST = b"""machine,site,route,slot,product
VM-1,Depot,North,A1,Crisps
VM-2,Station,North,A1,Nuts
VM-3,Depot,North,A1,Gum
VM-4,Depot,South,A1,Mints
"""


@pytest.fixture
def fleet(database):
    import_machines(database, ListFile(LIST, "list.csv"))
    report(database, *(coil(f"VM-{n}", "A1", tip_degrees=200) for n in range(1, 6)), coil("VM-2", "A10"))
    return database


def outline(sites):
    return [(site.site, [(each.machine, len(each.left)) for each in site.machines]) for site in sites]


def test_a_round_goes_by_site_with_the_most_urgent_first_and_ticks_off_what_is_fixed(fleet):
    now = time.time()
    report(fleet, coil("VM-1", "A1", "Up"), coil("VM-2", "A10", "Up"))
    assert outline(day_round(fleet, now, ["north"], now - 60)) == [
        ("Station", [("VM-2", 1)]),
        ("Depot", [("VM-3", 1), ("VM-1", 0)]),
    ]
    assert outline(day_round(fleet, now, [None], now)) == [(None, [("VM-5", 1)])]
    approve(fleet, ["VM-5"], "Operator")
    assert day_round(fleet, now, [None], now - 60) == []


def test_the_morning_message_comes_once_a_day_in_the_technicians_zone_to_those_who_asked(fleet):
    told(fleet)
    soon = datetime.now(ZoneInfo("Asia/Manila")) + timedelta(hours=2)
    hours = {"morning": f"{soon:%H:%M}", "timezone": "Asia/Manila"}
    save_technician(fleet, "N", routes=["North"], addresses=["json://127.0.0.1:1/n"], **hours)
    save_technician(fleet, "S", routes=["South"], addresses=["json://127.0.0.1:1/s"])
    settings = {"escalate_after": 0, "public_url": "https://fleet.example.com"}
    sent = [told(fleet, hours * 3600, **settings) for hours in (1, 2.1, 2.2, 25, 26.1, 60)]
    assert [len(each) for each in sent] == [0, 1, 0, 0, 1, 0]
    [(who, message)] = sent[1]
    assert (who, message.title) == ("N", "Today's round: 3 machines, 4 coils")
    first, *_, link = message.body.splitlines()
    assert first.startswith("VM-2 at Station: A1 (Nuts) Down, turn 160 CW; A10 Down")
    assert link == "https://fleet.example.com/round?route=North"
    assert log.recent_notices(fleet, 1)[0].about == "The day's round"


def test_a_morning_is_a_time_of_day(database):
    assert save_technician(database, "N", morning="6:30am").morning == "06:30"
    with pytest.raises(FleetlensError, match="time of day"):
        save_technician(database, "N", morning="25:00")
    assert save_technician(database, "N", morning="").morning is None
