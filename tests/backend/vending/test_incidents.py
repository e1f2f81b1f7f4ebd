import pytest

from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.readings import readings
from fleetlens_backend.store.tables.units import troubles
from fleetlens_backend.vending import incidents as changes
from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_backend.vending.rules import Rule, Rules, list_rules, rejudge, remove_rule, set_rule
from fleetlens_core.errors import FleetlensError
from support.intake import T0, Sender, coil, message, rows


def states(database):
    return rows(database, incidents, "state")


def test_an_incident_runs_from_the_risky_reading_to_a_newer_good_one_from_any_unit(database, send):
    send(coil(1, tip_degrees=176), coil(2, tip_degrees=150), coil(3, "Unsure"))
    send(coil(1, "Up", at=T0), unit="late")
    (incident,) = newest_incidents(database)
    assert (incident.machine, incident.coil, incident.tip_degrees) == ("VM-1", "A1", 150)
    changes.acknowledge(database, incident.id, "North route")
    changes.acknowledge(database, incident.id, "South route")
    send(coil(1, "Up", at=T0 + 50), unit="handheld")
    assert [(e.what, e.by, e.detail) for e in changes.history(database, incident.id)] == [
        ("opened", "unit-1", "Down, at 176 degrees"),
        ("acknowledged", "North route", None),
        ("resolved", "handheld", "fixed"),
    ]
    assert rows(database, incidents, "opened_at resolved_at") == [(T0 + 1, T0 + 50)]


def test_faults_and_fixes_within_one_backlog_each_leave_their_record(database, send):
    send(coil(1))
    send(coil(2, "Up"), coil(3), coil(4, "Left"), coil(5), coil(6, side="left"))
    assert rows(database, incidents, "state opened_seq resolved_seq") == [
        ("resolved", 1, 2), ("resolved", 3, 4), ("open", 5, None), ("open", 6, None),
    ]  # fmt: skip


def test_a_fault_that_was_fixed_before_it_arrived_is_no_news(database, send):
    assert not send.intake.take({"unit-1": [message(coil(1), coil(2, "Up"))]}).raised
    assert send.intake.take({"unit-1": [message(coil(3))]}).raised


def test_mistaken_actions_on_incidents_are_refused_in_words(database, send):
    send(coil(1), coil(2, "Up"))
    for action, words in [
        (lambda: changes.acknowledge(database, 1, "me"), "already resolved"),
        (lambda: changes.acknowledge(database, 2**70, "me"), "there is no incident"),
        (lambda: changes.acknowledge(database, 1, " "), "needs 1 to 100"),
        (lambda: changes.close(database, 1, "me", "bored"), "'wrong coil'"),
        (lambda: newest_incidents(database, machine="VM-9"), "there is no machine"),
    ]:
        with pytest.raises(FleetlensError, match=words):
            action()


def test_a_time_in_the_future_ranks_at_its_first_arrival(database):
    now = T0 + 100
    send = Sender(database, clock=lambda: now)
    send(coil(1, at=T0 + 10**8))
    now += 10
    send(coil(1, "Up", at=T0 + 105), unit="other")
    send(coil(1, at=T0 + 10**8))
    assert states(database) == ["resolved"]
    assert rows(database, readings, "at arrived_at")[0] == (T0 + 10**8, T0 + 100)


def test_a_state_stamped_while_the_clock_ran_ahead_outranks_nothing_once_it_is_put_right(database):
    now = T0 + 8 * 3600
    send = Sender(database, clock=lambda: now)
    send(coil(1, "Up", at=now), coil(2, "Up", at=now, slot="A2"))
    now = T0 + 60
    send(coil(3, at=now - 1))
    Sender(database, clock=lambda: now)(coil(4, at=now - 1, slot="A2"))  # after a restart too
    assert rows(database, incidents, "state opened_at") == [("open", now - 1)] * 2


def test_a_phone_scan_opens_and_resolves_in_its_persons_name(database, send):
    send(coil(1, by="north"))
    send(coil(2, "Up", by="south"))
    assert [event.by for event in changes.history(database, 1)] == ["north", "south"]


def test_a_preview_of_a_rule_changes_nothing_and_is_right(database, send):
    send(coil(1), coil(2, "Left", slot="A2"), coil(3, "Left", slot="A3"))
    preview = set_rule(database, None, None, ["Left"], dry_run=True)
    assert (preview.opened, preview.resolved, list_rules(database), states(database)) == (2, 1, [], ["open"])
    assert set_rule(database, None, None, ["Left"]) == preview


def test_a_reading_without_the_time_opens_an_incident_that_only_its_run_or_a_sure_reading_resolves(
    database, send
):
    def unsure(seq, label, run, at=5):
        send(coil(seq, label, at=at, time_unsure=True), run=run)

    send(coil(1, "Up"))
    unsure(2, "Down", "boot-1")
    unsure(1, "Up", "boot-1")
    assert states(database) == ["open"]
    unsure(1, "Down", "boot-2")
    unsure(2, "Up", "boot-2", at=T0 + 50)
    assert states(database) == ["open"]
    unsure(3, "Up", "boot-1")
    assert states(database) == ["resolved"]
    unsure(4, "Down", "boot-1")
    send(coil(2, "Up"))
    assert states(database) == ["resolved", "resolved"]


def test_a_late_reading_from_before_its_own_runs_fix_does_not_reopen_it(database, send):
    send(coil(2, "Up", at=5, time_unsure=True))
    send(coil(1, "Down", at=900, time_unsure=True))
    assert states(database) == []


def test_a_risky_scan_that_names_no_coil_is_a_trouble_of_its_unit_and_no_incident(database, send):
    scans = [coil(1, "Up"), coil(2, tip_degrees=185, side="left")]
    for _ in range(2):
        send(*(scan | {"machine": None, "slot": None} for scan in scans))
    assert rows(database, troubles, "kind unit_id detail") == [("scan", 1, "Down, turn 175 CW")]
    assert rows(database, readings, "coil_id side") == [(None, "right"), (None, "left")]
    assert states(database) == []


def test_the_closest_rule_decides_in_any_letter_case():
    rules = Rules([Rule("Max", "a1", ("Up",)), Rule("Max", "", ("Left",)), Rule("", "A2", ())])
    asked = [("MAX", "A1"), ("max", "A2"), (None, "A2"), ("Mini", "A1")]
    assert [rules.risky_for(*where) for where in asked] == [{"Up"}, {"Left"}, set(), {"Down"}]


def test_changing_a_rule_judges_coils_again_and_applies_to_the_next_reading(database, send):
    send(coil(1), coil(2, "Left", slot="A2"), coil(3, machine="VM-2"))
    with database.write() as connection:
        connection.execute(machines.update().filter_by(name="VM-1").values(model="Max"))
        rejudge(connection, [1])
    set_rule(database, "max", None, ["up"])
    outcome = set_rule(database, "Max", None, ["left"])
    assert (outcome.opened, list_rules(database)) == (1, [Rule("Max", "", ("Left",))])
    assert rows(database, incidents, "state resolution") == [
        ("resolved", "rule changed"),
        ("open", None),
        ("open", None),
    ]
    send(coil(4, "Down", slot="A2"))
    assert rows(database, coils, "risky") == [False, False, True]
    assert remove_rule(database, "MAX", None).opened == 2


def test_mistaken_rules_are_refused(database):
    with pytest.raises(FleetlensError, match="'Sideways' is not a placement"):
        set_rule(database, None, None, ["Sideways"])
    with pytest.raises(FleetlensError, match="safe somewhere"):
        set_rule(database, None, None, ["Up", "Down", "Left", "Right"])
    with pytest.raises(FleetlensError, match="no rule for slot A1 of model Max"):
        remove_rule(database, "Max", "A1")
