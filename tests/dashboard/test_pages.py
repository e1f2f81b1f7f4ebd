"""Every page, run without a browser."""

import csv
import io
import re
import time
import tomllib
from datetime import UTC, datetime, timedelta
from html import unescape
from urllib.parse import parse_qsl
from zipfile import ZipFile

import pytest

from fleetlens_backend.access.accounts import list_accounts
from fleetlens_backend.alerts.technicians import list_technicians, save_technician
from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.learning import review, rollout
from fleetlens_backend.packing.lots import list_lots
from fleetlens_backend.vending.machines import list_machines, update_machine
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard import panels, taps
from fleetlens_dashboard.session import Viewer
from fleetlens_dashboard.views import units
from fleetlens_dashboard.views.review import ReviewQueue
from fleetlens_dashboard.web.tables import FOR_EVERYONE, FOR_OPERATORS, TableRequest
from support.pages import checked, html_of, opened, tapped, text_of, widget
from support.small_fleet import AWKWARD

TECHNICIAN = Viewer("north", is_operator=False, signed_in=True, technician="North route")
PAGES = {
    "fleet": ("2 of 3 machines", "No machines yet"),
    "fleet?search=vm-3": ("VM-3", "No machine matches"),
    "incidents": ("Turn 150° counter-clockwise", "Nothing to fix"),
    "incidents?show=mine&technician=North+route": ("On the routes of North route", "Whose incidents?"),
    "incidents?show=overdue&page=99": ("VM-2 · A2", "Nothing is overdue"),
    "incidents?show=resolved": ("VM-1 · B1", "Nothing has been resolved yet"),
    "incidents?show=record": ("Time to fix 30 min", "No coil has come back"),
    "incidents?incident=5": (AWKWARD, "There is no such incident"),
    "machine": ("Unknown", "No machines yet"),
    "machine?show=approve": ("2 of 4 coils at risk", "Nothing to approve"),
    "machine?show=retired": ("No machine is retired", "No machine is retired"),
    "round": ("South 1 1 1 overdue", "Nowhere to go today"),
    "round?route=North": (AWKWARD, "There is no route"),
    "machine?machine=VM-1": ("Fine 1 At risk 2", "There is no such machine"),
    "lines": ("First class 60% 6 fruit", "No mango lines yet"),
    "lines?line=Line+1": (f"Lot L-1 · {AWKWARD}", "There is no such line"),
    "units": ("<b>Turn</b>", "No units yet"),
    "units?search=degraded": ("1 unit", "No unit matches"),
    "units?show=models": ("Model versions", "No unit has named its model yet"),
    "units?unit=vm-2": (f"Camera: {AWKWARD}", "There is no such unit"),
    "review": ("Coils 2", "Nothing to review"),
    "settings": ("No address", "No technicians yet"),
    "settings?show=routes": ("South No technician 2", "No sites yet"),
    "settings?show=rules": ("No rules yet", "No rules yet"),
    "settings?show=import": ("What the file needs", "What the file needs"),
    "settings?show=cultivars": ("Cultivars", "Cultivars"),
    "settings?show=changes": ("Changes", "Nothing has been changed yet"),
    "settings?show=accounts": ("No accounts yet", "No accounts yet"),
}


def test_an_empty_fleet_explains_itself_on_every_page(empty):
    for address, (_, words) in PAGES.items():
        assert words in text_of(opened(address)), address


def test_every_page_shows_peoples_text_as_text_and_every_table_downloads(small):
    downloaded = set()
    for address, (words, _) in PAGES.items():
        page = opened(address)
        assert words in text_of(page), address
        assert '<img src="/x.png">' not in html_of(page)
        assert not any(AWKWARD in element.value for element in page.markdown)
        for name, query in re.findall(r'href="./tables/([\w-]+).csv\??([^"]*)"', html_of(page)):
            ask = TableRequest(dict(parse_qsl(unescape(query))), time.time())
            rows = list(csv.reader(io.StringIO((FOR_EVERYONE | FOR_OPERATORS)[name](ask))))
            assert len(rows) > 1, name
            assert not any(cell.startswith("=") for row in rows for cell in row)
            downloaded.add(name)
    assert len(downloaded) > 15


def test_a_technician_is_added_tested_and_edited_without_the_address_showing(small, webhook):
    page = opened("settings")
    widget(page.text_input, "Name").set_value("South route")
    page.text_area[0].set_value("not an address")
    assert "address" in text_of(checked(widget(page.button, "Save").click())).rpartition("Latest alerts")[2]
    page.text_area[0].set_value(f"{webhook.url}/secret-token")
    page.multiselect[0].set_value(["South"])
    assert "secret-token" not in html_of(checked(widget(page.button, "Save").click()))

    page = opened("settings?edit=South+route")
    widget(page.text_input, "Quiet hours").set_value("22:00-06:00")
    checked(widget(page.button, "Save").click())
    saved = list_technicians(small)[1]
    assert (saved.routes, len(saved.channels), saved.quiet_hours) == (("South",), 1, "22:00-06:00")

    widget(page.text_input, "Address").set_value("ntfys://ntfy.example.com/south")
    checked(widget(page.button, "Add the address").click())
    both = list_technicians(small)[1].channels
    assert len(both) == 2
    tapped(page, "settings-addresses", "remove_address", "South route", saved.channels[0])
    assert set(list_technicians(small)[1].channels) == set(both) - set(saved.channels)


def test_a_tap_acts_once_whichever_session_or_process_it_reaches(small, webhook):
    save_technician(small, "North route", addresses=[webhook.url])
    tap = ("settings-technicians", "test", "North route")
    assert "Sent a test" in text_of(tapped(opened("settings"), *tap, tap_id=f"{taps.PROCESS} 1"))
    tapped(opened("settings"), *tap, tap_id=f"{taps.PROCESS} 1")
    assert "has restarted" in text_of(tapped(opened("settings"), *tap, tap_id="an-earlier-process 1"))
    assert len(webhook.posts) == 1


def test_rolling_back_withdraws_only_the_version_that_was_seen(small):
    for name in ("spiral-1", "spiral-2"):
        rollout.publish(small, name.encode(), "spiral", name)
    page = opened("units?show=models")
    assert "Withdrew spiral-2" in text_of(tapped(page, "versions", "roll_back", "spiral", "spiral-2"))
    assert "Nothing was withdrawn" in text_of(tapped(page, "versions", "roll_back", "spiral", "spiral-2"))
    assert rollout.last_published(small) == {"spiral": "spiral-1"}


def test_editing_a_technician_keeps_what_was_changed_elsewhere_meanwhile(small):
    page = opened("settings?edit=North+route")
    widget(page.text_input, "Quiet hours").set_value("22:00-06:00")
    save_technician(small, "North route", routes=["South"], supervisor=True)
    checked(widget(page.button, "Save").click())
    [saved] = list_technicians(small)
    assert (saved.routes, saved.supervisor, saved.quiet_hours) == (("South",), True, "22:00-06:00")


def test_a_bookmark_matches_in_any_letter_case_and_says_what_is_gone(small):
    assert "2 machines" in text_of(opened("machine?route=south"))
    for address in ("fleet?site=Pier", "machine?route=Pier", "incidents?show=mine&technician=Pier"):
        words = text_of(opened(address))
        assert re.search("There is no (site|route|technician) “Pier”", words)
        assert "VM-" not in words


def test_an_import_changes_nothing_until_its_preview_is_accepted(small):
    page = opened("settings?show=import")
    checked(
        page.file_uploader[0].set_value(("list.csv", b"Machine;Slot;Side\nVM-9;010;middle\n", "text/csv"))
    )
    assert "row 2" in text_of(page)
    checked(page.file_uploader[0].set_value(("list.csv", b"Machine;Slot\nVM-9;010\n", "text/csv")))
    assert "would add 1 machine" in text_of(page)
    assert len(list_machines(small)) == 3
    checked(widget(page.button, "Import").click())
    assert len(list_machines(small)) == 4


def test_a_list_that_replaces_shows_each_row_and_imports_only_what_was_shown(small):
    page = opened("settings?show=import")
    page.checkbox[0].check()
    checked(
        page.file_uploader[0].set_value(("list.csv", b"machine,route\nVM-1,West\nVM-2,South", "text/csv"))
    )
    assert re.search("Machine VM-3 Retired .*Machine VM-1 Changed route North to West", text_of(page))
    update_machine(small, "VM-4", create=True)
    assert "Machine VM-4 Retired" in text_of(checked(widget(page.button, "Import").click()))
    assert len(list_machines(small)) == 4
    checked(widget(page.button, "Import").click())
    assert [machine.route for machine in list_machines(small)] == ["West", "South"]


def test_a_list_of_units_is_previewed_then_enrolled_and_its_files_are_offered(small, tmp_path):
    folder = BrokerFolder(tmp_path)
    folder.advertise([folder.secure_address("fleet.example.com", 8883)], ours=True)
    page = opened("settings?show=import")
    checked(widget(page.radio, "It is a list of").set_value("Units"))
    listed = ("units.csv", b"Unit;Machine;Route\nvm-9;vm-2;\nvan;;North\n", "text/csv")
    checked(page.file_uploader[0].set_value(listed))
    assert re.search("Unit van Added kind handheld route North.*would add 2 units", text_of(page))
    assert folder.accounts.units() == []
    checked(widget(page.button, "Import").click())
    assert folder.accounts.units() == ["van", "vm-9"]
    assert (list_edits(small)[0].by, list_edits(small)[0].detail) == ("Operator", "vm-9, van")
    with ZipFile(io.BytesIO(page.session_state["unit_files"][1])) as archive:
        unit = tomllib.loads(archive.read("vm-9.toml").decode())
    assert (unit["machine"], unit["brokers"][0].startswith("mqtts://vm-9:")) == ("VM-2", True)
    assert not page.file_uploader
    checked(widget(page.button, "I have saved them").click())
    assert "unit_files" not in page.session_state


def test_imported_vends_become_evidence_beside_the_rules(small):
    page = opened("settings?show=import")
    checked(widget(page.radio, "It is a list of").set_value("Vends"))
    vends = f"machine,slot,time\nVM-2,A2,{datetime.now(UTC) - timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"
    checked(page.file_uploader[0].set_value(("vends.csv", vends.encode(), "text/csv")))
    checked(widget(page.button, "Import").click())
    assert re.search(
        "Snack: failed vends by placement Too little.* Down 1 ", text_of(opened("settings?show=rules"))
    )


def test_routes_and_accounts_are_saved_from_their_forms(small):
    page = opened("settings?show=routes")
    widget(page.selectbox, "Route").set_value("North")
    page.multiselect[0].set_value(["Station"])
    checked(widget(page.button, "Move them").click())
    assert [machine.route for machine in list_machines(small)] == ["North", "South", "North"]

    page = opened("settings?show=accounts")
    widget(page.text_input, "Name").set_value("north")
    widget(page.text_input, "Password").set_value("correct horse")
    checked(widget(page.button, "Add the account").click())
    assert [(account.name, account.role) for account in list_accounts(small)] == [("north", "technician")]


def test_a_technician_is_neither_offered_nor_allowed_an_operators_actions(small, monkeypatch):
    monkeypatch.setattr(panels, "viewer_of", lambda _headers: TECHNICIAN)
    page = opened("lines?line=Line+1")
    assert not page.button
    assert "Close this lot" not in text_of(page)
    assert "Only an operator can do that" in text_of(tapped(page, "line", "close_lot", "L-1"))
    assert list_lots(small)[0].closed_at is None
    page = opened("units?unit=vm-1")
    assert not re.search("Retire|Camera view", text_of(page))
    for address, *tap in (
        ("units?unit=vm-1", "unit", "ask_view", "vm-1"),
        ("units?unit=vm-1", "unit", "retire", "unit", "vm-1"),
        ("fleet", "fleet", "merge", "VM-1", "VM-2"),
        ("machine?show=approve", "unapproved", "approve", "VM-1"),
    ):
        assert "Only an operator can do that" in text_of(tapped(opened(address), *tap)), tap
    for action, arguments in (
        (units.roll_back, ["spiral", "spiral-1"]),
        (ReviewQueue("spiral").judge, ["1", "Up"]),
    ):
        with pytest.raises(FleetlensError, match="Only an operator"):
            action(TECHNICIAN, *arguments)


def test_one_tap_reviews_a_picture_and_a_slip_can_be_changed(small):
    pending, operator = ReviewQueue("spiral"), Viewer("office", is_operator=True, signed_in=True)
    [sample] = [picture for picture in pending.load(0)["pictures"] if picture.sample]
    pending.judge(operator, str(sample.id), "Up")
    shown = pending.load(0)
    assert (len(shown["pictures"]), shown["accuracy"][0].share) == (1, 0)
    pending.judge(operator, str(shown["last"].id), "Down")
    assert review.field_accuracy(small)[0].share == 1


def test_a_dials_hand_points_where_the_tip_is(small):
    hands = re.findall(r'class="hand" transform="rotate\((\d+)\)"', html_of(opened("machine?machine=VM-1")))
    assert set(hands) == {"150", "180", "0"}  # A1 at its angle; A2 and B1 in the middle of Down and Up
