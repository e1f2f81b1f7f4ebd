"""What only a real browser shows: forms and taps while things change under them, filters, and layout."""

import re

from playwright.sync_api import expect

from fleetlens_backend.access import accounts
from fleetlens_backend.learning import rollout
from fleetlens_backend.vending.machines import list_machines, update_machine
from support.browser import card, visit

PASSWORD = "correct horse"


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_a_password_changes_only_for_the_account_that_was_chosen(browser, served):
    for name in ("north", "south"):
        accounts.add_account(served.database, name, PASSWORD)
    with visit(browser, f"{served.url}/settings?show=accounts") as page:
        choose(page, "Account", "south")
        page.get_by_role("textbox", name="New password").fill("another one")
        accounts.add_account(served.database, "east", PASSWORD)
        page.get_by_role("button", name="Change it").click()
        expect(page.get_by_text("Changed the password of")).to_contain_text("south")

        page.get_by_role("textbox", name="New password").fill("a third one")
        page.get_by_role("button", name="Change it").click()
        expect(page.get_by_text("Choose an account.")).to_be_visible()
    assert accounts.sign_in(served.database, "east", PASSWORD)
    assert accounts.sign_in(served.database, "south", "another one")


def test_editing_a_machine_keeps_what_was_changed_elsewhere_meanwhile(browser, served):
    with visit(browser, f"{served.url}/machine?machine=VM-1") as page:
        page.get_by_role("button", name="Edit").click()
        page.get_by_role("textbox", name="Site").fill("Harbour")
        update_machine(served.database, "VM-1", route="South")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Harbour · ")).to_be_visible()
    machine = list_machines(served.database)[0]
    assert (machine.site, machine.route) == ("Harbour", "South")


def test_two_taps_on_roll_back_withdraw_one_model_and_an_answered_tap_is_not_sent_again(browser, served):
    for name in ("spiral-1", "spiral-2", "spiral-3"):
        rollout.publish(served.database, name.encode(), "spiral", name)
    with visit(browser, "about:blank") as page:
        sent = []
        page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
        page.goto(f"{served.url}/units?show=models")
        page.get_by_text("Roll back").click()
        page.locator(".menu button").evaluate("button => { button.click(); button.click() }")
        expect(page.get_by_text("Withdrew")).to_contain_text("Withdrew spiral-3. Units go back to spiral-2")

        sent.clear()
        page.get_by_text("Roll back").click()
        page.get_by_role("button", name="Withdraw spiral-2").click()
        expect(page.get_by_text("Withdrew spiral-2")).to_be_visible()
        taps = b"".join(frame for frame in sent if b"roll_back" in frame)
        assert b"spiral-2" in taps
        assert b"spiral-3" not in taps
    assert rollout.last_published(served.database) == {"spiral": "spiral-1"}


def test_filters_changed_at_once_all_reach_the_list_and_the_address(browser, served):
    with visit(browser, f"{served.url}/machine") as page:
        expect(card(page, "3 machines")).to_be_visible()
        page.get_by_role("searchbox").press_sequentially("vm")
        page.get_by_role("combobox", name="Site").evaluate(
            """site => {
              for (const [box, value] of [[site, "Station"], [site.form.route, "South"]]) {
                box.value = value
                box.dispatchEvent(new Event("input", {bubbles: true}))
              }
            }"""
        )
        expect(card(page, "1 machine")).to_contain_text("VM-3")
        expect(page).to_have_url(f"{served.url}/machine?search=vm&site=Station&route=South")

        page.go_back()
        expect(card(page, "2 machines")).to_contain_text("VM-1")
        expect(page.get_by_role("combobox", name="Route")).to_have_value("")

        page.goto(f"{served.url}/?route=West")
        expect(page.get_by_text(re.compile("There is no route .West."))).to_be_visible()
        expect(card(page, "Machines to visit")).not_to_contain_text("VM-1")
        page.get_by_role("link", name="Show all routes").click()
        expect(card(page, "Machines to visit")).to_contain_text("VM-1")
