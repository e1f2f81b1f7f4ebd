"""The coil classifier and locator against the spiral paper's network, on one thread."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import Figure, median_seconds
from fleetlens_models.painters.coils import paint_tray
from fleetlens_models.pictures import encode_jpeg
from fleetlens_models.spiral import paper_view, strip
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.locator import CoilLocator
from fleetlens_models.training.scores import Scores
from fleetlens_models.training.spiral.paper_network import PaperNetwork
from fleetlens_models.training.spiral.study import Trained


def measure() -> list[Figure]:
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "paper.onnx"
            Trained(PaperNetwork(), 128, 64, Scores.of([], [], [])).save(path, "Untrained, for timing")
            return _compare(CoilClassifier(), CoilClassifier(path))
    finally:
        cv2.setNumThreads(threads)


def _compare(ours: CoilClassifier, paper: CoilClassifier) -> list[Figure]:
    rng = np.random.default_rng(0)
    ring = rng.standard_normal((1, 3, *strip.COARSE.ring.shape[:2]), np.float32)
    grey = rng.standard_normal((1, 1, paper_view.SIDE, paper_view.SIDE), np.float32)
    frame, known = paint_tray(1, [[180]])
    tray, _ = paint_tray(2, [range(0, 360, 60)] * 2)
    phone = cv2.resize(tray, (9472, 5328))
    jpeg, locator = np.frombuffer(encode_jpeg(frame), np.uint8), CoilLocator()

    networks = median_seconds(
        {"ours": lambda: ours.model.run(ring), "paper": lambda: paper.model.run(grey)}, 3000
    )
    answers = median_seconds(
        {"ours": lambda: ours.classify_at(frame, known), "paper": lambda: paper.classify(frame)}, 3000
    )
    # The paper's network runs 20 times a round, so that it is timed with warm caches here too.
    trays = median_seconds(
        {"ours": lambda: locator.survey(tray), "paper": lambda: [paper.model.run(grey) for _ in range(20)]},
        60,
    )
    file = median_seconds({"ours": lambda: ours.classify_at(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), known)})
    large = median_seconds({"ours": lambda: locator.survey(phone)}, 3)
    cabinet, _ = paint_tray(3, [range(0, 360, 36)] * 6, (3024, 4032))
    hazy = cv2.addWeighted(cabinet, 0.5, cv2.flip(cabinet, 1), 0.2, 30)  # so that the second stage has work
    whole = median_seconds({"ours": lambda: locator.survey(hazy)}, 3)["ours"]
    sideways, _ = paint_tray(1, [[90]])
    vague = cv2.max(sideways, cv2.flip(sideways, 1))  # a tip on each side, so it must look again
    doubtful = median_seconds({"ours": lambda: ours.classify_at(vague, known)})
    cost = trays["ours"] / (trays["paper"] / 20)
    size = ours.model.path.stat().st_size / 1e6
    return [
        _faster("Coil network's first stage, against the paper's", networks, 2.5),
        _faster("Decoded 1280x720 frame to a clear coil's answer, against the paper's steps", answers),
        Figure(
            "The same for a doubtful coil, which goes to the second stage", f"{doubtful['ours'] * 1e3:.2f} ms"
        ),
        Figure("1280x720 JPEG to a coil's answer", f"{file['ours'] * 1e3:.2f} ms"),
        Figure(
            "Locating and classifying 12 coils in 1280x720",
            f"{trays['ours'] * 1e3:.1f} ms, {cost:.0f} times the paper's network",
            "under 100 times",
            cost < 100,
        ),
        Figure(
            "A cabinet of 60 coils behind glass, in 12 megapixels", f"{whole:.2f} s", "under 1 s", whole < 1
        ),
        Figure("Locating and classifying 12 coils in 50 megapixels", f"{large['ours']:.2f} s"),
        Figure("Coil model file", f"{size:.2f} MB", "under 4 MB", size < 4),
    ]


def _faster(what: str, seconds: dict[str, float], target: float = 2) -> Figure:
    ratio = seconds["paper"] / seconds["ours"]
    measured = f"{seconds['ours'] * 1e3:.3f} ms against {seconds['paper'] * 1e3:.3f} ms, {ratio:.2f}x faster"
    return Figure(what, measured, f"at least {target}x", ratio >= target)
