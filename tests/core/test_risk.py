import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetlens_core.risk import NEVER_RISKY, CoilRule, short_advice
from fleetlens_core.vocabulary import PLACEMENTS, label_for_side, placement_at

ANGLES = st.floats(0, 360)


@pytest.mark.parametrize(
    ("rule", "label", "tip", "risky"),
    [
        (CoilRule(), "Down", 180, True),
        (CoilRule(home=180), "Down", 225, False),
        (CoilRule(home=180), "Left", 226, True),
        (CoilRule(home=350), "Up", 30, False),
        (CoilRule(home=180), "Up", 0, True),
        (CoilRule(home=180), "Down", None, True),
        (CoilRule(home=180), "Unsure", 0, False),
        (NEVER_RISKY, "Down", 180, False),
    ],
)
def test_a_home_outranks_the_placement_wherever_there_is_an_angle(rule, label, tip, risky):
    assert rule.is_risky(label, tip) is risky


@pytest.mark.parametrize(
    ("rule", "tip", "advice"),
    [
        (CoilRule(), 176, "Turn 175 CCW"),
        (CoilRule(), 200, "Turn 160 CW"),
        (CoilRule(), 2, "No turn needed"),
        (CoilRule(home=180), 40, "Turn 140 CW"),
        (CoilRule(frozenset({"Up"})), 10, "Turn 80 CW"),
    ],
)
def test_advice_takes_the_shorter_way(rule, tip, advice):
    assert short_advice(rule.turn(placement_at(tip), "right", tip)) == advice


@given(
    st.frozensets(st.sampled_from(PLACEMENTS), max_size=3),
    st.none() | ANGLES,
    ANGLES,
    st.sampled_from(["left", "right"]),
)
def test_following_the_advice_always_leaves_a_coil_safe(risky, home, tip, side):
    rule = CoilRule(risky, home)
    turn = rule.turn(label_for_side(placement_at(tip), side), side, tip)
    assert abs(turn) <= 180
    assert not rule.is_risky(label_for_side(placement_at(tip + turn), side), tip + turn)
