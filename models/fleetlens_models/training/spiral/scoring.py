"""How the coil classifier does on crops from the test sets, none of which it was trained on."""

import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fleetlens_core.vocabulary import UNSURE, degrees_apart, placement_at
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.pictures import Picture, find_pictures, read_picture
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.geometry import REACH, crop_around
from fleetlens_models.training.dataset import DatasetError, read_examples
from fleetlens_models.training.spiral.machine_scores import NEAR_DEGREES, read_rows
from fleetlens_models.training.spiral.scenes import MIDDLE, paint_scenes

FAULTS = ("a hand", "glare", "blur", "darkness")

_UNSEEN = 10**9  # training paints from seeds far below this
_NEEDED = (
    "spiral/study",
    "spiral/varied",
    "spiral/trays/coils.json",
    "spiral-photo/coils.csv",
    "spiral-machines/coils.csv",
)


class Figure(NamedTuple):
    measure: str
    value: float
    of: int | None = None  # with it, the value counts so many pictures

    def __str__(self) -> str:
        if self.of is None:
            return f"{self.value:.3g}"
        return f"{self.value} of {self.of} ({self.value / max(self.of, 1):.1%})"


def check_sets(data: Path) -> None:
    if missing := [name for name in _NEEDED if not (data / name).exists()]:
        raise DatasetError(
            f"{data} lacks {', '.join(missing)}; to score your own pictures, use `model evaluate`"
        )


def score_classifier(classifier: CoilClassifier, data: Path) -> Iterator[Figure]:
    yield from real_crops(classifier, data / "spiral-photo")
    for name in ("study", "varied"):
        yield from renders(classifier, data / "spiral" / name)
    photos = {
        name: map(read_picture, find_pictures([data / name]))
        for name in ("packets", "mango")
        if (data / name).is_dir()
    }
    for name, pictures in {**photos, "blank and noise": _blank_and_noise()}.items():
        declined = [classifier.classify(picture).label == UNSURE for picture in pictures]
        yield _share(f"No coil ({name}): Unsure", declined)
    examples = [(read_picture(e.path), e.tip_degrees or 0) for e in read_examples(data / "spiral" / "varied")]
    for fault in FAULTS:
        declined = [classifier.classify(spoil(crop, tip, fault)).label == UNSURE for crop, tip in examples]
        yield _share(f"Rendered varied, with {fault}: Unsure", declined)
    yield from _confidence(classifier)


def _confidence(classifier: CoilClassifier, count: int = 1500) -> Iterator[Figure]:
    """Stated confidence beside the share that is right, on painted coils that no model has seen."""
    scenes = paint_scenes(range(_UNSEEN, _UNSEEN + count), Stock(variety=200))
    readable = scenes.verdicts == 0
    answers = [
        classifier.classify(crop_around(scene[..., :3], MIDDLE)) for scene in scenes.pictures[readable]
    ]
    stated = np.array([answer.confidence for answer in answers])
    guessed = [placement_at(answer.tip_degrees) for answer in answers]
    right = np.array(guessed) == [placement_at(tip) for tip in scenes.tips[readable]]
    for low, high in ((0, 0.6), (0.6, 0.9), (0.9, 1)):
        band = (low < stated) & (stated <= high)
        if band.any():
            yield _share(f"Painted, confidence near {stated[band].mean():.0%}: right", right[band].tolist())


def spoil(crop: Picture, tip_degrees: float, fault: str) -> Picture:
    """The crop with its tip made unreadable, by other means than the training painter's."""
    middle, radius = np.array(crop.shape[1::-1]) / 2, len(crop) / 2 / REACH
    if fault == "blur":
        return cv2.blur(crop, (round(radius / 3),) * 2)
    if fault == "darkness":
        return crop // 20
    outward = radius * np.array([np.sin(np.radians(tip_degrees)), -np.cos(np.radians(tip_degrees))])
    start, end = ((middle + reach * outward).astype(int).tolist() for reach in (0.8, 2))
    if fault == "a hand":
        return cv2.line(crop.copy(), start, end, (125, 155, 205), round(radius), cv2.LINE_AA)
    spot = cv2.circle(np.zeros_like(crop), start, round(0.9 * radius), (255, 255, 255), -1)
    return cv2.add(crop, cv2.GaussianBlur(spot, (0, 0), radius / 6))


def real_crops(classifier: CoilClassifier, folder: Path) -> Iterator[Figure]:
    near, sure = [], []
    for coil in read_rows(folder):
        crop, tip = read_picture(folder / "crops" / f"{coil['slot']}.png"), float(coil["tip_degrees"])
        for picture, degrees in ((crop, tip), (cv2.flip(crop, 1), -tip)):
            answer = classifier.classify(picture)
            near.append(degrees_apart(answer.tip_degrees, degrees) <= NEAR_DEGREES)
            sure.append(answer.label != UNSURE)
    name = "Real crops and their mirror images"
    yield _share(f"{name}: within {NEAR_DEGREES} degrees", near)
    yield _share(f"{name}: Unsure", [not said for said in sure])
    wrong = [said and not right for said, right in zip(sure, near, strict=True)]
    yield _share(f"{name}: sure and wrong", wrong)


def renders(classifier: CoilClassifier, folder: Path) -> Iterator[Figure]:
    pairs = [(example, classifier.classify(read_picture(example.path))) for example in read_examples(folder)]
    errors = [
        degrees_apart(e.tip_degrees, answer.tip_degrees) for e, answer in pairs if e.tip_degrees is not None
    ]
    name = f"Rendered {folder.name}"
    yield _share(f"{name}: right", [answer.label == example.label for example, answer in pairs])
    yield _share(f"{name}: sure and wrong", [answer.label not in (e.label, UNSURE) for e, answer in pairs])
    yield Figure(f"{name}: mean confidence", statistics.fmean(answer.confidence for _, answer in pairs))
    yield Figure(f"{name}: median angle error in degrees", round(statistics.median(errors or [math.nan]), 1))


def _blank_and_noise() -> Iterator[Picture]:
    rng = np.random.default_rng(0)
    for level in range(0, 256, 5):
        yield np.full((224, 224, 3), level, np.uint8)
        yield rng.normal(level, rng.uniform(2, 80), (224, 224, 3)).clip(0, 255).astype(np.uint8)


def _share(measure: str, outcomes: Sequence[bool]) -> Figure:
    return Figure(measure, sum(outcomes), len(outcomes))
