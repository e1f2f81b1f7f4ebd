import numpy as np
import pytest

from fleetlens_core.vocabulary import degrees_apart
from fleetlens_models.spiral.chances import Chances
from fleetlens_models.spiral.strip import BINS
from fleetlens_models.spiral.turns import Turns

DIVIDER = 270


def seeming(*tips):
    """What a network says of a coil with these (degrees, chance) pairs."""
    directions = np.full(BINS, 0.02 / BINS)
    for degrees, chance in tips:
        directions[int(degrees % 360 * BINS / 360)] += chance
    return Chances((directions / directions.sum()).tolist(), [1, 0, 0, 0, 0])


def after(views):
    """The weights once a coil has moved through these views, and how many of them were judged."""
    turns, judged = Turns(), []
    for number in range(len(views)):
        turns.moved(np.full((8, 8), number, np.uint8))
    turns.rested()
    return turns.weights(lambda crop: judged.append(crop) or views[crop[0, 0]]), len(judged)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("frames", [5, 9, 200])
def test_an_end_that_stood_still_through_a_vend_gives_way_to_the_one_that_went_round(way, frames):
    tips = 180 + way * np.linspace(0, 360, frames + 1)[1:]
    weights, judged = after([seeming((tip, 0.3), (DIVIDER, 0.7)) for tip in tips])
    at_rest = seeming((180, 0.3), (DIVIDER, 0.7))
    assert degrees_apart(at_rest.peak()[0], DIVIDER) < 9
    assert degrees_apart(at_rest.weighted(weights).peak()[0], 180) < 9
    assert judged <= 12


def test_a_tip_that_rests_at_the_divider_is_still_believed():
    weights, _ = after([seeming((tip, 0.3), (DIVIDER, 0.7)) for tip in range(330, 690, 60)])
    degrees, agreement = seeming((DIVIDER, 1)).weighted(weights).peak()
    assert degrees_apart(degrees, DIVIDER) < 9
    assert agreement > 0.8


@pytest.mark.parametrize(
    "others",
    [
        [(90, 0.3)] * 6,
        [(tip, 0.3) for tip in (20, 100, 60, 10, 110, 90)],
        [(tip, 0.01) for tip in range(0, 360, 60)],
    ],
    ids=["nothing turns", "a shadow wanders", "only noise goes round"],
)
def test_movement_that_is_no_turn_discounts_nothing(others):
    weights, _ = after([seeming((210, 0.7), other) for other in others])
    assert (weights == 1).all()


def test_a_hidden_tip_is_placed_by_where_its_turn_ended_until_the_coil_is_touched():
    views = [seeming((tip, 1)) for tip in range(220, 540, 50)] + [seeming((180, 0.5), (20, 0.5))]
    turns = Turns()
    for number in range(len(views)):
        turns.moved(np.full((8, 8), number, np.uint8))
    turns.rested()
    degrees, agreement = views[-1].weighted(turns.weights(lambda crop: views[crop[0, 0]])).peak()
    assert degrees_apart(degrees, 180) < 9
    assert agreement > 0.8
    turns.moved(np.zeros((8, 8), np.uint8))
    assert views[-1].weighted(turns.weights(lambda crop: views[0])).peak()[1] < 0.6
