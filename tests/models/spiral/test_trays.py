from dataclasses import replace

import numpy as np
import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.trays.matching import Place, match_trays, propose_trays
from fleetlens_models.spiral.trays.rows import find_rows, find_view, lies_on_its_side
from support.made_up_trays import cabinet, outcome, photograph

ALIKE = ["narrow"] * 6
USUAL = ["wide", "double", "narrow", "narrow", "wide"]


def in_two(rng, machine, overlap, missed=0.05):
    count = len(machine.trays)
    spans = range(count // 2 + overlap), range(count // 2, count)
    return [photograph(rng, machine, span, missed=missed, strays=1, tilt=0.4) for span in spans]


PHOTOS = {
    "tilted and turned": (0.97, lambda rng, machine: [photograph(rng, machine)]),
    "missed coils and strays": (0.85, lambda rng, machine: [photograph(rng, machine, missed=0.08, strays=3)]),
    "poor": (0.5, lambda rng, machine: [photograph(rng, machine, missed=0.25, strays=6)]),
    "too close": (0.4, lambda rng, machine: [photograph(rng, machine, missed=0.08, zoom=1.8, aside=0.2)]),
    "two parts": (0.75, lambda rng, machine: in_two(rng, machine, 0)),
    "overlapping parts": (0.75, lambda rng, machine: in_two(rng, machine, 1)),
    "overlapping parts, the lower first": (0.5, lambda rng, machine: in_two(rng, machine, 1)[::-1]),
}


@pytest.mark.parametrize("kind", PHOTOS)
def test_no_sure_coil_is_in_the_wrong_slot_and_most_are_sure(kind):
    least, take = PHOTOS[kind]
    total = 0
    for rng in map(np.random.default_rng, range(8)):
        machine = cabinet(rng)
        total += outcome(machine, *take(rng, machine))
    right, wrong, shown = total
    assert wrong == 0
    assert right >= least * shown


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_a_coil_missed_at_a_trays_end_shifts_nothing(rng):
    machine = cabinet(rng, ALIKE, 10)
    photo = photograph(rng, machine, without={(0, 0), (2, 9), (3, 0), (3, 1)})
    assert outcome(machine, photo).tolist() == [56, 0, 56]


@pytest.mark.parametrize(
    "lost", [{(tray, 0) for tray in range(6)}, {(0, n) for n in range(8)}, {(5, n) for n in range(8)}]
)
def test_a_lost_outer_column_or_tray_leaves_all_in_doubt(rng, lost):
    machine = cabinet(rng, ALIKE, 8)
    assert outcome(machine, photograph(rng, machine, without=lost))[:2].tolist() == [0, 0]


def test_a_lost_inner_tray_is_passed_over(rng):
    machine = cabinet(rng, ALIKE, 8)
    photo = photograph(rng, machine, without={(2, n) for n in range(8)})
    assert outcome(machine, photo).tolist() == [40, 0, 40]


def test_another_machines_list_leaves_all_in_doubt(rng):
    photo = photograph(rng, cabinet(rng, ALIKE, 8))
    for other in (cabinet(rng, ALIKE, 10), cabinet(rng, ALIKE, 6), cabinet(rng, ["wide"] * 6, 10)):
        assert not any(match.sure for match in match_trays([photo[0]], other.sides)[0])


def test_one_word_from_a_person_settles_a_close_up(rng):
    machine = cabinet(rng, ALIKE, 10)
    part, truth = photograph(rng, machine, range(2, 4), zoom=1.9, tilt=0.3)
    assert outcome(machine, (part, truth))[0] == 0
    find = part.rows[0].finds[0]
    right, wrong, shown = outcome(machine, (replace(part, said={find: truth[find]}), truth))
    assert (right, wrong) == (shown, 0)


def test_what_a_person_says_outweighs_the_photo(rng):
    machine = cabinet(rng, ALIKE, 8)
    part, truth = photograph(rng, machine)
    find = truth.index(Place(2, 3))
    matches = match_trays([replace(part, said={find: Place(2, 4)})], machine.sides)[0]
    assert matches[2].places[find] == Place(2, 4)


@pytest.mark.parametrize("seed", range(5))
def test_a_layout_is_proposed_with_the_missed_coils_and_without_the_strays(seed):
    rng = np.random.default_rng(seed)
    photo = photograph(rng, cabinet(rng, USUAL, 10), strays=2, without={(1, 4), (3, 0)})
    assert propose_trays([photo[0]]) == [5, 10, 10, 10, 5]


@pytest.mark.parametrize("overlap", [0, 1, 2])
def test_a_tray_in_two_photos_is_proposed_once(rng, overlap):
    photos = in_two(rng, cabinet(rng, ALIKE, 8), overlap, missed=0)
    assert propose_trays([part for part, _ in photos]) == [8] * 6


def test_a_list_far_longer_than_any_machines_is_refused(rng):
    with pytest.raises(FleetlensError, match="40 trays"):
        match_trays([photograph(rng, cabinet(rng))[0]], [["right"] * 8] * 40)


def test_a_photo_on_its_side_is_noticed():
    upright = [Circle(100 + 110 * column, 100 + 300 * row, 50) for row in range(4) for column in range(6)]
    assert not lies_on_its_side(upright)
    assert lies_on_its_side([Circle(y, x, radius) for x, y, radius in upright])


@pytest.mark.parametrize("circles", [[], [Circle(50, 50, 20)]])
def test_too_few_rings_make_no_row(circles):
    assert find_rows(circles, find_view(circles, 100, 100)) == []
    assert not lies_on_its_side(circles)
