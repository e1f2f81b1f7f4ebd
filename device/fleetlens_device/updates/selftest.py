"""Trying a model on pictures with known answers before trusting it.

The bar is low on purpose. It stops a broken model, not one tuned to a customer's coils or cultivar.
The pictures are our painters' work, kept as files because painting would cost a unit 20 MB.
"""

import math
from pathlib import Path

import numpy as np

from fleetlens_core.vocabulary import UNSURE, degrees_apart
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.views import view_of
from fleetlens_models.pictures import Picture, read_picture
from fleetlens_models.runtime import ModelError
from fleetlens_models.spiral.classifier import CoilClassifier


def try_classifier(classifier: CoilClassifier) -> None:
    """The first coil's tip is at 12 o'clock, and each of the others is a quarter turn further on."""
    for answers in zip(*map(classifier.classify_by_stage, _squares("coils.jpg")), strict=True):
        right = sum(
            answer.label != UNSURE and degrees_apart(answer.tip_degrees, 90 * turns) <= 45
            for turns, answer in enumerate(answers)
        )
        if right < len(answers) / 2:
            raise ModelError(f"it failed the self-test, with {right} of {len(answers)} painted coils right")


def try_grader(grader: MangoGrader) -> None:
    """There is one fruit of each grade. One view of each keeps the model's working memory small."""
    views = [view_of(photo, grader.find(photo)) for photo in _squares("mangoes.jpg")]
    answers = [grader.answer(grader.opinions([view])[0]) for view in views]
    told_apart = {answer.label for answer in answers} - {UNSURE}
    if len(told_apart) < 2 or not all(math.isfinite(answer.confidence) for answer in answers):
        raise ModelError("it failed the self-test: it cannot tell five painted mangoes apart")


def _squares(name: str) -> list[Picture]:
    row = read_picture(Path(__file__).with_name(name))
    return [square.copy() for square in np.hsplit(row, row.shape[1] // row.shape[0])]
