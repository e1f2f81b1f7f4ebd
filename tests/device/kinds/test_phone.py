import csv
import io
import math
import time
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import numpy as np
import pytest
from PIL import Image

from fleetlens_core.errors import FleetlensError
from fleetlens_core.risk import NEVER_RISKY, CoilRule
from fleetlens_core.scanning.calls import Accept, Move, Pair, Remove, Rename
from fleetlens_core.scanning.layout import KnownCoil, Layout
from fleetlens_core.vocabulary import degrees_apart
from fleetlens_device.kinds.phone.draft import Draft
from fleetlens_device.kinds.phone.photos import scan_photo
from fleetlens_models.spiral.locator import CoilLocator
from support.scan_photos import NAMES, aslant, cabinet, photo, tips

NEW = Layout("VM-1", is_new=True)


def listed(text, **known):
    trays = NEW.parse_trays(text)
    coils = [
        KnownCoil(*coil, **{"rule": CoilRule()} | known.get(coil[0], {})) for tray in trays for coil in tray
    ]
    return Layout("VM-1", coils, trays, listed=True)


def lettered(*lengths, **known):
    names = (
        ",".join(f"{letter}{n + 1}" for n in range(size))
        for letter, size in zip("ABCDEFG", lengths, strict=False)
    )
    return listed(";".join(names), **known)


@pytest.fixture(scope="module")
def look():
    locator = CoilLocator()
    return lambda content, zone=UTC: scan_photo(content, "photo", zone, locator)


@pytest.fixture(scope="module")
def whole(look):
    return look(photo(cabinet(B3=180)))


def draft_of(*photos):
    draft = Draft("VM-1", "sam")
    for each in photos:
        draft.add(each)
    return draft


def states(review, *wanted):
    return {ring.name: ring.state for ring in review.rings if ring.state in wanted}


def shows_the_cabinet(review):
    assert [ring.name for ring in review.stored] == NAMES
    errors = [
        degrees_apart(r.tip_degrees, tips(B3=180)[r.name]) for r in review.stored if r.label != "Unsure"
    ]
    assert len(errors) >= 18
    assert np.median(errors) < 7
    return states(review, "risky") == {"B3": "risky"}


@pytest.mark.parametrize(("roll", "yaw", "kind"), [(22, 0, "JPEG"), (-12, 25, "JPEG"), (0, 0, "HEIF")])
def test_slots_and_tips_are_right_however_the_phone_was_held(look, roll, yaw, kind):
    scanned = look(photo(aslant(cabinet(B3=180), roll, yaw), kind=kind))
    assert shows_the_cabinet(draft_of(scanned).review(lettered(5, 5, 5, 5)))


def test_a_machine_with_no_list_gets_a_proposal_that_can_be_changed(whole):
    draft = draft_of(whole)
    assert shows_the_cabinet(draft.review(NEW))
    assert draft.review(NEW).new_list == lettered(5, 5, 5, 5).trays
    draft.correct(NEW, Pair(3, double=True))
    assert draft.review(NEW).trays[3][:3] == [("D1", "left"), ("D1", "right"), ("D2", "left")]
    draft.correct(NEW, Rename("1,2,3,4,5; 11,12,13 left,13,14; 21,22,23,24,25; 31,32,33,34,35"))
    assert states(draft.review(NEW), "risky") == {"13 left": "risky"}
    assert draft.review(NEW).new_list[0][0] == ("1", "right")


def test_a_left_coils_label_is_mirrored_and_its_angle_is_not(whole):
    layout = listed("A1,A2,A3 left,A3,A4;B1,B2,B3,B4,B5;C1,C2,C3,C4,C5;D1,D2,D3,D4,D5")
    draft = draft_of(whole)
    draft.correct(layout, Move(0, draft.review(layout).rings[2].find, "a3 LEFT"))
    ring, (reading, _, _) = draft.review(layout).rings[2], list(draft.captures(draft.review(layout)))[2]
    assert (reading.slot, reading.side, reading.label, reading.by, ring.label) == (
        "A3",
        "left",
        "Left",
        "sam",
        "Left",
    )
    assert degrees_apart(reading.tip_degrees, 80) < 15


def test_a_list_numbered_straight_through_is_cut_where_the_photo_shows(whole):
    coils = [KnownCoil(str(number), "right", CoilRule()) for number in range(1, 25)]
    review = draft_of(whole).review(Layout("VM-1", coils[:20], listed=True))
    assert states(review, "risky") == {"8": "risky"}
    assert [tray[0][0] for tray in review.new_list] == ["1", "6", "11", "16"]
    longer = draft_of(whole).review(Layout("VM-1", coils, listed=True))
    assert (longer.stored, longer.new_list) == ([], None)
    assert "24 coils" in longer.notes[0]


@pytest.mark.parametrize(("slot", "stored"), [("B4", 20), ("014", 0)])
def test_a_slot_that_a_unit_reported_must_be_in_the_proposal(whole, slot, stored):
    layout = Layout("VM-1", [KnownCoil(slot, "right", CoilRule())], [[(slot, "right")]])
    assert len(draft_of(whole).review(layout).stored) == stored


def test_coils_are_judged_by_their_homes_and_rules_and_pictured_where_it_matters(whole):
    layout = lettered(
        *(5, 5, 5, 5),
        A1={"rule": CoilRule(home=120)},
        A2={"risky": True},
        B3={"rule": NEVER_RISKY},
        C3={"risky": True, "seen_at": time.time() + 60},
    )
    draft = draft_of(whole)
    review = draft.review(layout)
    assert states(review, "risky", "fixed") == {"A1": "risky", "A2": "fixed"}
    assert review.rings[0].turn == pytest.approx(115, abs=15)
    assert [ring.name for ring in review.rings if ring.outdated] == ["C3"]
    pictured = {
        reading.slot: why for reading, why, _ in draft.captures(review) if why not in (None, "unsure")
    }
    assert pictured == {"A1": "risk", "A2": "fixed"}


def test_rows_in_doubt_are_not_stored_until_a_person_settles_one(whole):
    layout, draft = lettered(5, 5, 5, 5, 5), draft_of(whole)
    first = draft.review(layout).rings[0]
    assert not draft.review(layout).stored
    draft.correct(layout, Accept(0, first.find))
    assert len(draft.review(layout).stored) == 20
    for name, risky, unseen in (("A1", "B3", "E1"), ("B1", "C3", "A1")):
        draft.correct(layout, Move(0, first.find, name))
        review = draft.review(layout)
        assert (states(review, "risky"), review.unseen[0]) == ({risky: "risky"}, unseen)
    draft.correct(layout, Move(0, review.rings[7].find, None))
    assert (len(draft.review(layout).stored), states(draft.review(layout), "risky")) == (19, {})
    with pytest.raises(FleetlensError, match="has no coil Z9"):
        draft.correct(layout, Move(0, first.find, "Z9"))


@pytest.mark.parametrize("lower_from", [545, 815])
@pytest.mark.parametrize("layout", [NEW, lettered(5, 5, 5, 5)], ids=["new", "listed"])
def test_the_parts_of_a_tall_machine_make_one_scan_overlapping_or_not(look, lower_from, layout):
    picture = cabinet(B3=180)
    draft = draft_of(look(photo(picture[200:830])), look(photo(aslant(picture[lower_from:1400], 3, 6))))
    assert shows_the_cabinet(draft.review(layout))
    draft.correct(layout, Remove(1))
    assert {ring.photo for ring in draft.review(layout).rings} == {0}


def test_only_a_photo_that_is_old_keeps_its_own_time(look):
    small, east = cabinet(B3=180)[250:560], timezone(timedelta(hours=8))
    now = datetime.now(east)
    for taken, offset, zone, age in (
        (now, None, east, 0),
        (now + timedelta(days=1), "+08:00", UTC, 0),
        (now - timedelta(minutes=5), "+08:00", UTC, 300),
        (now - timedelta(days=400), None, east, 400 * 86_400),
    ):
        assert look(photo(small, taken, offset), zone).at == pytest.approx(now.timestamp() - age, abs=60)


def test_nothing_that_is_kept_says_where_it_was_taken(whole):
    for jpeg in (whole.preview, *(find.crop for find in whole.finds)):
        assert not Image.open(io.BytesIO(jpeg)).getexif()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: photo(np.full((600, 400, 3), 90, np.uint8)), "no coil can be made out"),
        (lambda: photo(np.zeros((1, 3000, 3), np.uint8)), "no coil can be made out"),
        (lambda: b"a shopping list", "not a whole JPEG"),
        (lambda: bytes(51 * 2**20), "over 50 MB"),
    ],
)
def test_what_is_no_photo_of_coils_gets_a_reason(look, content, cause):
    with pytest.raises(FleetlensError, match=cause):
        look(content())


def test_a_review_survives_the_way_to_the_dashboard(whole):
    layout = lettered(5, 5, 5, 5, A1={"rule": CoilRule(home=120.0)})
    for value in (layout, draft_of(whole).review(layout)):
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(value), type=type(value)) == value


def doubles(*slots):
    return ",".join(f"{slot} left,{slot}" for slot in slots)


def singles(*slots):
    return ",".join(map(str, slots))


# Each machine's trays as its price rails name them, and some coils' places in the photo.
REAL = {
    "kickers.jpg": (
        [singles(*(f"{t}{n}" for n in range(1, 9, 1 if t in "DE" else 2))) for t in "ABCDEF"],
        {"A1": (378, 472), "C7": (1052, 1096), "E1": (432, 1535), "E8": (1058, 1572), "F5": (862, 1738)},
    ),
    "hazy-cans.webp": (
        [doubles("01", "03", "05", "07", "09"), doubles(11, 13, 15, 17, 19)]
        + [singles(*range(first, first + 10)) for first in (21, 31, 41, 51)],
        {
            "07 left": (2395, 1240),
            "13": (1822, 1665),
            "23": (1612, 2183),
            "52": (1452, 3780),
            "60": (2830, 3790),
        },
    ),
    "black-doubles.jpg": (
        [doubles(*range(first, first + 8, 2)) for first in (10, 20, 30, 40)],
        {"14 left": (2018, 216), "22 left": (993, 1722), "32": (1461, 3029), "46 left": (2947, 4311)},
    ),
}


@pytest.mark.parametrize("name", REAL)
def test_real_machines_land_in_their_own_slots(look, shared_data, name):
    trays, known = REAL[name]
    folder = shared_data / "spiral-machines"
    scanned = look((folder / name).read_bytes())
    draft, layout = draft_of(scanned), listed(";".join(trays))
    if name == "black-doubles.jpg":  # its trays are cut off, so the first row's guess is put to a person
        draft.correct(layout, Accept(0, draft.review(layout).rings[0].find))
    review = draft.review(layout)
    assert all(row.sure for row in review.rows)
    places = {ring.name: scanned.finds[ring.find].place for ring in review.stored}
    for coil, point in known.items():
        assert math.dist(places[coil][:2], point) < places[coil].radius / 2
    with (folder / "coils.csv").open() as file:
        for row in csv.DictReader(file):
            if (row["file"], row["tip_degrees"]) == (name, "none"):
                point = float(row["x"]), float(row["y"])
                assert all(math.dist(place[:2], point) > place.radius / 2 for place in places.values())
    assert list(map(len, draft_of(scanned).review(NEW).trays)) in ([7] * 4, list(map(len, review.trays)))


def test_a_real_machine_with_no_coils_is_refused(look, shared_data):
    with pytest.raises(FleetlensError, match="no coil"):
        look((shared_data / "spiral-machines" / "no-coils.jpg").read_bytes())
