"""What only a real browser shows: forms and taps while things change under them, filters, and layout."""

import re

from playwright.sync_api import expect

from fleetlens_backend.access import accounts
from fleetlens_backend.alerts.technicians import list_technicians
from fleetlens_backend.learning import rollout
from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_backend.vending.machines import list_machines, update_machine
from support.browser import NARROW, card, fits_its_width, visit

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


def test_a_rename_goes_from_its_form_to_its_question(browser, served):
    with visit(browser, f"{served.url}/machine?machine=vm-1") as page:
        page.get_by_role("button", name="Rename").click()
        page.get_by_role("textbox", name="New name").fill("VM-7")
        page.get_by_role("button", name="See what will change").click()
        page.get_by_role("alertdialog", name="Rename VM-1?").get_by_role("button", name="Rename").click()
        expect(page.get_by_role("heading", name="VM-7")).to_be_visible()
        expect(page.get_by_role("alertdialog")).to_have_count(0)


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


def test_only_the_machines_that_were_ticked_are_approved(browser, served):
    served.scan("VM-3", "A1", "Down", tip_degrees=170)
    with visit(browser, f"{served.url}/machine?show=approve") as page:
        page.get_by_role("checkbox", name="Approve VM-3").check()
        page.get_by_role("button", name="Approve those ticked").click()
        question = page.get_by_role("alertdialog", name="Approve 1 machine?")
        expect(question).to_contain_text("resolved: 1")
        question.get_by_role("button", name="Approve").click()
        expect(card(page, "Machines to approve")).not_to_contain_text("VM-3")
    assert len(newest_incidents(served.database)) == 3


def test_hours_that_are_typed_take_the_browsers_zone(browser, served):
    with visit(browser, f"{served.url}/settings?edit=North+route", timezone_id="Asia/Manila") as page:
        page.get_by_role("textbox", name="Quiet hours").fill("22:00-06:00")
        page.get_by_role("textbox", name="Send the day's round at").fill("07:00")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Saved North route")).to_be_visible()
    [saved] = list_technicians(served.database)
    assert (saved.quiet_hours, saved.morning, saved.timezone) == ("22:00-06:00", "07:00", "Asia/Manila")


def test_sixty_double_slots_and_the_round_suit_a_narrow_phone(browser, served):
    coil = {"kind": "spiral", "machine": "VM-3", "label": "Down", "tip_degrees": 140}
    slots = [f"{tray}{place}" for tray in "ABCDEF" for place in range(1, 11)]
    served.send(
        "handheld", 0, [coil | {"slot": slot, "side": side} for slot in slots for side in ("left", "right")]
    )
    with visit(browser, f"{served.url}/machine?machine=VM-3", NARROW) as page:
        page.get_by_role("link", name="D7 left: At risk").tap()
        advice = page.get_by_role("region", name="Coil D7 left").get_by_text("Turn 140° counter-clockwise")
        expect(advice).to_be_in_viewport(ratio=1)
        widths = page.locator(".coil .dial").evaluate_all("all => all.map(dial => dial.clientWidth)")
        assert len(widths) == 120
        assert min(widths) >= 44
        assert fits_its_width(page)

        page.goto(f"{served.url}/round?route=North")
        expect(card(page, "VM-1")).to_contain_text("Turn 150° counter-clockwise")
        assert fits_its_width(page)
        page.goto(page.get_by_role("link", name="Print").evaluate("link => link.href"))
        expect(card(page, "VM-1")).to_contain_text("Turn 150° counter-clockwise")
