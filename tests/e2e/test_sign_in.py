import re

from playwright.sync_api import expect

from fleetlens_backend.access.accounts import add_account, remove_account
from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.incident_queries import get_incident, newest_incidents
from support.browser import PHONE, card, chromium, dashboard, visit
from support.small_fleet import AWKWARD, SmallFleet

PASSWORD = "correct horse"


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_an_alerts_link_opens_after_signing_in_until_the_account_is_removed(tmp_path):
    database = Database.in_folder(tmp_path)
    SmallFleet(database)
    add_account(database, "north", PASSWORD, "technician", "North route")
    [incident] = [one for one in newest_incidents(database) if one.product == AWKWARD]
    with (
        dashboard(database, sign_in=True) as server,
        chromium() as browser,
        visit(browser, f"{server.url}/incidents?incident={incident.id}", PHONE) as page,
    ):
        sign_in(page, "north", "a wrong guess")
        expect(page.get_by_role("alert")).to_contain_text("do not match")
        sign_in(page, "North ")
        expect(page.get_by_text(f"{AWKWARD} · Station")).to_be_visible()
        expect(page.get_by_text("The backend is not running")).to_be_visible()

        page.reload()
        page.get_by_role("button", name="Acknowledge").tap()
        expect(card(page, "History")).to_contain_text("Acknowledged by north")
        assert get_incident(database, incident.id).acknowledged_by == "north"

        page.get_by_test_id("stMain").get_by_role("link", name="Incidents").tap()
        mine = card(page, "On the routes of North route")
        expect(mine.get_by_role("link", name="VM-")).to_have_text(["VM-1 · A1", "VM-1 · A2"])
        page.get_by_test_id("stExpandSidebarButton").tap()
        expect(page.get_by_test_id("stSidebarNavLink").last).to_contain_text("Units")
        page.get_by_role("button", name="Sign out").tap()

        sign_in(page, "north")
        expect(card(page, "Machines to visit")).to_be_visible()
        remove_account(database, "north")
        expect(page).to_have_url(re.compile("/sign-in"))
