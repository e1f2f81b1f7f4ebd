"""Three people use one demo, in Chromium."""

import csv
import re

import pytest
from playwright.sync_api import expect

from fleetlens_broker.address import BrokerAddress
from fleetlens_core.messages.topics import Up, topic
from support.browser import PHONE, card, chromium, fits_its_width, visit
from support.command import Running, exported
from support.links import coil_message, connected, receive


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    data = tmp_path_factory.mktemp("demo")
    with Running("demo", "--port", 0, "--data", data) as running:
        running.data, running.url = data, running.named("dashboard")
        yield running
        assert "Traceback" not in running.output


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def download(page, link):
    with page.expect_download() as waiting:
        link.click()
    with waiting.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_operators_morning(browser, demo):
    with visit(browser, demo.url) as page:
        expect(page.get_by_text(re.compile("^Live"))).to_be_visible()
        expect(card(page, "Mango lines today")).to_contain_text(re.compile(r"Line 1.*First class \d+%", re.S))
        visits = card(page, "Machines to visit")
        expect(visits).to_contain_text("VM-212")

        page.get_by_role("combobox", name="Site").select_option("Science Park")
        expect(visits).not_to_contain_text("VM-212")
        rows = download(page, visits.get_by_role("link", name="CSV"))
        assert {row["site"] for row in rows} == {"Science Park"}
        slots = [row["slot"] for row in rows if row["machine"] == "VM-203"]

        visits.get_by_role("link", name="VM-203").click()
        expect(card(page, "Cabinet").get_by_role("link", name="At risk")).to_have_count(len(slots))
        expect(page).to_have_url(f"{demo.url}/machine?machine=VM-203")
        page.get_by_text("Service mode").click()
        page.get_by_role("button", name="For 2 hours").click()
        expect(page.get_by_text("In service mode until")).to_be_visible()

        page.go_back()
        expect(visits.get_by_role("row").filter(has_text="VM-203")).to_contain_text("Service mode")
        page.get_by_role("link", name="open incident").click()
        row = card(page, "Open incidents").get_by_role("row").filter(has_text=f"VM-203 · {slots[0]}")
        row.get_by_text("Close").click()
        row.get_by_role("button", name="Pusher fitted").click()
        expect(row).to_have_count(0)
        page.get_by_role("link", name="Resolved").click()
        expect(card(page, "Resolved incidents")).to_contain_text("Operator · pusher fitted")
        expect(page).to_have_url(re.compile(r"site=Science(\+|%20)Park"))


def test_a_technician_goes_from_the_alert_to_a_fix_on_a_phone(browser, demo):
    slot, link = demo.wait_for(r"Alert: VM-211 .*: (\w+) is at risk(?:\n .*)*?\n +(http\S+)").groups()

    def unresolved():
        rows = exported("incidents", "--data", demo.data)
        return [row["state"] for row in rows if row["machine"] == "VM-211" and row["state"] != "resolved"]

    with visit(browser, link, PHONE) as page:
        expect(page.get_by_role("heading", name=f"VM-211 · {slot}")).to_be_visible()
        expect(page.get_by_text(re.compile(r"Turn \d+° .*clockwise"))).to_be_in_viewport()
        expect(card(page, "Who was told")).to_contain_text(re.compile("South route.*Sent", re.S))
        assert fits_its_width(page)
        assert unresolved() == ["open"]

        page.get_by_role("button", name="Acknowledge").tap()
        expect(card(page, "History")).to_contain_text("Acknowledged by Operator")

        with connected(BrokerAddress.parse(demo.named("broker")), "fleetlens/v1/spare/receipts") as handheld:
            handheld.publish(topic("spare", Up.READINGS), coil_message("VM-211", "Up", slot=slot))
            receive(handheld)
        expect(page.get_by_text("A rescan shows it fixed")).to_be_visible()
        assert unresolved() == []


def test_a_line_manager_goes_from_opening_a_lot_to_its_pack_out(browser, demo):
    with visit(browser, f"{demo.url}/lines") as page:
        page.get_by_role("link", name="Line 1").click()
        page.get_by_role("button", name="Open a lot").click()
        page.get_by_label("Lot", exact=True).fill("0042")
        page.get_by_label("Grower").fill("Story Farm")
        board = page.locator('[aria-label="Now"]')  # behind the form, where roles are hidden
        expect(board).not_to_have_text(board.text_content())
        expect(page.get_by_label("Grower")).to_have_value("Story Farm")
        expect(page.get_by_label("Grower")).to_be_focused()
        page.get_by_role("button", name="Open the lot").click()

        expect(board).to_contain_text("Lot 0042 · Story Farm")
        expect(board).to_contain_text(re.compile(r"([3-9]|\d\d)in this lot"))
        board.get_by_text("Close this lot").click()
        board.get_by_role("button", name="Close 0042 now").click()

        row = card(page, "Lots").get_by_role("row").filter(has_text="Story Farm")
        expect(row).to_contain_text("Final")
        rows = download(page, row.get_by_role("link", name="Pack-out"))
    counts = {row["grade"]: int(row["count"]) for row in rows if row["grade"] not in ("Gap", "Length")}
    [lot] = [lot for lot in exported("lots", "--data", demo.data) if lot["lot"] == "0042"]
    assert counts.pop("Total") == sum(counts.values()) == int(lot["total"]) >= 3
    assert {row["state"] for row in rows} == {"final"}
