"""How many fruit reach their gate, and how well they are measured, on painted belts."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import DATA, Figure
from fleetlens_core.vocabulary import counted
from fleetlens_device.kinds.scale import find_ends
from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.pictures import find_pictures

COLOURS = ((25, 25, 25), (50, 115, 55), (225, 225, 225), (150, 85, 35), (110, 110, 110))
FRUIT_A_BELT = 200
FIRST_SEED = 8000  # of belts that nothing was tuned on


def measure() -> list[Figure]:
    cv2.setNumThreads(1)
    grader, mangoes = MangoGrader(), DATA / "mango"
    photos = list(find_pictures([mangoes]))[3::10] if mangoes.is_dir() else []
    return [_gates(grader, 2), _gates(grader, 1), _live(), *_sizes(grader, photos)]


def _gates(grader: MangoGrader, lanes: int) -> Figure:
    from support.sorting import gates_for, sort_belt

    fates = []
    for seed, colour in enumerate(COLOURS, FIRST_SEED):
        belt = PaintedBelt(seed, 10, colour=colour, troubles=True, lanes=lanes)
        fates += sort_belt(belt, grader, gates_for(lanes), FRUIT_A_BELT)
    return _share(f"in {counted(lanes, 'lane')}, simulated time", fates)


def _live() -> Figure:
    from support.sorting import gates_for, sort_live

    with tempfile.TemporaryDirectory() as folder:
        fates = sort_live(
            PaintedBelt(FIRST_SEED, 10, troubles=True), gates_for(2), FRUIT_A_BELT, Path(folder)
        )
    return _share("in 2 lanes, a whole unit in real time", fates)


def _share(how: str, fates: Sequence[tuple[str, str | None]]) -> Figure:
    right = sum(given == taken for given, taken in fates)
    what = f"Fruit taken by their grade's gate on mock pins, 10 a second with stops and slips, {how}"
    share = right / len(fates)
    return Figure(what, f"{right:,} of {len(fates):,}: {share:.1%}", "99.5% or more", share >= 0.995)


def _sizes(grader: MangoGrader, photos: Sequence[Path]) -> Iterator[Figure]:
    """Against each fruit as painted, with a card to calibrate by."""
    errors = []
    for seed, colour in enumerate(COLOURS, FIRST_SEED):
        belt = PaintedBelt(seed, 5, photos=photos, colour=colour, troubles=True)
        card = cv2.boxPoints(((320, 240), (299, 120), seed)).round().astype(np.int32)
        start, end = find_ends(cv2.fillConvexPoly(belt.frame(0), card, (40, 40, 250)))
        scale, counter = 300 / abs(end - start), BeltCounter(grader, clock=None)
        for at in np.arange(0, 12, 1 / 20):
            for fruit in counter.feed(belt.frame(at), at):
                index = min(range(70), key=lambda n: abs(belt.oval_at(n, at).x - 320 - fruit.past_middle))
                if fruit.size:
                    true = _extents(belt, index)
                    errors.append(scale * np.array(fruit.size) / true - 1)
    what = f"{len(errors)} {'real cut-outs' if photos else 'painted fruit'} on troubled belts"
    for side, shares in zip(("Length", "Width"), np.abs(errors).T, strict=True):
        measured = f"{np.mean(shares):.1%} on average, 95% within {np.percentile(shares, 95):.1%}"
        yield Figure(f"{side} error, {what}", measured)


def _extents(belt: PaintedBelt, index: int) -> list[float]:
    rows, columns = np.nonzero(belt.body_of(index))
    points = (columns + 1j * rows) * np.exp(-1j * belt.oval_at(index, 0).turn)
    return [np.ptp(points.real) + 0.5, np.ptp(points.imag) + 0.5]
