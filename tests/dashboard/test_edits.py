"""Approving, renaming, retiring and reopening: each says what it will change, and then does just that."""

import re

import pytest

from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_backend.vending.machines import list_machines, update_machine
from fleetlens_backend.vending.rules import list_rules, set_rule
from support.pages import agreed, checked, html_of, opened, tapped, text_of, widget
from support.small_fleet import SmallFleet


@pytest.fixture
def site(empty):
    return SmallFleet(empty)


def at_risk(site):
    return sorted(f"{one.machine} {one.coil}" for one in newest_incidents(site.database))


def test_an_approved_coil_shows_its_home_and_is_turned_back_to_it(site):
    page = tapped(opened("machine?machine=vm-1&slot=A1"), "machine", "approve", "A1", "right")
    assert "resolved: 1" in text_of(page)
    assert "VM-1 A1" in at_risk(site)

    page = agreed(page, "machine")
    assert "VM-1 A1" not in at_risk(site)
    assert "Home 150° from the top Approved by Operator" in text_of(page)
    assert re.search(r'class="home"[^>]*rotate\(150\)', html_of(page))

    site.scan("VM-1", "A1", "Up", tip_degrees=10)
    for address in ("machine?machine=VM-1", "incidents", "round?route=North"):
        assert "Turn 140° clockwise, to its home" in text_of(opened(address)), address

    page = agreed(tapped(page, "machine", "unapprove"), "machine")
    assert "VM-1 A1" not in at_risk(site)
    assert "Approval undone by Operator" in text_of(page)
    assert "VM-1 Approved A1" in text_of(opened("settings?show=changes"))


def test_an_edit_that_would_now_do_something_else_is_asked_again(site):
    page = tapped(opened("machine?machine=VM-1"), "machine", "approve")
    site.scan("VM-1", "B1", "Down", tip_degrees=180)
    page = agreed(page, "machine")
    assert "Something changed while you were reading" in text_of(page)
    assert {"VM-1 A1", "VM-1 B1"} <= set(at_risk(site))


def test_a_question_is_dropped_on_leaving_its_page(site):
    page = tapped(opened("machine?machine=VM-1"), "machine", "retire", "machine", "VM-1")
    assert "Retire VM-1?" in text_of(page)
    page.query_params["machine"] = "VM-2"
    assert "Retire VM-1?" not in text_of(checked(page))


def test_closing_says_what_it_teaches_and_can_be_undone(site):
    page = opened("incidents?incident=5")
    assert "Pusher fitted The coil is never risky from now on." in text_of(page)
    page = tapped(page, "incident", "close", "5", "pusher fitted")
    assert 'aria-label="A1: Pusher fitted"' in html_of(opened("machine?machine=VM-1"))

    page = agreed(tapped(page, "incident", "reopen", "5"), "incident")
    assert "Reopened by Operator" in text_of(page)
    assert "VM-1 A1" in at_risk(site)

    page = opened("machine?machine=VM-1")
    for change, risky in (("fitted", False), ("fitted", False), ("removed", True)):
        tapped(page, "machine", "pusher", "A1", "right", change)
        assert ("VM-1 A1" in at_risk(site)) == risky


def test_advice_never_sends_a_tip_to_a_risky_placement(site):
    site.scan("VM-3", "A1", "Up", tip_degrees=0)
    set_rule(site.database, None, None, ["Up", "Left"])
    for address in ("machine?machine=VM-3", "incidents?search=VM-3", "round?route=South"):
        assert "Turn 90° clockwise" in text_of(opened(address)), address


def test_a_machine_is_renamed_or_merged_and_answers_to_its_old_name(site):
    for new, words, names in (
        ("VM-7", "Rename VM-1?", ["VM-2", "VM-3", "VM-7"]),
        ("vm-3", "cannot be undone", ["VM-2", "VM-3"]),
    ):
        page = opened("machine?machine=VM-1")
        checked(widget(page.button, "Rename").click())
        widget(page.text_input, "New name").set_value(new)
        widget(page.button, "Rename").click()  # without a browser, a dialog stays open only so
        checked(widget(page.button, "See what will change").click())
        assert words in text_of(page)
        page = agreed(page, "machine")
        assert [machine.name for machine in list_machines(site.database)] == names
        assert f"<h1>{new.upper()}</h1>" in html_of(page)


def test_a_lookalike_name_is_merged_or_kept_with_one_tap(site):
    site.scan("VM-01", "A10", "Down")
    site.scan("VM02", "A1", "Up")
    page = opened("fleet")
    assert "Is VM-01 the listed VM-1 ?" in text_of(page)
    for _ in range(2):
        tapped(page, "fleet", "merge", "VM-01", "VM-1")
    assert "the listed" not in text_of(tapped(page, "fleet", "keep", "VM02"))
    assert "VM-1 A10" in at_risk(site)
    assert len(list_machines(site.database)) == 4


def test_a_retired_machine_leaves_every_view_until_it_reports_or_is_brought_back(site):
    update_machine(site.database, "VM-1", site="Pier")
    page = agreed(tapped(opened("machine?machine=VM-1"), "machine", "retire", "machine", "VM-1"), "machine")
    assert "was retired" in text_of(page)
    views = ("fleet", "machine", "machine?show=approve", "incidents", "incidents?show=record", "units")
    for address in (*views, "round"):
        assert not re.search("VM-1|Pier|North", text_of(opened(address))), address
    assert "vm-1" in text_of(opened("units?show=retired"))

    site.scan("VM-1", "A1", "Down", ago=-3600)
    assert re.search("VM-1 was retired .*, but reported", text_of(opened("fleet")))
    page = opened("machine?show=retired")
    agreed(tapped(page, "retired", "bring_back", "machine", "VM-1"), "retired")
    assert "VM-1 A1" in at_risk(site)


def test_a_unit_is_retired_and_brought_back_on_its_page(site):
    page = agreed(tapped(opened("units?unit=vm-2"), "unit", "retire", "unit", "vm-2"), "unit")
    assert "vm-2" not in text_of(opened("fleet"))
    assert "Bring back" in text_of(page)
    assert "Camera" in text_of(agreed(tapped(page, "unit", "bring_back", "unit", "vm-2"), "unit"))


def test_the_rule_form_shows_the_rule_of_the_scope_chosen_and_what_saving_will_do(site):
    set_rule(site.database, "Snack", None, ["Down", "Left"])
    page = opened("settings?show=rules")
    assert not page.button
    checked(widget(page.selectbox, "Machine model").set_value(""))
    assert page.pills[0].value == ["Down"]
    checked(widget(page.selectbox, "Machine model").set_value("Snack"))
    assert page.pills[0].value == ["Down", "Left"]

    checked(page.pills[0].set_value(["Up"]))
    assert "will open 2 incidents and resolve 3" in text_of(page)
    checked(page.pills[0].set_value([]))
    assert widget(page.button, "Set the rule").disabled
    checked(page.checkbox[0].check())
    checked(widget(page.button, "Set the rule").click())
    assert [(rule.model, rule.risky) for rule in list_rules(site.database)] == [("Snack", ())]
