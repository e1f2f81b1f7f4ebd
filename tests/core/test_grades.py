import pytest

from fleetlens_core.grades import graded


@pytest.mark.parametrize(
    ("reading", "usually", "at_any_maturity"),
    [
        (("D", "immature", "first"), "D", "A"),
        (("E", "partial", "second"), "E", "B"),
        (("C", "immature", "third"), "C", "C"),
        (("A", "immature", "first"), "D", "A"),
        (("D", None, "second"), "D", "B"),
        (("D", "immature", None), "D", "D"),
        (("E", None, None), "E", "E"),
        (("Unsure", "immature", "first"), "Unsure", "Unsure"),
    ],
)
def test_a_fruit_is_graded_from_its_aspects_and_otherwise_keeps_its_label(reading, usually, at_any_maturity):
    assert (graded(*reading), graded(*reading, any_maturity=True)) == (usually, at_any_maturity)
