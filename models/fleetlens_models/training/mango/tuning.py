"""Teaching a trained grader a user's own fruit, without losing what it knew."""

import copy
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fleetlens_core.vocabulary import APPEARANCES, MATURITIES, UNSURE, grade_of
from fleetlens_models.mango.finder import FruitFinder
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.views import RADIUS, SIDE, as_batch, shrunk, view_of
from fleetlens_models.painters.layers import REACH, SIZE
from fleetlens_models.pictures import Picture, read_picture
from fleetlens_models.progress import with_progress
from fleetlens_models.training.dataset import Example
from fleetlens_models.training.export import export, load_trainable
from fleetlens_models.training.loop import fast_precision, optimise
from fleetlens_models.training.mango import specimens
from fleetlens_models.training.mango.augment import CELLS, Augmenter
from fleetlens_models.training.mango.memory import FIXED_LAYERS, Memory
from fleetlens_models.training.mango.network import Logits, MangoNetwork
from fleetlens_models.training.mango.recipe import Sampler

_OWN, _PAINTED, _REMEMBERED = 12, 10, 20  # views of each sort in a step
_ENOUGH = 0.9  # the chance that a label asks for; pressing on towards certainty only drags other fruit along
_MIDDLES = (torch.arange(CELLS) + 0.5) * SIDE / CELLS - SIDE / 2
_FRUIT_IN_VIEW = ((RADIUS - torch.hypot(_MIDDLES, _MIDDLES[:, None])) * CELLS / SIDE + 0.5).clamp(0, 1)


def fine_tune(examples: Sequence[Example], base: Path, out: Path, steps: int | None = None) -> None:
    """Labels are grades, maturities or appearances; Unsure marks a picture with no fruit to grade."""
    steps = steps or min(100 + 2 * len(examples), 700)
    grader, finder = MangoGrader(base), FruitFinder()
    teacher = MangoNetwork().eval()
    load_trainable(teacher, base)
    teacher.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    student = copy.deepcopy(teacher).train()
    student.features[:FIXED_LAYERS].requires_grad_(False)
    for layer in student.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()  # a few photos must not shift the statistics of all fruit

    memory = Memory.of(base)
    squares: dict[str, list[Picture]] = {}
    for example in with_progress(examples, "Finding the fruit"):
        photo = shrunk(read_picture(example.path), 1400)
        # The finder goes by shape, so it places fruit of a colour that the grader has yet to learn.
        unknown = example.label != UNSURE and grader.grade(photo).label == UNSURE
        oval = (unknown and finder.glance(photo)) or grader.find(photo)
        squares.setdefault(example.label, []).append(view_of(photo, oval, SIZE, REACH))
    rng = np.random.default_rng(0)
    augmenter = Augmenter(rng, max(steps // 4, 8))
    sampler = Sampler(augmenter, [specimens.painted(rng) for _ in range(steps // 3 + 1)])
    # Halfway between each photo alike and each label alike.
    shares = np.sqrt([len(group) for group in squares.values()])

    def loss_at(_step: int) -> Tensor:
        labels = rng.choice(list(squares), _OWN, p=shares / shares.sum()).tolist()
        views = [augmenter.retake(augmenter.pick(squares[label])) for label in labels]
        views += [sampler.sample().view for _ in range(_PAINTED)]
        with fast_precision():
            with torch.no_grad():
                early = teacher.features[:FIXED_LAYERS](torch.from_numpy(as_batch(views)))
                if memory:
                    early = torch.cat([early, memory.draw(rng, _REMEMBERED).to(early.dtype)])
                before = teacher.judge(teacher.features[FIXED_LAYERS:](early))
            now = student.judge(student.features[FIXED_LAYERS:](early))
        return _loss(now, before, labels)

    optimise(student, loss_at, steps, 1e-3, weight_decay=0, title="Fine-tuning")
    old = grader.model.card
    sources = [*old.training_data, f"Fine-tuned from {grader.model.name} on {len(examples)} pictures"]
    card = msgspec.structs.replace(old, training_data=sources, scores={})
    export(student, torch.from_numpy(as_batch([sampler.sample().view for _ in range(4)])), card, out)


def implied_by(label: str) -> tuple[list[bool], list[bool]]:
    """Which maturities and which appearances a label leaves possible."""
    pairs = [(ripe, looks) for ripe in MATURITIES for looks in APPEARANCES]
    fitting = [pair for pair in pairs if label in (*pair, grade_of(*pair))] or pairs
    return (
        [any(ripe == word for ripe, _ in fitting) for word in MATURITIES],
        [any(looks == word for _, looks in fitting) for word in APPEARANCES],
    )


def _loss(now: Logits, before: Logits, labels: Sequence[str]) -> Tensor:
    """Keep the old answers, save for what a label rules out. The labelled views come first."""
    possible = torch.ones(len(now.fruit), 2, 3, dtype=torch.bool)
    possible[: len(labels)] = torch.tensor([implied_by(label) for label in labels])
    fruit = before.fruit.sigmoid()
    fruit[: len(labels), 0] = torch.tensor([label != UNSURE for label in labels])
    cells = before.cells.sigmoid()
    missed = (fruit == 1) & (before.fruit.sigmoid() < _ENOUGH)
    cells[missed[:, 0], 0] = _FRUIT_IN_VIEW
    loss = functional.binary_cross_entropy_with_logits(now.fruit, fruit)
    loss += 4 * functional.binary_cross_entropy_with_logits(now.cells, cells)
    for aspect, (new, old) in enumerate(
        ((now.maturity, before.maturity), (now.appearance, before.appearance))
    ):
        chances, ruled_out = old.softmax(1), ~possible[:, aspect]
        doubt = chances.masked_fill(~ruled_out, 0).sum(1, keepdim=True)
        corrected = old.masked_fill(ruled_out, -torch.inf).softmax(1)
        target = corrected.lerp(chances, ((1 - _ENOUGH) / doubt).clamp(max=1))
        loss += 2 * functional.cross_entropy(new, target)
    return loss
