"""The mango grader against the paper's Model 4, and the belt counter's error and speed."""

import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import DATA, Figure, median_seconds
from benchmarks.rivals import export_paper_network
from fleetlens_core.vocabulary import GRADES
from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.video import count_video
from fleetlens_models.mango.views import as_batch, view_of
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import read_picture
from fleetlens_models.runtime import Model
from fleetlens_models.training.dataset import read_examples
from fleetlens_models.training.mango.build import finder_split
from fleetlens_models.training.mango.squeezenet import SIDE, paper_batch, paper_view

RATE = 30
PER_SECOND = 10
# Each belt's colour, and the turn that gives its direction.
BELTS = (
    ((25, 25, 25), None),
    ((50, 115, 55), cv2.ROTATE_180),
    ((225, 225, 225), cv2.ROTATE_90_CLOCKWISE),
    ((150, 85, 35), cv2.ROTATE_90_COUNTERCLOCKWISE),
    ((110, 110, 110), cv2.ROTATE_180),
)
FRUIT_A_BELT = 200


def measure() -> list[Figure]:
    cv2.setNumThreads(1)
    grader, mangoes = MangoGrader(), DATA / "mango"
    photos = [one.path for one in finder_split(read_examples(mangoes))[1]] if mangoes.is_dir() else []
    with tempfile.TemporaryDirectory() as folder:
        return [
            *_grading(grader, photos, Path(folder)),
            _count_error(grader, photos),
            _video(grader, photos, Path(folder)),
        ]


def _grading(grader: MangoGrader, photos: Sequence[Path], folder: Path) -> Iterator[Figure]:
    rival, photo = Model("mango", export_paper_network("mango", folder)), paint_mango(0, "B", 640)
    ours = np.ascontiguousarray(as_batch([view_of(photo, grader.find(photo))]))
    theirs = paper_batch([paper_view(photo, SIDE)]).contiguous().numpy()
    seconds = median_seconds(
        {"ours": lambda: grader.model.run(ours), "theirs": lambda: rival.run(theirs)}, 500
    )
    ratio = seconds["theirs"] / seconds["ours"]
    measured = f"{seconds['ours'] * 1e3:.2f} ms against {seconds['theirs'] * 1e3:.2f} ms: {ratio:.1f}x"
    yield Figure("Mango network against the paper's Model 4, one thread", measured, "4x or more", ratio >= 4)
    megabytes = grader.model.path.stat().st_size / 2**20
    yield Figure("Mango model file", f"{megabytes:.2f} MB", "under 0.87 MB", megabytes < 0.87)
    real = [read_picture(path) for path in photos[::3]]
    pictures = real or [paint_mango(seed, GRADES[seed % 5], 640) for seed in range(100)]

    def as_the_paper_does(picture: cv2.typing.MatLike) -> object:
        return rival.run(cv2.dnn.blobFromImage(paper_view(picture, SIDE), 1 / 58, mean=(115,) * 3))

    seconds = median_seconds(
        {
            "ours": lambda: list(map(grader.grade, pictures)),
            "theirs": lambda: list(map(as_the_paper_does, pictures)),
        },
        7,
    )
    ours_ms, theirs_ms = (1e3 * seconds[name] / len(pictures) for name in ("ours", "theirs"))
    what = f"Mango picture to answer, one thread, against the paper's steps: mean of {len(pictures)} "
    measured = f"{ours_ms:.2f} ms against {theirs_ms:.2f} ms: {theirs_ms / ours_ms:.1f}x"
    yield Figure(what + ("photos" if real else "painted fruit"), measured, "2x", theirs_ms >= 2 * ours_ms)
    phone = cv2.resize(photo, (4000, 3000))
    taken = median_seconds({"ours": lambda: grader.grade(phone)}, 40)["ours"]
    yield Figure("Mango picture to answer, 4000x3000", f"{taken * 1e3:.1f} ms")


def _count_error(grader: MangoGrader, photos: Sequence[Path]) -> Figure:
    """Misses and doubles do not cancel: every lasting change in counted less passed is an error."""
    errors = total = 0
    for seed, (colour, turn) in enumerate(BELTS, 7000):  # seeds that the counter was not tuned on
        belt = PaintedBelt(seed, PER_SECOND, photos=photos, colour=colour, troubles=True)
        counter, counted, surplus = BeltCounter(grader, clock=None), 0, [0]
        for step in itertools.count():
            frame = belt.frame(step / RATE)
            counted += len(counter.feed(frame if turn is None else cv2.rotate(frame, turn), step / RATE))
            surplus.append(counted - (passed := len(belt.passed(step / RATE))))
            if passed >= FRUIT_A_BELT:
                break
        # A fruit on the very line may be counted a frame early or late, so take each second's median.
        settled = [
            0,
            *(sorted(part)[len(part) // 2] for part in np.array_split(surplus, len(surplus) // RATE)),
        ]
        errors, total = errors + int(np.abs(np.diff(settled)).sum()), total + passed
    what = f"Count error: {'real cut-outs' if photos else 'painted fruit'}, 10 a second, five troubled belts"
    return Figure(what, f"{errors} in {total:,}: {errors / total:.2%}", "under 0.3%", errors / total < 0.003)


def _video(grader: MangoGrader, photos: Sequence[Path], folder: Path) -> Figure:
    belt, frames = PaintedBelt(9, PER_SECOND, photos=photos, troubles=True), 20 * RATE
    writer = cv2.VideoWriter(str(folder / "belt.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), RATE, (640, 480))
    for step in range(frames):
        writer.write(belt.frame(step / RATE))
    writer.release()
    started = time.process_time()  # of every thread, so the decoder's count too
    list(count_video(folder / "belt.mp4", grader))
    rate = frames / (time.process_time() - started)
    what = "Counting a 640x480 video at 10 fruit a second, decoding included, one core"
    return Figure(what, f"{rate:.0f} frames a second", "300 or more", rate >= 300)
