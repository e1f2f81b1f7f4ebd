import pytest

from fleetlens_core.vocabulary import (
    grade_of,
    label_for_side,
    placement_at,
)


@pytest.mark.parametrize(
    ("tip", "placement"),
    [(0, "Up"), (44.9, "Up"), (45, "Right"), (180, "Down"), (225, "Left"), (315, "Up"), (360, "Up")],
)
def test_each_placement_is_the_quarter_around_its_hour(tip, placement):
    assert placement_at(tip) == placement


def test_only_a_left_coil_swaps_left_and_right():
    labels = ["Up", "Right", "Down", "Left", "Unsure"]
    assert [label_for_side(label, "left") for label in labels] == ["Up", "Left", "Down", "Right", "Unsure"]
    assert [label_for_side(label, "right") for label in labels] == labels


@pytest.mark.parametrize(("maturity", "grades"), [("mature", "ABC"), ("partial", "EEC"), ("immature", "DDC")])
def test_a_grade_follows_from_maturity_and_appearance(maturity, grades):
    assert "".join(grade_of(maturity, appearance) for appearance in ("first", "second", "third")) == grades
