"""What `fleetlens scan` shows and asks. Remarks and questions go to stderr."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from string import ascii_uppercase

import cv2
import numpy as np

from fleetlens_backend.commands.printing import print_table
from fleetlens_backend.fleet.times import age_words
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import print_json
from fleetlens_core.risk import short_advice
from fleetlens_core.scanning.calls import Accept, Move, Pair
from fleetlens_core.scanning.layout import Layout, tray_text
from fleetlens_core.scanning.review import Review, Ring, SeenRow
from fleetlens_core.vocabulary import counted, some_of
from fleetlens_device.kinds.phone.draft import Draft
from fleetlens_models.pictures import decode_photo, write_picture
from fleetlens_models.spiral import drawing
from fleetlens_models.spiral.geometry import Circle

_COLOURS = {"fine": drawing.FINE, "fixed": drawing.FINE, "risky": drawing.RISKY, "in doubt": drawing.IN_DOUBT}


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def pair_trays(draft: Draft, layout: Layout, letters: str) -> None:
    if layout.coils:
        raise FleetlensError(f"--doubles is for a machine with no list, and {layout.machine} has one")
    proposed = ascii_uppercase[: len(draft.review(layout).trays)]
    for letter in re.sub(r"[\s,]", "", letters).upper():
        if letter not in proposed:
            raise FleetlensError(
                f"--doubles: {letter!r} is not among the proposed trays, {', '.join(proposed)}"
            )
        draft.correct(layout, Pair(proposed.index(letter), double=True))


def show(draft: Draft, layout: Layout, out: Path | None, as_json: bool) -> None:
    review = draft.review(layout)
    if out:
        _draw(draft, review, out)
    rows = [
        [ring.name, ring.label, _degrees(ring), f"{ring.confidence:.0%}", ring.state, _advice(ring)]
        for ring in review.rings
        if ring.slot and ring.state != "repeated"
    ]
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        print_table(["Coil", "Rests", "Tip", "Sure", "State", "Advice"], rows, "No coil has a slot.")
        sys.stdout.flush()
    for remark in _remarks(review, layout):
        say(remark)


def confirm(draft: Draft, layout: Layout, out: Path | None, as_json: bool) -> bool:
    """Ask about each row in doubt, and then whether to store the rest."""
    asked: set[tuple[int, int]] = set()
    before = draft.review(layout)
    while row := next(
        (r for r in draft.review(layout).rows if not r.sure and (r.photo, r.number) not in asked), None
    ):
        try:
            _settle(draft, layout, row)
            asked.add((row.photo, row.number))
        except FleetlensError as error:
            if isinstance(error.__cause__, EOFError):
                raise
            say(f"{error}.")
    if (review := draft.review(layout)) != before:
        show(draft, layout, out, as_json)
    if not review.stored:
        return False
    listing = " and make these slots its list" if review.new_list else ""
    question = f"Store {counted(len(review.stored), 'reading')} of {review.machine}{listing}? [y/N]"
    return _answer(question).lower() in ("y", "yes")


def report(draft: Draft, review: Review, as_json: bool) -> None:
    if as_json:
        print_json(
            _record(draft, review, ring) for ring in review.rings if ring.slot and ring.state != "repeated"
        )
    if review.saved != "yes":
        raise FleetlensError(
            "the backend has sent no receipt; the readings are kept, and go with the next scan"
        )
    if review.notes:
        raise FleetlensError(" ".join(review.notes))
    states = [ring.state for ring in review.stored if not ring.outdated]
    outcome = (
        f"Stored {counted(len(review.stored), 'reading')} of {review.machine}:"
        f" {states.count('risky')} to turn, {states.count('fixed')} fixed, {states.count('unsure')} unsure."
    )
    print(outcome, file=sys.stderr if as_json else sys.stdout)


def _settle(draft: Draft, layout: Layout, row: SeenRow) -> None:
    review = draft.review(layout)
    rings = [ring for ring in review.rings if ring.row == review.rows.index(row)]
    first = min([ring for ring in rings if ring.slot] or rings, key=lambda ring: ring.circle)
    agree = f"y if it is {first.name}, " if first.slot else ""
    answer = _answer(
        f"{_row_words(review, row)}: which is its first ringed coil?"
        f" ({agree}its name, or Enter to leave the row out)"
    )
    if answer.lower() in ("y", "yes") and first.slot:
        draft.correct(layout, Accept(first.photo, first.find))
    elif answer and answer.lower() not in ("n", "no"):
        draft.correct(layout, Move(first.photo, first.find, answer))


def _answer(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    try:
        return input().strip()
    except EOFError as error:
        say("")
        raise FleetlensError("nothing was stored, as nobody answered; --yes stores without asking") from error


def _remarks(review: Review, layout: Layout) -> Iterator[str]:
    if layout.is_new:
        yield f"{review.machine} is a new machine."
    if review.proposed:
        yield "Proposed trays, which --names and --doubles change:"
        yield from (f"  {tray_text(tray)}" for tray in review.trays)
    yield from review.notes
    for photo in review.photos:
        if photo.is_old:
            age = age_words(time.time() - photo.at)
            yield f"{photo.name} was taken {age} ago, and its readings take that time."
    if outdated := [ring.name for ring in review.stored if ring.outdated]:
        yield f"Newer readings stand for {some_of(outdated)}."
    for row in review.rows:
        if not row.sure:
            guess = f"may be {row.guess}" if row.coils else "fits no tray"
            yield f"In doubt, and not stored: {_row_words(review, row)}, which {guess}."
    if review.unseen:
        yield f"Not seen: {some_of(review.unseen, 24)}."


def _row_words(review: Review, row: SeenRow) -> str:
    return f"row {row.number} of {next(photo.name for photo in review.photos if photo.photo == row.photo)}"


def _degrees(ring: Ring) -> str:
    return "" if ring.tip_degrees is None else f"{ring.tip_degrees:.0f}"


def _advice(ring: Ring) -> str:
    return (ring.reason or "") if ring.turn is None else short_advice(ring.turn)


def _record(draft: Draft, review: Review, ring: Ring) -> dict[str, object]:
    photo = draft.photos[ring.photo]
    return {
        "machine": review.machine,
        **{name: getattr(ring, name) for name in ("slot", "side", "label", "confidence", "tip_degrees")},
        "at": datetime.fromtimestamp(photo.at, UTC),
        "state": ring.state,
        "turn": ring.turn,
        "stored": ring.is_stored,
        "file": photo.name,
        **{name: round(length, 1) for name, length in photo.finds[ring.find].place._asdict().items()},
    }


def _draw(draft: Draft, review: Review, out: Path) -> None:
    """The photos' previews, one under another."""
    drawn = []
    for number, photo in draft.photos.items():
        marks = [
            drawing.Mark(
                Circle(*ring.circle), ring.arrow, _caption(ring), _COLOURS.get(ring.state, drawing.UNKNOWN)
            )
            for ring in review.rings
            if ring.photo == number and ring.slot
        ]
        drawn.append(drawing.draw_marks(decode_photo(photo.preview, photo.name).picture, marks))
    width = max(picture.shape[1] for picture in drawn)
    sized = [cv2.resize(each, (width, each.shape[0] * width // each.shape[1])) for each in drawn]
    write_picture(out, np.vstack(sized))


def _caption(ring: Ring) -> str:
    name = ring.name.replace(" left", "-L") + "?" * (ring.state == "in doubt")
    return name if ring.turn is None else f"{name}\n{short_advice(ring.turn).removeprefix('Turn ')}"
