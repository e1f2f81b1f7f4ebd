"""The locator's network, and training it from painted trays alone."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from fleetlens_models.runtime import Card, Floats
from fleetlens_models.spiral.pyramid import RECIPE, STRIDE, USUAL_RADIUS, as_input
from fleetlens_models.training.export import export
from fleetlens_models.training.loop import fast_precision
from fleetlens_models.training.spiral.batches import colour_mixes
from fleetlens_models.training.spiral.build import sources
from fleetlens_models.training.spiral.cabinets import PATCH, Cabinet, cut_patch
from fleetlens_models.training.spiral.muon import optimise_with_muon
from fleetlens_models.training.spiral.network import layer

BATCH = 24
THRESHOLDS = {"candidate": 0.1, "likely": 0.2}

_CELLS = np.stack(np.meshgrid(*[np.arange(0, PATCH, STRIDE)] * 2)).astype(np.float32)


class LocatorNetwork(nn.Module):
    """For each cell: the chance of a coil's centre, the way to it in cells, and its log size."""

    def __init__(self) -> None:
        super().__init__()
        self.edges = nn.Sequential(
            layer(3, 16, 3, 2, 1), layer(16, 32, 3, 2, 1), layer(32, 32, 3, 1, 1), layer(32, 48, 3, 2, 1)
        )
        self.rings = nn.ModuleList(layer(48, 48, 3, 1, 1) for _ in range(4))
        self.head = nn.Conv2d(48, 4, 1)
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0]))  # few cells hold a coil

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        cells = self.logits(pictures)
        return torch.cat([cells[:, :1].sigmoid(), cells[:, 1:]], dim=1)

    def logits(self, pictures: torch.Tensor) -> torch.Tensor:
        features = self.edges(pictures)
        for ring in self.rings:
            features = features + ring(features)
        cells: torch.Tensor = self.head(features)
        return cells.float()


def train_locator(cabinets: Sequence[Cabinet], steps: int) -> LocatorNetwork:
    torch.manual_seed(0)
    network, rng = LocatorNetwork(), np.random.default_rng(0)

    def loss_at(_step: int) -> torch.Tensor:
        patches = [cut_patch(rng, cabinets[index]) for index in rng.integers(len(cabinets), size=BATCH)]
        mixes = colour_mixes(rng, BATCH)
        pictures = as_input([cv2.transform(p.picture, mix) for p, mix in zip(patches, mixes, strict=True)])
        wanted = torch.from_numpy(np.stack([_targets(patch.coils) for patch in patches]))
        with fast_precision():
            cells = network.logits(torch.from_numpy(pictures).contiguous(memory_format=torch.channels_last))
        centres, weights, near = wanted[:, 0], wanted[:, 4], wanted[:, 5]
        finding = functional.binary_cross_entropy_with_logits(cells[:, 0], centres, weights, reduction="sum")
        misses = functional.smooth_l1_loss(cells[:, 1:], wanted[:, 1:4], reduction="none", beta=0.03)
        placing = (misses[:, 0] + misses[:, 1] + 3 * misses[:, 2]) * near
        return (finding + 0.7 * placing.sum()) / (4 * BATCH)

    optimise_with_muon(network, loss_at, steps, 6e-3, "Training the locator")
    return network


def _targets(coils: Floats) -> Floats:
    """Planes: is a centre; the three wanted offsets; the weight of the first; the weight of the offsets."""
    planes = np.zeros((6, *_CELLS.shape[1:]), np.float32)
    planes[4] = 1
    for x, y, radius in coils.tolist():
        if not 10 < radius < 38 or max(abs(x - PATCH / 2), abs(y - PATCH / 2)) > PATCH / 2 + radius:
            continue
        way = (np.array([x, y])[:, None, None] - _CELLS) / STRIDE
        distance = np.hypot(*way)
        near = distance < 1.3
        planes[4, near] = 0  # neither right nor wrong
        if 12 <= radius <= 32 and min(x, y, PATCH - x, PATCH - y) > 0.5 * radius:
            planes[0, distance < 0.72] = planes[4, distance < 0.72] = planes[5, near] = 1
            planes[1:3, near], planes[3, near] = way[:, near], np.log(radius / USUAL_RADIUS)
    return planes


def export_locator(network: LocatorNetwork, out: Path, *, textures: bool) -> None:
    card = Card(
        task="locator",
        architecture="ring-finder-1",
        labels=["coil"],
        input=RECIPE,
        thresholds=THRESHOLDS,
        training_data=sources(textures=textures),
    )
    export(network, torch.randn(2, 3, 75, 101), card, out, any_size=True)
