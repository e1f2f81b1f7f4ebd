import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetlens_core.vocabulary import (
    degrees_apart,
    grade_of,
    label_for_side,
    placement_at,
    turn_advice,
    turn_to_top,
)


@pytest.mark.parametrize(
    ("tip", "placement"),
    [(0, "Up"), (44.9, "Up"), (45, "Right"), (180, "Down"), (225, "Left"), (315, "Up"), (360, "Up")],
)
def test_each_placement_is_the_quarter_around_its_hour(tip, placement):
    assert placement_at(tip) == placement


@pytest.mark.parametrize(
    ("tip", "advice"), [(210, "Turn 150 CW"), (150, "Turn 150 CCW"), (359, "No turn needed")]
)
def test_turn_advice_takes_the_shorter_way(tip, advice):
    assert turn_advice(tip) == advice


@given(st.floats(0, 360))
def test_the_advised_turn_ends_at_twelve_o_clock(tip):
    assert abs(turn_to_top(tip)) <= 180
    assert degrees_apart(tip + turn_to_top(tip), 0) <= 2.501


def test_only_a_left_coil_swaps_left_and_right():
    labels = ["Up", "Right", "Down", "Left", "Unsure"]
    assert [label_for_side(label, "left") for label in labels] == ["Up", "Left", "Down", "Right", "Unsure"]
    assert [label_for_side(label, "right") for label in labels] == labels


@pytest.mark.parametrize(("maturity", "grades"), [("mature", "ABC"), ("partial", "EEC"), ("immature", "DDC")])
def test_a_grade_follows_from_maturity_and_appearance(maturity, grades):
    assert "".join(grade_of(maturity, appearance) for appearance in ("first", "second", "third")) == grades
