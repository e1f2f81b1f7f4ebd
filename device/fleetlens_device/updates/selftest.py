"""Trying a model on painted pictures before trusting it.

The bar is low on purpose. It stops a broken model, not one tuned to a customer's coils or cultivar.
"""

import math

from fleetlens_broker.vocabulary import GRADES, UNSURE, degrees_apart
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.runtime import ModelError
from fleetlens_models.spiral.classifier import CoilClassifier

_TIPS = range(0, 720, 90)


def try_classifier(classifier: CoilClassifier) -> None:
    from fleetlens_models.painters.coils import paint_coil

    right = 0
    for seed, tip in enumerate(_TIPS):
        answer = classifier.classify(paint_coil(seed, tip % 360))
        right += answer.label != UNSURE and degrees_apart(answer.tip_degrees, tip) <= 45
    if right < len(_TIPS) / 2:
        raise ModelError(f"it failed the self-test, with {right} of {len(_TIPS)} painted coils right")


def try_grader(grader: MangoGrader) -> None:
    from fleetlens_models.painters.fruit import paint_mango

    answers = [grader.grade(paint_mango(seed, grade)) for seed, grade in enumerate(GRADES)]
    told_apart = {answer.label for answer in answers} - {UNSURE}
    if len(told_apart) < 2 or not all(math.isfinite(answer.confidence) for answer in answers):
        raise ModelError("it failed the self-test: it cannot tell five painted mangoes apart")
