import time

import pytest

from fleetlens_backend.editing import merging, renaming
from fleetlens_backend.editing.lookalikes import Lookalike, keep_apart, lookalikes
from fleetlens_backend.editing.renaming import rename_machine
from fleetlens_backend.editing.retiring import retire
from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.service.interrupted import finish_interrupted
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.logs import unfinished
from fleetlens_backend.store.tables.readings import readings
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_backend.vending import rules
from fleetlens_backend.vending.incident_queries import newest_incidents
from fleetlens_backend.vending.machines import list_machines, update_machine
from fleetlens_core.errors import FleetlensError
from support.command import fleetlens
from support.intake import T0, coil, mango, rows
from support.responder import Field


def at_risk(database):
    return sorted((each.machine, each.slot) for each in newest_incidents(database))


def test_a_name_in_another_letter_case_is_the_same_machine_coil_or_line(database, send):
    update_machine(database, "ÉCOLE-1", route="North", create=True)
    send(
        coil(1, machine="école-1"),
        coil(2, "Up", machine="École-1\u200b", slot="a1"),
        coil(3, machine="école-1"),
    )
    send(mango(4), mango(5, line="LINE 1"))
    assert (rows(database, machines, "name"), rows(database, lines, "name")) == (["ÉCOLE-1"], ["Line 1"])
    assert rows(database, incidents, "coil_id state") == [(1, "resolved"), (1, "open")]
    assert newest_incidents(database)[0].route == "North"


def test_a_unit_that_reports_the_old_name_lands_on_the_new_one(database, send):
    send(coil(1))
    rename_machine(database, "vm-1", "Lobby", "office", dry_run=True)
    assert rows(database, machines, "name") == ["VM-1"]
    rename_machine(database, "vm-1", "Lobby", "office")
    rename_machine(database, "Lobby", "LOBBY", "office")
    send(coil(2, slot="A2"))
    assert at_risk(database) == [("LOBBY", "A1"), ("LOBBY", "A2")]
    assert [(edit.subject, edit.by, edit.detail) for edit in list_edits(database, "machine", 1)][-1] == (
        "LOBBY",
        "office",
        "VM-1 to Lobby",
    )


def twins(send):
    """A1 is fixed under the wrong name, A2 is risky under both, and A3 and A4 are each under one."""
    send(coil(1), coil(2, slot="A2"), coil(3, "Up", slot="A3"))
    send(
        coil(4, "Up", machine="VM-01"),
        coil(5, machine="VM-01", slot="A2"),
        coil(6, machine="VM-01", slot="A4"),
    )


def test_a_merge_keeps_both_histories_and_the_newest_reading_decides(database, send, monkeypatch):
    monkeypatch.setattr(merging, "READINGS_AT_ONCE", 2)
    twins(send)
    field = Field(database)
    field.beat("vm", machine="VM-01")
    field.picture("vm", machine="VM-01")
    with pytest.raises(FleetlensError, match="add --merge"):
        rename_machine(database, "VM-01", "vm-1", "me")
    preview = rename_machine(database, "VM-01", "VM-1", "me", merging=True, dry_run=True)
    assert "2 coils in common, 1 coil added" in preview
    assert rename_machine(database, "VM-01", "VM-1", "me", merging=True) == preview
    assert at_risk(database) == [("VM-1", "A2"), ("VM-1", "A4")]
    assert rows(database, incidents, "coil_id resolution") == [
        (1, "merged"),
        (2, "merged"),
        (2, None),
        (6, None),
    ]
    assert rows(database, readings, "coil_id") == [1, 2, 3, 1, 2, 6]
    assert [plan.name for plan in field.settings("vm", machine="VM-01").machines] == ["VM-1"]
    send(coil(7, "Up", machine="vm-01", slot="A2"))
    assert (at_risk(database), rows(database, machines, "name")) == ([("VM-1", "A4")], ["VM-1"])


def interrupt(*_):
    raise KeyboardInterrupt


def test_the_backend_finishes_a_merge_and_a_change_of_rule_that_were_interrupted(database, send, monkeypatch):
    twins(send)
    with monkeypatch.context() as patched:
        patched.setattr(renaming, "finish_merge", interrupt)
        patched.setattr(rules, "rejudge_fleet", interrupt)
        with pytest.raises(KeyboardInterrupt):
            rename_machine(database, "VM-01", "VM-1", "me", merging=True)
        with pytest.raises(KeyboardInterrupt):
            rules.set_rule(database, None, None, ["Up"])
    assert [each.name for each in list_machines(database) + list_machines(database, retired=True)] == ["VM-1"]
    finish_interrupted(database, time.time() + 100)
    assert at_risk(database) == [("VM-1", "A1"), ("VM-1", "A3")]
    assert rows(database, readings, "coil_id") == [1, 2, 3, 1, 2, 6]
    assert (rows(database, machines, "name"), rows(database, unfinished, "id")) == (["VM-1"], [])


def test_a_reported_name_is_questioned_only_where_it_looks_like_a_listed_one(database, send):
    for name in ("VM-014", "Lobby snacks"):
        update_machine(database, name, create=True)
    names = ("VM-14", "vm 014", "VM-O14", "VM-015", "Loby snacks", "Gym")
    send(*(coil(seq, machine=name) for seq, name in enumerate(names, 1)))
    keep_apart(database, "vm 014", "me")
    assert set(lookalikes(database)) == {
        Lookalike("VM-14", "VM-014"), Lookalike("VM-O14", "VM-014"), Lookalike("Loby snacks", "Lobby snacks"),
    }  # fmt: skip
    assert lookalikes(database, Scope("snacks")) == [Lookalike("Loby snacks", "Lobby snacks")]


def test_a_retired_machine_is_quiet_says_once_that_it_reports_and_can_come_back(database, send):
    send(coil(1))
    Field(database).beat("vm", machine="VM-1")
    assert (
        retire(database, "machine", ["vm-1"], "me")
        == "Out of the fleet: vm-1, with 1 unit; incidents resolved: 1."
    )
    assert (list_machines(database), rows(database, incidents, "resolution")) == ([], ["retired"])
    assert rows(database, units, "name machine_id")[-1] == ("vm", None)
    send(coil(2, slot="A2"))
    rules.set_rule(database, None, None, ["Down", "Left"])
    send(coil(3))
    assert (at_risk(database), len(rows(database, readings, "id"))) == ([], 3)
    [(kind, detail)] = rows(database, troubles, "kind detail")
    assert kind == "returned" and "VM-1 is reporting again" in detail
    retire(database, "machine", ["VM-1"], "me", undo=True)
    assert at_risk(database) == [("VM-1", "A1"), ("VM-1", "A2")]
    assert rows(database, units, "machine_id retired_at")[-1] == (1, None)


def test_a_retired_unit_or_line_that_reports_again_is_told_of(database, send):
    field = Field(database)
    field.beat("belt", line="Line 1")
    field.now += 60
    retire(database, "line", ["line 1"], "me")
    send(mango(1))
    field.beat("belt", line="Line 1")
    assert rows(database, troubles, "kind") == ["returned", "returned"]


def test_the_commands_say_what_they_change(database, send):
    options = ("--database", database.url.render_as_string(hide_password=False))
    update_machine(database, "VM-001", create=True)
    send(coil(1))
    assert "machine rename VM-1 VM-001 --merge" in fleetlens("machine", "list", *options).stdout
    assert "1 coil added" in fleetlens("machine", "rename", "VM-1", "VM-001", "--merge", *options).stdout
    assert "dry run" in fleetlens("machine", "retire", "VM-1", "--dry-run", *options).stdout
    assert at_risk(database) == [("VM-001", "A1")]
    assert "Out of the fleet" in fleetlens("unit", "retire", "UNIT-1", *options).stdout
    assert rows(database, coils, "seen_at") == [T0 + 1]
