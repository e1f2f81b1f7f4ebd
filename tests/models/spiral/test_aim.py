import cv2
import numpy as np
import pytest

from fleetlens_core.vocabulary import degrees_apart
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.pictures import read_picture
from fleetlens_models.spiral.aim import Aim


@pytest.fixture(scope="module")
def aim():
    return Aim()


@pytest.mark.parametrize("size", [(1280, 720), (480, 640), (700, 700)])
def test_the_middle_coil_of_a_wider_picture_is_answered(aim, size):
    answer = aim.classify(paint_tray(1, [[0, 180, 90]], size)[0])
    assert answer.label == "Down"
    assert degrees_apart(answer.tip_degrees, 180) < 15


def test_a_small_coil_in_a_corner_is_found(aim):
    frame = cv2.copyMakeBorder(
        paint_coil(1, 270, 120), 40, 560, 1100, 60, cv2.BORDER_CONSTANT, value=(30,) * 3
    )
    assert aim.classify(frame).label == "Left"


def test_a_clear_crop_does_not_load_the_locator():
    aim = Aim()
    assert aim.classify(paint_coil(1, 90)).label == "Right"
    assert "locator" not in vars(aim)


@pytest.mark.parametrize("shape", [(720, 1280), (1, 1), (2, 4000)])
def test_a_picture_with_no_coil_is_declined(aim, shape):
    assert aim.classify(np.full((*shape, 3), 120, np.uint8)).label == "Unsure"


def test_the_papers_own_capture_is_answered(aim, shared_data):
    assert aim.classify(read_picture(shared_data / "inputs" / "down-frame.jpg")).label == "Down"
