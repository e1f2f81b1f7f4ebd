import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from fleetlens_core.vocabulary import PLACEMENTS
from fleetlens_models.training.heatmap import overlay
from fleetlens_models.training.scores import Scores


def test_scores_agree_with_scikit_learn_and_count_unsure_as_wrong():
    random = np.random.default_rng(1)
    truth = random.choice(PLACEMENTS, 200).tolist()
    answers = [label if random.random() < 0.6 else random.choice([*PLACEMENTS, "Unsure"]) for label in truth]
    scores = Scores.of(truth, answers, PLACEMENTS)
    expected = precision_recall_fscore_support(truth, answers, labels=PLACEMENTS, average="macro")
    assert (scores.macro_precision, scores.macro_recall, scores.macro_f1) == pytest.approx(expected[:3])
    assert scores.accuracy == np.mean(np.array(truth) == answers)


def test_a_class_with_no_pictures_does_not_lower_the_averages():
    assert Scores.of(["Up", "Down"], ["Up", "Down"], PLACEMENTS).macro_f1 == 1


def test_an_overlay_is_red_where_the_heat_is():
    heat = np.zeros((4, 4))
    heat[0, 3] = 7
    tinted = overlay(np.full((80, 80, 3), 128, np.uint8), heat).astype(int)
    assert tinted[5, 75, 2] > tinted[5, 75, 0] + 50
    assert np.abs(tinted[75, 5] - 128).max() < 20
