"""Training the shipped coil classifier from painted scenes alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import PLACEMENTS
from fleetlens_models.runtime import Card, Model
from fleetlens_models.training.export import SecondStage, export, load_trainable
from fleetlens_models.training.loop import fast_precision
from fleetlens_models.training.spiral.batches import answer_loss, draw_batch
from fleetlens_models.training.spiral.muon import optimise_with_muon
from fleetlens_models.training.spiral.network import RingNetwork, StripNetwork
from fleetlens_models.training.spiral.scenes import Scenes
from fleetlens_models.training.spiral.strong_network import CREDIT, PUBLIC_WEIGHTS, StrongNetwork

THRESHOLDS = {"sure": 0.6, "readable": 0.5, "dark": 16.0}
PAINTED = (
    "Scenes from Fleetlens's own painter; no photograph or render of a coil. The test pictures guided the "
    "painter, the thresholds and the choice of model. The real ones come from four machines."
)
TEXTURES = (
    "Packet photos as textures. The shipped model's are from the Grocery Store Dataset (M. Klasson and "
    "others, MIT) and from Open Food Facts and Open Beauty Facts contributors (CC BY-SA)."
)

# The certainty at which each stage looks no further. On real photos the first makes no mistake above its own.
_CLEAR = {RingNetwork.architecture: 0.97, StrongNetwork.architecture: 0.9}


def public_weights() -> dict[str, torch.Tensor]:
    try:
        return load_file(hf_hub_download(PUBLIC_WEIGHTS, "model.safetensors"))
    except OSError as error:
        raise FleetlensError(f"{PUBLIC_WEIGHTS} could not be fetched from Hugging Face: {error}") from error


def train_strong(public: dict[str, torch.Tensor], scenes: Scenes, steps: int) -> StrongNetwork:
    torch.manual_seed(0)
    network = StrongNetwork()
    network.take(public)
    _train(network, scenes, steps, 32, 2.4e-3, "Training the second stage")
    return network


def train_fast(scenes: Scenes, steps: int) -> RingNetwork:
    torch.manual_seed(0)
    network = RingNetwork()
    _train(network, scenes, steps, 64, 6e-3, "Training the first stage")
    return network


def _train(
    network: StripNetwork, scenes: Scenes, steps: int, batch_size: int, rate: float, title: str
) -> None:
    rng = np.random.default_rng(0)
    # Tracing the wire is a much denser lesson than one angle a picture. The tracer is not shipped.
    tracer = nn.Conv2d(network.traced_width, network.traced_rows, 1)

    def loss_at(step: int) -> torch.Tensor:
        batch = draw_batch(rng, network.form, scenes, batch_size)
        with fast_precision():
            wire = network.wire(batch.strips)
            tips, verdicts = network.logits(wire)
            traced = tracer(wire).float().transpose(1, 2).flatten(1, 2)
        wanted = batch.wires[..., network.traced_columns] / 255
        tracing = functional.binary_cross_entropy_with_logits(traced, wanted)
        return answer_loss(tips, verdicts, batch) + (10 - 7 * step / steps) * tracing

    optimise_with_muon(nn.ModuleList([network, tracer]), loss_at, steps, rate, title)


def export_classifier(stages: Sequence[tuple[StripNetwork, Card]], out: Path) -> None:
    """Write the first stage, and within it the second if there is one."""
    first, *rest = [
        (network, torch.randn(2, 3, *network.form.ring.shape[:2]), card) for network, card in stages
    ]
    export(*first, out, second=SecondStage(*rest[0]) if rest else None)


def load_stages(model: Model) -> list[tuple[StripNetwork, Card]]:
    """The trainable networks of a model file. Those from release 0.1.0 have only the first."""
    stages: list[tuple[StripNetwork, Card]] = [(RingNetwork(), model.card)]
    if model.second_stage:
        stages.append((StrongNetwork(), model.second_stage.card))
    for number, (network, _) in enumerate(stages):
        load_trainable(network.eval(), model.path, second_stage=number > 0)
    return stages


def stage_card(network: StripNetwork, *, textures: bool) -> Card:
    return Card(
        task="spiral",
        architecture=network.architecture,
        labels=list(PLACEMENTS),
        input=network.form.recipe,
        thresholds=THRESHOLDS | {"clear": _CLEAR[network.architecture]},
        training_data=[*sources(textures=textures), CREDIT],
    )


def sources(*, textures: bool) -> list[str]:
    return [PAINTED, TEXTURES] if textures else [PAINTED]
