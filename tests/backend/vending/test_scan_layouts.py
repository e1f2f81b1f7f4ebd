from types import SimpleNamespace

import pytest

from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.vending.layouts import in_trays, layout_of, save_layout
from fleetlens_backend.vending.machines import update_machine
from fleetlens_backend.vending.rules import set_rule
from fleetlens_core.errors import FleetlensError


def span(first, last, step=1):
    return " ".join(map(str, range(first, last + 1, step)))


def trays_of(codes):
    coils = [SimpleNamespace(slot=code, side="right", tray=None, position=None) for code in codes]
    trays = in_trays(reversed(coils))
    return trays and [" ".join(coil.slot for coil in tray) for tray in trays]


@pytest.mark.parametrize(
    "trays",
    [
        ["A1 a2 A10", "B1 B2"],
        ["2-9 2-11", "10-1"],
        ["1A 1B", "2A 2C"],
        ["010 012 014", "020 021 029"],
        ["11 13 19", span(21, 30), span(31, 40)],
        [span(101, 112), span(201, 212)],
        [span(110, 118, 2), span(120, 129)],
    ],
)
def test_codes_tell_their_trays(trays):
    assert trays_of(" ".join(trays).split()) == trays


@pytest.mark.parametrize("codes", [span(1, 60), span(11, 60), "01 03 05 11 13", "A B C", "A1 7", ""])
def test_no_trays_are_invented(codes):
    assert trays_of(codes.split()) is None
    assert trays_of([f"S{number}" for number in range(40)]) is None


def test_a_confirmed_layout_becomes_the_list_whatever_its_codes(database):
    assert layout_of(database, " VM-9 ").is_new
    trays = [[("7", "left"), ("7", "right"), ("3", "right")], [("1", "right"), ("2", "right")]]
    save_layout(database, "VM-9", trays, "sam")
    layout = layout_of(database, "vm-9")
    assert (layout.machine, layout.trays, layout.listed, layout.is_new) == ("VM-9", trays, True, False)
    assert [(edit.by, edit.detail) for edit in list_edits(database)] == [("sam", "7 to 3, 1 to 2")]


def test_slots_that_are_only_proposed_follow_their_rules(database):
    update_machine(database, "VM-9", model="Snack", create=True)
    set_rule(database, "Snack", None, ["Left"])
    set_rule(database, "Snack", "B2", ["Up"])
    layout = layout_of(database, "VM-9")
    assert not layout.listed
    assert [layout.coil(slot, "right").rule.risky for slot in ("A1", "B2")] == [{"Left"}, {"Up"}]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("A1, a1", "A1 is named twice"), ("A1 A2 A3", "commas"), ("", "commas"), ("B1, B2", "also has A1")],
)
def test_typed_names_that_cannot_be_a_list_are_refused(database, typed, cause):
    save_layout(database, "VM-9", [[("A1", "right")]], "sam")
    layout = layout_of(database, "VM-9")
    assert layout.parse_trays("a1 LEFT,a1,\r\n\nB1 right, B 2;") == [
        [("A1", "left"), ("A1", "right")],
        [("B1", "right"), ("B 2", "right")],
    ]
    with pytest.raises(FleetlensError, match=cause):
        layout.parse_trays(typed)
