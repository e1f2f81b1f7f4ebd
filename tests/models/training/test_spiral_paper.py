import json

import numpy as np
import pytest
import torch

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import PLACEMENTS, middle_of
from fleetlens_models.commands import spiral
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.pictures import read_picture, write_picture
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.paper_view import paper_crop
from fleetlens_models.training.spiral.explain import explain
from fleetlens_models.training.spiral.paper_network import PaperNetwork
from fleetlens_models.training.spiral.split import cluster_products, describe, training_ranks
from fleetlens_models.training.spiral.study import read_shots
from fleetlens_models.training.spiral.tuning import fine_tune


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for product in range(6):
        for placement in PLACEMENTS:
            picture = paint_coil(product, middle_of(placement), 96)
            write_picture(folder / placement / f"product{product}" / "shot.jpg", picture)
    return folder


def test_the_network_has_the_printed_size():
    network = PaperNetwork()
    assert sum(weights.numel() for weights in network.parameters()) == 308_020
    assert network.features(torch.zeros(2, 1, 160, 160)).shape == (2, 128, 5, 5)


def test_a_capture_is_cropped_to_its_middle_and_a_left_coil_is_mirrored():
    frame = np.zeros((720, 1280, 3), np.uint8)
    frame[150, 430] = 255
    assert paper_crop(frame).shape == (420, 420, 3)
    assert paper_crop(frame)[0, 0].all()
    assert paper_crop(frame, left=True)[0, -1].all()


def test_mirroring_a_left_coil_swaps_its_label(photos):
    placements = [PLACEMENTS[shot.placement] for shot in read_shots(photos, left="Left/*/*")]
    assert (placements.count("Left"), placements.count("Right")) == (0, 12)
    with pytest.raises(FleetlensError, match="matches --left"):
        read_shots(photos, left="*.nothing")


@pytest.mark.parametrize(
    ("size", "ranks"), [(1, [1]), (2, [1]), (4, [1, 4]), (5, [1, 3, 5]), (6, [1, 3, 4, 6]), (8, [1, 3, 6, 8])]
)
def test_a_cluster_gives_alternate_ranks_to_training(size, ranks):
    assert training_ranks(size) == ranks


def test_a_product_deviates_from_its_own_mean_and_not_each_pictures():
    def flat(*levels):
        return [np.full((4, 4), level, np.uint8) for level in levels]

    described = describe({"steady": flat(50, 50), "changing": flat(100, 200)})
    assert described["steady"].tolist() == [-1, -1]
    assert described["changing"].tolist() == [1, 1]


def test_the_balanced_split_draws_on_every_cluster_and_a_biased_one_on_the_nearest():
    places = {"a": 0, "b": 1, "c": 10, "d": 12, "e": 30, "f": 33}
    clustering = cluster_products({name: np.array([x, 0.0]) for name, x in places.items()}, 3)
    assert clustering.silhouettes[0] == pytest.approx(1 - 1 / 122)  # squared distances: 1, and 100 and 144
    assert clustering.balanced() == {"a", "d", "f"}
    assert clustering.biased(0) == {"a", "b", "c"}
    assert clustering.biased(2) == {"d", "e", "f"}


def test_split_writes_its_plots_and_puts_each_product_on_one_side(photos, tmp_path):
    spiral.split(photos, clusters=2, out=tmp_path)
    for sides in json.loads((tmp_path / "splits.json").read_text()).values():
        assert sides["validation"]
        assert sorted(sides["training"] + sides["validation"]) == [f"product{number}" for number in range(6)]
    assert read_picture(tmp_path / "clusters.png").std() > 0 < read_picture(tmp_path / "splits.png").std()


def test_too_many_clusters_are_refused_with_the_range(photos, tmp_path):
    with pytest.raises(FleetlensError, match="from 2 to 5"):
        spiral.split(photos, clusters=6, out=tmp_path)


def test_the_study_keeps_a_model_that_classifies_and_explains(photos, tmp_path, capsys):
    spiral.study(photos, clusters=2, biased=False, iterations=3, out=tmp_path)
    assert "(100.00)" in capsys.readouterr().out
    model, crop = tmp_path / "paper.onnx", paint_coil(0, 180)
    answer = CoilClassifier(model).classify(crop)
    assert answer.tip_degrees == middle_of(answer.label)
    assert 0.25 <= answer.confidence <= 1
    (written,) = explain(model, crop, tmp_path / "why.v1")
    assert written.name == "why.v1.png"
    assert read_picture(written).shape == (420, 420, 3)
    with pytest.raises(FleetlensError, match="model study spiral"):
        fine_tune([], model, tmp_path / "tuned.onnx")


def test_the_split_and_the_study_print_nothing_but_json_when_asked(photos, tmp_path, capsys):
    spiral.split(photos, clusters=2, out=tmp_path, as_json=True)
    spiral.study(photos, clusters=2, biased=False, iterations=1, out=tmp_path, as_json=True)
    *products, scores = map(json.loads, capsys.readouterr().out.splitlines())
    assert len(products) == 6
    assert scores["pictures"] == 4 * sum(product["used_for"] == "validation" for product in products)
