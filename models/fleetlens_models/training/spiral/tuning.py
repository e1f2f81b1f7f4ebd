"""Teaching a coil model from a user's own pictures, without its forgetting the rest."""

import copy
from collections.abc import Sequence
from pathlib import Path

import cv2
import msgspec
import numpy as np
import torch
from torch.nn import functional

from fleetlens_core.vocabulary import PLACEMENTS, middle_of
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.pictures import read_picture
from fleetlens_models.progress import with_progress
from fleetlens_models.runtime import Model, ModelError
from fleetlens_models.spiral.geometry import REACH, Circle
from fleetlens_models.training.dataset import Example
from fleetlens_models.training.loop import fast_precision, optimise
from fleetlens_models.training.spiral.batches import Batch, degrees_off, draw_batch
from fleetlens_models.training.spiral.build import export_classifier, load_stages
from fleetlens_models.training.spiral.network import RingNetwork, StripNetwork
from fleetlens_models.training.spiral.scenes import SIDE, Scenes, paint_scenes

_SIDE = 224
_CIRCLE = Circle((_SIDE - 1) / 2, (_SIDE - 1) / 2, _SIDE / 2 / REACH)
# For the first stage and the second: the pictures of each sort in a step, and the rate.
_LESSONS = ((16, 32, 1e-3), (10, 12, 1e-3))
_PLAIN_SEEDS = 10**6  # far from those of the self-test's pictures
_QUADRANT, _MEASURED = 45.0, 8.0  # degrees from its label within which a tip is known to lie


def fine_tune(examples: Sequence[Example], base: Path, out: Path, steps: int | None = None) -> None:
    """Write to `out` the model `base`, with each of its stages further trained on `examples`."""
    model = Model("spiral", base)
    if model.card.architecture != RingNetwork.architecture:
        raise ModelError(
            f"{base} is the paper's network: train that afresh with `fleetlens model study spiral`"
        )
    stages = load_stages(model)
    steps = steps or min(200 + 3 * len(examples), 1200)
    own, leeway = _read(examples)
    painted = _rehearsal(steps)
    tuned = []
    for (network, card), lesson in zip(stages, _LESSONS, strict=False):
        _teach(network, own, leeway, painted, steps, lesson)
        learnt = [*card.training_data, f"Fine-tuned on {len(examples)} of its owner's pictures."]
        tuned.append((network, msgspec.structs.replace(card, training_data=learnt, scores={})))
    export_classifier(tuned, out)


def _rehearsal(steps: int) -> Scenes:
    """Painted scenes of every sort. Hard ones alone would let it forget plain coils, so a third are plain."""
    scenes = paint_scenes(range(3 * steps), Stock(variety=steps // 2 + 1))
    for index in range(0, 3 * steps, 3):
        plain = paint_coil(_PLAIN_SEEDS + index, float(scenes.tips[index]), SIDE)
        scenes.pictures[index, ..., :3] = plain
    return scenes


def _teach(
    network: StripNetwork,
    own: Scenes,
    leeway: torch.Tensor,
    painted: Scenes,
    steps: int,
    lesson: tuple[int, int, float],
) -> None:
    """The network stays in evaluation mode, since a few pictures would skew its normalisation."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    teacher = copy.deepcopy(network).requires_grad_(False)
    rng, (news, olds, rate) = np.random.default_rng(0), lesson

    def loss_at(_step: int) -> torch.Tensor:
        # A colour may be the very thing to learn.
        new = draw_batch(rng, network.form, own, news, _CIRCLE, recolour=False)
        old = draw_batch(rng, network.form, painted, olds)
        with fast_precision():
            tips, verdicts = network.logits(network.wire(torch.cat([new.strips, old.strips])))
            known = teacher.logits(teacher.wire(old.strips))
        drift = [
            functional.cross_entropy(now[news:], before.softmax(1))
            for now, before in zip((tips, verdicts), known, strict=True)
        ]
        return _label_loss(tips[:news], verdicts[:news], new, leeway[new.chosen]) + 2 * (drift[0] + drift[1])

    optimise(network, loss_at, steps, rate, weight_decay=0, title="Learning from your pictures")


def _read(examples: Sequence[Example]) -> tuple[Scenes, torch.Tensor]:
    count = len(examples)
    scenes = Scenes(np.empty((count, _SIDE, _SIDE, 3), np.uint8), np.zeros(count, "f"), np.ones(count, "q"))
    for index in with_progress(range(count), "Reading pictures"):
        example = examples[index]
        scenes.pictures[index] = cv2.resize(
            read_picture(example.path), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
        )
        if example.label in PLACEMENTS:
            scenes.verdicts[index] = 0
            scenes.tips[index] = (
                middle_of(example.label) if example.tip_degrees is None else example.tip_degrees
            )
    return scenes, torch.tensor([_QUADRANT if e.tip_degrees is None else _MEASURED for e in examples])


def _label_loss(
    tips: torch.Tensor, verdicts: torch.Tensor, batch: Batch, leeway: torch.Tensor
) -> torch.Tensor:
    """A placement asks only that the tip lie somewhere in it, and Unsure only that some reason be found."""
    allowed = functional.logsigmoid((leeway[:, None] - degrees_off(batch.tips)) / 2)
    chances = verdicts.log_softmax(1)
    placed = (tips.log_softmax(1) + allowed).logsumexp(1) + chances[:, 0]
    return -torch.where(batch.verdicts == 0, placed, chances[:, 1:].logsumexp(1)).mean()
