import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import APPEARANCES, GRADES, MATURITIES, UNSURE, grade_of
from fleetlens_models.mango.finder import FruitFinder
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.views import RADIUS, SIDE, Oval, view_of
from fleetlens_models.painters import skin
from fleetlens_models.painters.clutter import paint_clutter
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.fruit import paint_body, paint_fruit, paint_mango
from fleetlens_models.painters.layers import blend, cut_out, posed
from fleetlens_models.pictures import find_pictures, read_picture, write_picture


@pytest.fixture(scope="module")
def grader():
    return MangoGrader()


def lying_on(background, oval, grade="C"):
    fruit = paint_fruit(np.random.default_rng(1), grade)
    return blend(background, posed(fruit.layer, oval, background.shape[1::-1]))


@pytest.mark.parametrize("grade", GRADES)
def test_painted_fruit_mostly_get_their_intended_grade(grader, grade):
    labels = [grader.grade(paint_mango(seed, grade)).label for seed in range(12)]
    assert labels.count(grade) >= 9


def test_a_seed_always_paints_the_same_fruit():
    assert np.array_equal(paint_mango(3, "B"), paint_mango(3, "B"))
    assert not np.array_equal(paint_mango(3, "B"), paint_mango(4, "B"))


def test_an_unknown_grade_cannot_be_painted():
    with pytest.raises(FleetlensError, match="'F' is not a grade"):
        paint_mango(0, "F")


@pytest.mark.parametrize(
    ("size", "colour", "oval"),
    [
        pytest.param((480, 640), (15, 15, 15), Oval(300, 250, 150, 110, 0.5), id="dark belt"),
        pytest.param((480, 640), (60, 120, 50), Oval(300, 250, 200, 100, 2), id="long fruit, green belt"),
        pytest.param((900, 1600), (200, 200, 200), Oval(1200, 300, 170, 130, 1), id="small and off centre"),
        pytest.param((200, 280), (240, 240, 240), Oval(140, 100, 145, 104), id="tight crop"),
        pytest.param((2400, 3200), (150, 90, 40), Oval(1500, 1200, 900, 700), id="large photo"),
    ],
)
def test_the_fruit_is_found_and_graded_however_it_is_framed(grader, size, colour, oval):
    photo = lying_on(np.full((*size, 3), colour, np.uint8), oval)
    found = grader.find(photo)
    assert np.hypot(found.x - oval.x, found.y - oval.y) < 0.15 * oval.radius
    assert found.radius == pytest.approx(oval.radius, rel=0.15)
    assert grader.grade(photo).label == "C"


@pytest.mark.parametrize("maturity", MATURITIES)
def test_a_red_fruit_is_found_and_its_blush_is_no_blemish(grader, maturity):
    finder, answers, table = FruitFinder(), [], np.full((480, 640, 3), (160, 175, 190), np.uint8)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        red = skin.blushed(rng, paint_body(rng, maturity), skin.blush(rng, 1 + seed / 5))
        photo = blend(table, posed(red, Oval(300, 250, 150, 110), (640, 480)))
        assert len(finder.find(photo)) == 1
        answers.append(grader.grade(photo))
    assert [answer.label for answer in answers].count(UNSURE) <= 1
    assert [answer.appearance for answer in answers].count("first") >= 9


def test_real_red_fruit_that_it_never_saw_are_graded(grader, shared_data):
    unseen = list(find_pictures([shared_data / "mango-blush"]))[:16]
    assert [grader.grade_file(path).label for path in unseen].count(UNSURE) <= 1  # one is a blur


@pytest.mark.parametrize("oval", [Oval(640, 480, 450, 330), Oval(900, 300, 150, 115)], ids=["large", "small"])
def test_a_file_gets_the_answer_of_its_whole_picture(grader, oval, tmp_path):
    write_picture(tmp_path / "1.jpg", lying_on(np.full((960, 1280, 3), 200, np.uint8), oval, "B"))
    quick, whole = grader.grade_file(tmp_path / "1.jpg"), grader.grade(read_picture(tmp_path / "1.jpg"))
    assert quick.label == whole.label != UNSURE


def test_a_fruit_among_clutter_is_still_graded(grader):
    photos = [
        lying_on(paint_clutter(np.random.default_rng(n), 400), Oval(200, 200, 140, 110)) for n in range(10)
    ]
    assert [grader.grade(photo).label for photo in photos].count("C") >= 9


def test_with_no_fruit_in_view_the_label_is_unsure(grader):
    blanks = [np.full((120, 160, 3), colour, np.uint8) for colour in (0, 255, (20, 160, 225), (35, 120, 75))]
    noise = np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8)
    slivers = [np.zeros((1, 1, 3), np.uint8), np.zeros((1, 3000, 3), np.uint8)]
    for picture in (*blanks, noise, *slivers, paint_coil(0, 180), paint_coil(1, 20)):
        answer = grader.grade(picture)
        assert answer.label == UNSURE
        assert answer.maturity in MATURITIES and answer.appearance in APPEARANCES


@given(st.lists(st.floats(0.01, 1), min_size=7, max_size=7))
def test_a_label_always_follows_from_its_maturity_and_appearance(grader, numbers):
    opinion = np.array(numbers, np.float32)
    opinion[1:4] /= opinion[1:4].sum()
    opinion[4:] /= opinion[4:].sum()
    answer = grader.answer(opinion)
    assert answer.label in (UNSURE, grade_of(answer.maturity, answer.appearance))
    assert 0 <= answer.confidence <= 1


@given(st.floats(40, 400), st.floats(1, 2), st.floats(0, 3.1))
def test_any_oval_becomes_the_same_circle_in_a_view(across, aspect, turn):
    side = int(2.2 * across * aspect)
    shape = (side / 2, side / 2), (2 * across * aspect, 2 * across), np.degrees(turn)
    mask = cv2.ellipse(np.zeros((side, side), np.uint8), shape, 255, -1)
    circle = Oval.of((view_of(mask, Oval.of(mask)) > 127).view(np.uint8))
    assert circle[:4] == pytest.approx((SIDE / 2 - 0.5, SIDE / 2 - 0.5, RADIUS, RADIUS), abs=1)


def test_a_fruit_is_cut_out_of_a_plain_background_only():
    table = np.full((300, 400, 3), 210, np.uint8)
    assert cut_out(table) is None
    assert cut_out(lying_on(table, Oval(200, 150, 150, 100, 0.3), "A")).aspect == pytest.approx(1.5, abs=0.1)


def test_the_shipped_file_is_smaller_than_model_4_and_names_its_terms(grader):
    assert grader.model.path.stat().st_size < 870_000
    assert any("terms unconfirmed" in source for source in grader.model.card.training_data)


def test_packets_that_it_never_saw_are_declined(grader, shared_data):
    labels = [
        grader.grade(read_picture(path)).label for path in list(find_pictures([shared_data / "packets"]))[::4]
    ]
    assert labels.count(UNSURE) >= 0.95 * len(labels)
