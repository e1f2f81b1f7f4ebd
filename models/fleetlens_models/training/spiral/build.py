"""Training the shipped coil classifier from painted scenes alone."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from fleetlens_core.vocabulary import PLACEMENTS
from fleetlens_models.runtime import Card
from fleetlens_models.spiral.strip import RECIPE, RING
from fleetlens_models.training.export import export
from fleetlens_models.training.loop import fast_precision
from fleetlens_models.training.spiral.batches import answer_loss, draw_batch
from fleetlens_models.training.spiral.muon import optimise_from_scratch
from fleetlens_models.training.spiral.network import ARCHITECTURE, TRACED_WIDTH, RingNetwork
from fleetlens_models.training.spiral.scenes import Scenes

BATCH = 64
THRESHOLDS = {"sure": 0.75, "readable": 0.5, "dark": 16.0}
PAINTED = (
    "Scenes from Fleetlens's own painter; no photograph or render of a coil. The test pictures guided the "
    "painter, the thresholds and the choice of model. The real ones all come from one machine."
)
TEXTURES = (
    "Packet photos as textures. The shipped model's are from the Grocery Store Dataset (M. Klasson and "
    "others, MIT) and from Open Food Facts and Open Beauty Facts contributors (CC BY-SA)."
)

_SHARPENING = 1.3  # makes confidence match accuracy on painted coils; `model score spiral` shows how well
_CELL = 4  # strip pixels, each way, to one of the traced features


def train_classifier(
    network: RingNetwork, scenes: Scenes, steps: int, rate: float = 6e-3, seed: int = 0
) -> None:
    rng = np.random.default_rng(seed)
    # Tracing the wire is a much denser lesson than one angle a picture. The tracer is not shipped.
    tracer = nn.Conv2d(TRACED_WIDTH, _CELL, 1)

    def loss_at(step: int) -> torch.Tensor:
        batch = draw_batch(rng, scenes, BATCH)
        with fast_precision():
            wire = network.wire(batch.strips)
            tips, verdicts = network.logits(wire)
            traced = tracer(wire).float().transpose(1, 2).flatten(1, 2)
        wanted = batch.wires[..., 7::_CELL][..., : traced.shape[2]] / 255
        tracing = functional.binary_cross_entropy_with_logits(traced, wanted)
        return answer_loss(tips, verdicts, batch) + (6 - 5 * step / steps) * tracing

    optimise_from_scratch(nn.ModuleList([network, tracer]), loss_at, steps, rate, "Training the classifier")


@torch.no_grad()
def calibrate(network: RingNetwork) -> None:
    """Undo the caution that blurred targets and sloppy crops teach. Call it once, after training."""
    network.head.weight[0] *= _SHARPENING


def export_classifier(network: RingNetwork, card: Card, out: Path) -> None:
    export(network, torch.randn(2, 3, *RING.shape[:2]), card, out)


def classifier_card(*, textures: bool) -> Card:
    return Card(
        task="spiral",
        architecture=ARCHITECTURE,
        labels=list(PLACEMENTS),
        input=RECIPE,
        thresholds=THRESHOLDS,
        training_data=sources(textures=textures),
    )


def sources(*, textures: bool) -> list[str]:
    return [PAINTED, TEXTURES] if textures else [PAINTED]
