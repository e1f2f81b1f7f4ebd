import cv2
import numpy as np
import pytest

from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.spiral.classifier import CoilAnswer, CoilClassifier
from fleetlens_models.spiral.drawing import draw_coils
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.layout import in_a_row
from fleetlens_models.spiral.locator import CoilLocator, reading_order
from fleetlens_models.training.spiral.machine_scores import (
    Tally,
    real_cabinet,
    real_machines,
    rendered_trays,
    same_coil,
)


@pytest.fixture(scope="module")
def locator():
    return CoilLocator()


def assert_found(found, truth):
    assert len(found) == len(truth)
    assert all(map(same_coil, truth, found))


def test_a_tray_is_found_in_reading_order_closely_enough_to_classify(locator):
    picture, truth = paint_tray(3, [[0, 90, 180], [270, 180, 0]])
    found = locator.locate(picture)
    assert_found(found, truth)
    labels = [answer.label for answer in CoilClassifier().classify_at(picture, found)]
    assert labels == ["Up", "Right", "Down", "Left", "Down", "Up"]


def test_the_smallest_coils_are_found_down_a_picture_taller_than_one_band(locator):
    picture, truth = paint_tray(4, [[30, 200]] * 12, (150, 1210))
    assert round(truth[0].radius) == 25
    assert_found(locator.locate(picture), truth)


def test_a_coil_that_fills_the_picture_is_found(locator):
    picture = cv2.resize(paint_coil(1, 90, 400)[40:-40, 40:-40], (1600, 1600))
    assert_found(locator.locate(picture), [Circle(800, 800, 750)])


@pytest.mark.parametrize("shape", [(480, 640), (1, 1), (60, 2000)])
def test_nothing_is_found_in_noise_or_a_blank(locator, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert locator.locate(noise) == locator.locate(np.zeros_like(noise)) == []


def test_a_tilted_row_stays_one_row():
    rows = [Circle(100 * column, 150 * row - 20 * column, 40) for row in range(3) for column in range(10)]
    assert reading_order(rows[::-1]) == rows


def test_drawing_marks_a_risky_coil_in_red_on_a_copy():
    picture = np.zeros((200, 200, 3), np.uint8)
    drawn = draw_coils(picture, [Circle(100, 100, 70)], [CoilAnswer("Down", 0.9, 180)], ["B4"])
    blue, _, red = drawn[150, 100]
    assert red > 200 > blue
    assert not drawn[50, 100].any()
    assert not picture.any()


def test_the_shipped_locator_transfers_to_a_real_cabinet(locator, shared_data):
    trays, cabinet = rendered_trays(locator, shared_data), real_cabinet(locator, shared_data)
    assert trays.found == 46
    assert cabinet.found >= 15
    assert cabinet.false_finds + trays.false_finds == 0


def test_real_machines_are_answered_rightly_and_their_logos_are_not(locator, shared_data):
    total = Tally.total(tally for _, tally in real_machines(locator, shared_data))
    assert total.found >= 108
    assert total.right >= 99
    assert total.wrong <= 2
    assert total.false_answers == 0


def test_a_neighbour_on_a_tray_is_level_with_a_coil_and_of_its_size():
    coil = Circle(500, 500, 50)
    assert in_a_row(Circle(740, 520, 46), [coil])
    assert not in_a_row(Circle(620, 400, 46), [coil])  # a logo on the packet above
    assert not in_a_row(Circle(620, 500, 25), [coil])  # a biscuit on the next packet
    assert not in_a_row(Circle(1500, 500, 50), [coil])  # a lock on the door
