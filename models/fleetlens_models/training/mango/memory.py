"""What the grader's early layers made of the photos that it learnt from.

Those photos do not come with Fleetlens, and painted fruit cannot stand in for them, since retraining learns
to tell painted from real. So fine-tuning rehearses these coarse maps, and is scored on them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fleetlens_core.vocabulary import APPEARANCES, MATURITIES
from fleetlens_models.mango.views import as_batch
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import shipped_path
from fleetlens_models.training.export import load_trainable
from fleetlens_models.training.mango.network import MangoNetwork

FIXED_LAYERS = 5  # which fine-tuning leaves alone, so that their maps hold good
_LEVELS = 6  # to one standard deviation of the maps


@dataclass(frozen=True)
class Memory:
    rehearsed: Tensor
    scored: Tensor  # never rehearsed
    labels: list[str]  # of the scored

    @classmethod
    def of(cls, model: Path) -> Self | None:
        """None unless the model is the shipped one or descends from it."""
        ours, theirs = (_network(path).features[:FIXED_LAYERS] for path in (shipped_path("mango"), model))
        if not all(map(torch.equal, ours.parameters(), theirs.parameters())):
            return None
        with np.load(_path_beside(shipped_path("mango"))) as file:
            maps, labels = torch.from_numpy(file["maps"] * file["step"]), file["labels"].tolist()
        return cls(maps[torch.arange(len(maps)) % 3 > 0], maps[::3], labels[::3])

    def draw(self, rng: np.random.Generator, count: int) -> Tensor:
        """Blends of two maps, so that there are too many to learn by heart."""
        one, other = (self.rehearsed[rng.integers(len(self.rehearsed), size=count)] for _ in range(2))
        shares = torch.from_numpy(rng.beta(0.3, 1.5, (count, 1, 1, 1)).astype(np.float32))
        return one.lerp(other, shares)

    @torch.no_grad()
    def count_right(self, model: Path) -> int:
        network = _network(model)
        logits = network.judge(network.features[FIXED_LAYERS:](self.scored))
        answers = zip(logits.maturity.argmax(1).tolist(), logits.appearance.argmax(1).tolist(), strict=True)
        return sum(
            label in (MATURITIES[ripe], APPEARANCES[looks])
            for label, (ripe, looks) in zip(self.labels, answers, strict=True)
        )


@torch.no_grad()
def write_memory(model: Path, views: Sequence[Picture], labels: Sequence[str]) -> None:
    maps = _network(model).features[:FIXED_LAYERS](torch.from_numpy(as_batch(views))).numpy()
    step = maps.std() / _LEVELS
    coarse = (maps / step).round().clip(-127, 127).astype(np.int8)
    np.savez_compressed(_path_beside(model), maps=coarse, step=step, labels=labels)


def _network(model: Path) -> MangoNetwork:
    network = MangoNetwork().eval()
    load_trainable(network, model)
    return network


def _path_beside(model: Path) -> Path:
    return model.with_suffix(".npz")
