import itertools
import json
import time

import pytest

from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.logs import events
from fleetlens_backend.vending.homes import approve, set_pusher
from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_backend.vending.incidents import close, history, reopen
from fleetlens_backend.vending.machines import update_machine
from fleetlens_backend.vending.rules import set_rule
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import placement_at
from support.command import fleetlens
from support.intake import Sender, coil, rows
from support.responder import Field


@pytest.fixture
def see(database):
    """Report a tip, or a label with no angle, just now."""
    send, seqs = Sender(database), itertools.count(1)

    def see(tip, slot="A1", ago=0, **more):
        angle = {} if isinstance(tip, str) else {"tip_degrees": tip}
        return send(
            coil(
                next(seqs), placement_at(tip) if angle else tip, time.time() - ago, slot=slot, **angle | more
            )
        )

    return see


def at_risk(database):
    return [(each.slot, each.turn) for each in newest_incidents(database)]


def test_an_approved_coil_is_quiet_until_it_moves_and_is_then_sent_home(database, see):
    see(180), see(10, "A2")
    outcome = approve(database, ["vm-1"], "North route")
    assert (outcome.coils, outcome.resolved) == (2, 1)
    assert rows(database, incidents, "resolution resolved_by") == [("approved", "North route")]
    assert rows(database, coils, "home_degrees approved_by") == [(180, "North route"), (10, "North route")]
    see(220), see(330, "A2")
    assert at_risk(database) == []
    see(40)
    assert at_risk(database) == [("A1", 140)]
    assert see(175)["pictures"] == [6]
    assert at_risk(database) == []


def test_stale_unsure_and_angleless_coils_are_left_out_and_named(database, see):
    see(180, "A1", ago=8 * 86_400), see(180, "A2", ago=5), see("Unsure", "A2"), see("Down", "A3")
    see("Unsure", "A4", ago=5), see(180, "A4")
    outcome = approve(database, ["VM-1"], "me")
    assert [(name, why) for _, name, why in outcome.skipped] == [
        ("A1", "it was last seen over 7 days ago"),
        ("A2", "its latest reading is Unsure"),
        ("A3", "its reading has no angle"),
    ]
    assert rows(database, coils, "home_degrees") == [None, None, None, 180]


def test_approval_can_be_narrowed_previewed_and_undone(database, see):
    for machine, slot in itertools.product(("VM-1", "VM-2"), ("A1", "A2")):
        see(180, slot, machine=machine)
    update_machine(database, "VM-2", model="Snack")
    assert approve(database, [], "me", model="SNACK", dry_run=True).resolved == 2
    assert len(at_risk(database)) == 4
    approve(database, [], "me", model="snack", slot="a2")
    assert rows(database, coils, "home_degrees") == [None, None, None, 180]
    assert approve(database, ["VM-2"], "me", undo=True).opened == 1
    for mistake, words in (({"slot": "Z9"}, "no slot Z9"), ({"model": "Snack"}, "the model Snack")):
        with pytest.raises(FleetlensError, match=words):
            approve(database, ["VM-1"], "me", **mistake)


def test_fine_as_it_is_sets_home(database, see):
    see(170)
    close(database, 1, "me", "fine as it is")
    see(175), see(150)
    assert at_risk(database) == []
    see(0)
    assert at_risk(database) == [("A1", 170)]


def test_a_pusher_makes_a_coil_never_risky_until_it_is_taken_off(database, see):
    see(180)
    close(database, 1, "me", "Pusher-fitted")
    see(0), see(190)
    set_rule(database, None, None, ["Down", "Left"])
    assert at_risk(database) == []
    set_pusher(database, "VM-1", "A1", "right", "me", fitted=False)
    assert at_risk(database) == [("A1", 170)]


def test_after_wrong_coil_only_a_new_risky_reading_opens_an_incident(database, see):
    see(180)
    close(database, 1, "me", "wrong coil")
    set_rule(database, None, None, ["Down", "Left"])
    assert at_risk(database) == []
    see(190)
    assert rows(database, incidents, "state") == ["resolved", "open"]


@pytest.mark.parametrize("reason", ["pusher fitted", "wrong coil", "fine as it is", "approved"])
def test_reopening_undoes_a_close_and_what_it_taught(database, see, reason):
    see(180)
    before = rows(database, coils, "label tip_degrees risky home_degrees approved_by pusher_fitted")
    approve(database, ["VM-1"], "me") if reason == "approved" else close(database, 1, "me", reason)
    assert "is open again" in reopen(database, 1, "office")
    assert rows(database, coils, "label tip_degrees risky home_degrees approved_by pusher_fitted") == before
    assert (history(database, 1)[-1].what, history(database, 1)[-1].by) == ("reopened", "office")
    see(0)
    assert rows(database, incidents, "resolution") == ["fixed"]
    with pytest.raises(FleetlensError, match="ended as fixed"):
        reopen(database, 1, "office")
    assert rows(database, events, "type") == [
        f"incident.{what}" for what in ("opened", "resolved", "reopened", "resolved")
    ]


def test_reopening_after_a_slip_was_approved_by_mistake_brings_back_the_earlier_home(database, see):
    see(180)
    approve(database, ["VM-1"], "me")
    see(10)
    approve(database, ["VM-1"], "hasty")
    reopen(database, 2, "me")
    assert (rows(database, coils, "home_degrees approved_by"), at_risk(database)) == (
        [(180, "me")],
        [("A1", 170)],
    )
    assert {edit.subject for edit in list_edits(database)} == {"VM-1", "VM-1 A1"}


def test_reopening_leaves_a_coil_that_is_safe_now_alone(database, see):
    see(180)
    close(database, 1, "me", "pusher fitted")
    see(0)
    assert "stays closed" in reopen(database, 1, "me")
    see(180)
    assert rows(database, incidents, "state") == ["resolved", "open"]


def test_units_get_homes_and_pushers_with_their_plan(database, see):
    see(180.5), see(180, "A2"), see(0, "A3")
    approve(database, ["VM-1"], "me", slot="A1")
    close(database, 2, "me", "pusher fitted")
    [plan] = Field(database).settings("vm-1", machine="vm-1").machines
    assert [(each.home, each.risky) for each in plan.coils] == [(180.5, None), (None, []), (None, None)]


def test_the_commands_approve_and_advise_toward_home(database, see):
    options = ("--database", database.url.render_as_string(hide_password=False))
    see(180), see("Unsure", "A2")
    printed = fleetlens("machine", "approve", "VM-1", *options).stdout
    assert "Homes for 1 coil of 1 machine; incidents opened: 0, resolved: 1." in printed
    assert "its latest reading is Unsure" in printed
    see(40)
    assert "Turn 140 CW" in fleetlens("incident", "list", *options).stdout
    listed = json.loads(fleetlens("incident", "list", "--json", *options).stdout)
    assert (listed["machine"], listed["home_degrees"], listed["turn"]) == ("VM-1", 180, 140)
