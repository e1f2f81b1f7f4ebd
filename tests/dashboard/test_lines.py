"""A packhouse supervisor's jobs, in a browser as narrow as a small phone."""

import re
import time

from playwright.sync_api import expect

from fleetlens_backend.packing.cultivars import list_cultivars, set_cultivar
from fleetlens_backend.packing.lines import list_lines
from fleetlens_backend.packing.lots import edit_lot, list_lots
from fleetlens_backend.store.tables.readings import server
from support.browser import PHONE, card, fits_its_width, visit
from support.pages import agreed, checked, opened, tapped, text_of, widget
from support.small_fleet import AWKWARD

NARROW = PHONE | {"viewport": {"width": 360, "height": 800}}


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_a_lot_is_opened_earlier_closed_earlier_corrected_reported_and_deleted(served, browser):
    served.count("AB", ago=3000)
    served.count("CCC", ago=1000)
    with visit(browser, f"{served.url}/lines?line=Line+1", NARROW) as page:
        press(page, "Open a lot")
        page.get_by_label("Lot", exact=True).fill("L-0")
        page.get_by_text("It opened earlier").click()
        page.get_by_label("Opened at").fill("1h ago")
        page.get_by_label("Closed at").fill("30m")
        press(page, "Open the lot")
        page.get_by_role("link", name="L-0").click()
        expect(card(page, "Pack-out")).to_contain_text("2 fruit")

        press(page, "Edit")
        page.get_by_label("Lot", exact=True).fill("L-00")
        edit_lot(served.database, "Line 1", "L-0", by="Office", grower=AWKWARD)
        page.get_by_label("Closed at").fill("10m")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("Lot L-00 gains 3 fruit")
        press(page, "Save the lot")
        expect(page.get_by_role("heading", name="Lot L-00")).to_be_visible()
        expect(card(page, "Gaps and edits")).to_contain_text("name from L-0 to L-00")
        assert fits_its_width(page)
        with page.expect_popup() as popup:
            page.get_by_role("link", name="Grower's report").click()
        expect(popup.value.get_by_role("heading", level=1)).to_have_text(AWKWARD)
        assert popup.value.evaluate("document.documentElement.scrollWidth") <= 360
        popup.value.close()

        press(page, "Delete")
        expect(page.get_by_role("dialog")).to_contain_text("Unassigned gains 5 fruit")
        press(page, "Delete it")
        press(page, "Close earlier")
        page.get_by_label("Closed at").fill(str(served.now - 1))
        press(page, "Close the lot")
        expect(card(page, "Now")).to_contain_text("No lot is open")
        assert fits_its_width(page)

        page.get_by_role("link", name="Mango lines").last.click()
        press(page, "Grower's report")
        page.get_by_role("combobox").click()
        page.get_by_role("option").click()
        link = page.get_by_role("link", name="As CSV", exact=True)
        expect(link).to_have_attribute("href", re.compile("grower="))
        assert "A First class" in page.request.get(link.evaluate("link => link.href")).text()
    assert [(lot.name, lot.closed_at) for lot in list_lots(served.database)] == [("L-1", served.now - 1)]


def test_a_wall_screen_that_has_lost_the_server_shows_no_rate(served, browser):
    with served.database.write() as connection:
        connection.execute(server.update().values(alive_at=time.time(), connected_at=1))
    with visit(browser, f"{served.url}/lines") as page:
        rate = card(page, "Line 1").locator(".figures .while-live > span")
        expect(rate).to_be_visible()
        page.context.set_offline(True)
        expect(rate).to_be_hidden()


def test_a_line_is_retired_and_brought_back_from_its_page(small):
    page = agreed(tapped(opened("lines?line=Line+1"), "line", "retire", "line", "Line 1"), "line")
    assert (list_lines(small), "Bring back" in text_of(page)) == ({}, True)
    assert "Retired: Line 1" in text_of(opened("lines"))
    agreed(tapped(page, "line", "bring_back", "line", "Line 1"), "line")
    assert list(list_lines(small)) == ["Line 1"]


def test_the_cultivar_form_acts_only_on_what_was_chosen(small):
    set_cultivar(small, "Keitt", any_maturity=False, by="Office")
    page = opened("settings?show=cultivars")
    assert "Choose a cultivar" in text_of(checked(widget(page.button, "Save the cultivar").click()))
    widget(page.selectbox, "Cultivar").set_value("Keitt")
    set_cultivar(small, "Alphonso", any_maturity=False, by="Office")
    assert "Saving regrades 0 fruit" in text_of(checked(page.radio[0].set_value("By appearance alone")))
    checked(widget(page.button, "Save the cultivar").click())
    assert [each.any_maturity for each in list_cultivars(small)] == [False, True]
