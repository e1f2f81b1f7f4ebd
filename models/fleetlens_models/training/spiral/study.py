"""The spiral paper's experiment: its network, trained by its recipe on one split of the products."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from fleetlens_core.vocabulary import PLACEMENTS, label_for_side
from fleetlens_models.pictures import Picture, read_picture
from fleetlens_models.progress import with_progress
from fleetlens_models.runtime import Card
from fleetlens_models.spiral.paper_view import ARCHITECTURE, SIDE, normalise, paper_crop, shrink
from fleetlens_models.training.dataset import DatasetError, read_examples
from fleetlens_models.training.export import export
from fleetlens_models.training.loop import fast_precision
from fleetlens_models.training.scores import Scores
from fleetlens_models.training.spiral.paper_network import PaperNetwork
from fleetlens_models.training.spiral.split import Clustering

BALANCED = "Balanced"
# Table 8: accuracy, macro precision, recall and F1. Its cases (a) to (d) lean to clusters 1, 3, 4 and 5.
PRINTED = {
    BALANCED: (100.00, 100.00, 100.00, 100.00),
    "Biased to 1": (80.47, 84.98, 80.47, 80.39),
    "Biased to 3": (58.01, 63.77, 58.01, 51.62),
    "Biased to 4": (98.44, 98.53, 98.44, 98.44),
    "Biased to 5": (99.61, 99.61, 99.61, 99.61),
}

_BATCH = 64
_SHIFT = 12  # pixels; the paper gives no figure for this, or for how often it validates
_VALIDATE_EVERY = 20


@dataclass(frozen=True)
class Shot:
    grey: Picture
    placement: int
    product: str


@dataclass(frozen=True)
class Trained:
    network: PaperNetwork
    mean: float
    deviation: float
    scores: Scores  # on the validation products

    def save(self, out: Path, source: str) -> None:
        card = Card(
            task="spiral",
            architecture=ARCHITECTURE,
            labels=list(PLACEMENTS),
            input={"form": "grey", "side": SIDE, "mean": self.mean, "deviation": self.deviation},
            training_data=[source],
            scores={"validation accuracy": round(self.scores.accuracy, 4)},
        )
        export(self.network, torch.randn(2, 1, SIDE, SIDE), card, out)


def read_shots(folder: Path, left: str | None = None) -> list[Shot]:
    """Prepare each picture as the paper does. Those that match `left` are mirrored, labels and all."""
    examples, shots, mirrored = read_examples(folder), [], 0
    for index in with_progress(range(len(examples)), "Reading pictures"):
        example = examples[index]
        if example.label in PLACEMENTS:
            is_left = left is not None and example.path.match(left)
            label = label_for_side(example.label, "left" if is_left else "right")
            grey = shrink(paper_crop(read_picture(example.path), left=is_left))
            shots.append(Shot(grey, PLACEMENTS.index(label), example.group))
            mirrored += is_left
    if not shots:
        raise DatasetError(f"{folder} has no pictures labelled Up, Right, Down or Left")
    if left is not None and not mirrored:
        raise DatasetError(f"no picture in {folder} matches --left {left!r}")
    return shots


def by_product(shots: Sequence[Shot]) -> dict[str, list[Picture]]:
    products = defaultdict(list)
    for shot in shots:
        products[shot.product].append(shot.grey)
    return dict(sorted(products.items()))


def named_splits(clustering: Clustering) -> dict[str, set[str]]:
    """The training products of the paper's own split, and of one biased to each cluster."""
    biased = {f"Biased to {cluster + 1}": clustering.biased(cluster) for cluster in range(clustering.count)}
    return {BALANCED: clustering.balanced(), **biased}


def train_as_printed(
    shots: Sequence[Shot], training: set[str], iterations: int, seed: int, title: str
) -> Trained:
    """Section 4.2: SGD with momentum, two tenfold drops of the rate, and the lowest validation loss kept."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    greys, labels = np.stack([shot.grey for shot in shots]), torch.tensor([shot.placement for shot in shots])
    learn = np.array([shot.product in training for shot in shots])
    mean, deviation = float(greys[learn].mean()), max(float(greys[learn].std()), 1)
    held_out, truth = torch.from_numpy(normalise(greys[~learn], mean, deviation)), labels[~learn]

    network = PaperNetwork()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [iterations // 2, iterations * 3 // 4])
    lowest, best = float("inf"), network.state_dict()
    for iteration in with_progress(range(1, iterations + 1), title):
        chosen = rng.choice(np.flatnonzero(learn), _BATCH, replace=learn.sum() < _BATCH)
        batch = normalise(np.stack([augment(rng, greys[index]) for index in chosen]), mean, deviation)
        with fast_precision():
            loss = functional.cross_entropy(network.train()(torch.from_numpy(batch)), labels[chosen])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        if iteration % _VALIDATE_EVERY == 0 or iteration == iterations:
            validation = float(functional.cross_entropy(_logits(network, held_out), truth))
            if validation < lowest:
                lowest, best = validation, {name: part.clone() for name, part in network.state_dict().items()}
    network.load_state_dict(best)
    answers = [PLACEMENTS[index] for index in _logits(network, held_out).argmax(1)]
    return Trained(network, mean, deviation, Scores.of([PLACEMENTS[i] for i in truth], answers, PLACEMENTS))


def augment(rng: Generator, grey: Picture) -> Picture:
    """A shift each way, then half the time random erasing, with the defaults of Zhong and others."""
    top, left = rng.integers(2 * _SHIFT + 1, size=2)
    shifted = np.pad(grey, _SHIFT, mode="edge")[top : top + SIDE, left : left + SIDE]
    if rng.random() < 0.5:
        area, aspect = rng.uniform(0.02, 0.4) * SIDE**2, rng.uniform(0.3, 1 / 0.3)
        height, width = (min(int(np.sqrt(area * ratio)), SIDE) for ratio in (aspect, 1 / aspect))
        top, left = rng.integers(SIDE - height + 1), rng.integers(SIDE - width + 1)
        shifted[top : top + height, left : left + width] = rng.integers(256, size=(height, width))
    return shifted


@torch.no_grad()
def _logits(network: PaperNetwork, pictures: torch.Tensor) -> torch.Tensor:
    return torch.cat([network.eval()(batch) for batch in torch.split(pictures, _BATCH)])
