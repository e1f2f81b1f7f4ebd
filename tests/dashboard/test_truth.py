"""The pages say only what is known."""

import re
import time

import pytest

from fleetlens_backend.alerts.log import alert_states
from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.fleet.scope import EVERYTHING, Scope
from fleetlens_backend.records.importing import ListFile, import_machines
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.vending.machines import update_machine
from fleetlens_dashboard.views import fleet as fleet_view
from support.alerting import alerting
from support.pages import html_of, opened, text_of
from support.programs import eventually
from support.small_fleet import SmallFleet
from support.webhook import Webhook


@pytest.fixture
def site(empty):
    return SmallFleet(empty)


def test_trays_are_drawn_only_where_they_are_known(site):
    for header, row, trays in (("", "", 0), (",tray", ",{tray}", 6)):
        rows = [f"Big,{slot}{row.format(tray=(slot + 9) // 10)}" for slot in range(1, 61)]
        import_machines(
            site.database, ListFile("\n".join([f"machine,slot{header}", *rows]).encode(), "list.csv")
        )
        html = html_of(opened("machine?machine=Big"))
        assert html.count('class="tray"') == trays
        assert re.findall(r'aria-label="(\d+): ', html) == [str(slot) for slot in range(1, 61)]


def test_a_machine_is_not_fine_while_a_closed_coil_rests_at_risk(site):
    for slot in ("A1", "A2", "A10", "B1"):
        site.scan("VM-3", slot, "Down")
    with site.database.write() as connection:  # as 0.1.0 closed them, teaching nothing
        closed = {"state": "resolved", "resolved_at": site.now, "resolution": "fine as it is"}
        connection.execute(incidents.update().values(closed))
    words = text_of(opened("machine?search=VM-3"))
    assert "4 closed, not fixed" in words
    assert "Fine" not in words


def test_a_unit_with_no_clock_makes_nothing_decades_old(site):
    reading = {"kind": "spiral", "machine": "VM-3", "slot": "A1", "label": "Down", "at": 90}
    site.send("handheld", 0, [reading | {"time_unsure": True}])
    for address in ("fleet", "incidents", "incidents?incident=7", "machine", "machine?machine=VM-3"):
        words = text_of(opened(address))
        assert "VM-3" in words
        assert not re.search(r"\d{3} days|1970", words), address


def test_an_alert_that_fails_or_has_nobody_to_reach_says_so_wherever_it_appears(site, webhook):
    save_technician(site.database, "North route", addresses=[webhook.url])
    assert "Nobody is being told of alerts for line Line 1, route South." in text_of(opened("banners"))

    with Webhook() as broken:
        broken.status = 500
        save_technician(site.database, "South", routes=["South"], addresses=[broken.url])
        with alerting(site.database):
            eventually(lambda: alert_states(site.database, [4, 5]) == {4: "failing", 5: "sent"})
    assert "route South (its addresses are failing)" in text_of(opened("banners"))
    for address, words in {
        "fleet": "Alert failing",
        "incidents": "Alert failing",
        "incidents?incident=4": "Failing",
        "incidents?incident=5": "Sent",
    }.items():
        assert words in text_of(opened(address)), address


def test_a_retired_slot_leaves_the_cabinet_and_is_named_if_it_is_seen_again(site):
    listed = b"machine,slot\nVM-1,A1\nVM-2,A2\nVM-3,A1"
    import_machines(site.database, ListFile(listed, "list.csv"), replace=True)
    site.scan("VM-1", "A2", "Down", ago=-30)
    page = opened("machine?machine=VM-1")
    assert "Retired, but seen since: A2." in text_of(page)
    assert html_of(page).count('class="coil ') == 1
    assert "1 of 1" in text_of(opened("machine?search=VM-1"))


def test_quiet_hours_are_shown_with_their_zone(site):
    save_technician(site.database, "North route", quiet_hours="22-6", timezone="Asia/Manila")
    assert "quiet 22:00-06:00 (Asia/Manila)" in text_of(opened("settings"))


def test_the_round_goes_by_site_and_ticks_off_what_is_fixed(site):
    site.scan("VM-3", "B1", "Down")
    words = text_of(opened("round?route=south"))
    assert re.search("2 machines to visit.*École VM-2 Overdue A2 Crisps Turn.*Station VM-3 B1", words)
    site.scan("VM-2", "A2", "Up", ago=-1)
    assert re.search("1 machine to visit.*Station VM-3.*VM-2 Done ✓ A2", text_of(opened("round?route=South")))


def test_a_large_fleets_coils_are_counted_again_after_a_while_and_a_small_ones_always(small, monkeypatch):
    def machines_at(now):
        return fleet_view.load(EVERYTHING, {}, now)["coverage"].machines

    now = time.time()
    assert machines_at(now) == 3
    update_machine(small, "VM-4", create=True)
    assert machines_at(now) == 4
    monkeypatch.setattr(fleet_view, "MANY_COILS", 1)
    monkeypatch.setattr(fleet_view, "_counts", {})
    assert machines_at(now) == 4
    update_machine(small, "VM-5", create=True)
    assert (machines_at(now + 9), machines_at(now + 10)) == (4, 5)
    assert fleet_view.load(Scope("vm-5"), {}, now + 10)["coverage"].machines == 1
