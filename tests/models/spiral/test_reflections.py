import cv2
import numpy as np
import pytest

from fleetlens_models.painters.coils import paint_tray
from fleetlens_models.spiral.locator import CoilLocator


def beside_a_wall(seed, gloss):
    """A tray of four, and left of it an image of its first slot. Returns that and the four's middles."""
    tray, coils = paint_tray(seed, [[160, 0, 90, 200]], (1200, 420))
    first = coils[0]
    tray = cv2.copyMakeBorder(tray, 0, 0, 60, 0, cv2.BORDER_REPLICATE)
    wall = round(first.x + 60 - 1.75 * first.radius)
    tray = tray[:, wall:]
    slot = tray[:, : round(3.5 * first.radius)]
    image = cv2.convertScaleAbs(cv2.flip(slot, 1), alpha=gloss)
    return np.hstack([image, tray]), [coil.x + 60 - wall + slot.shape[1] for coil in coils]


@pytest.mark.parametrize("seed", range(3))
def test_a_coils_image_in_the_side_wall_is_no_coil(seed):
    picture, middles = beside_a_wall(seed, gloss=0.35)
    locator = CoilLocator()
    assert [coil.x for coil in locator.locate(picture)] == pytest.approx(middles, abs=15)
    assert len(locator.locate(cv2.flip(picture, 1))) == 4


def test_a_well_lit_coil_beyond_a_gap_stays_however_like_its_neighbour():
    assert len(CoilLocator().locate(beside_a_wall(0, gloss=0.8)[0])) == 5


def test_a_coil_in_shadow_at_the_end_of_its_tray_stays():
    picture, coils = paint_tray(0, [[160, 200, 90, 200]], (1200, 420))
    picture[:, : round((coils[0].x + coils[1].x) / 2)] //= 3
    assert len(CoilLocator().locate(picture)) == 4
