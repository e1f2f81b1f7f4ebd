"""The network that finds fruit on a belt, and the staged belts that it learns from."""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fleetlens_core.vocabulary import APPEARANCES
from fleetlens_models.mango.finder import STRIDE, encode_oval
from fleetlens_models.mango.views import SIDE, Oval, as_batch, halved
from fleetlens_models.painters.clutter import paint_clutter, paint_hand, paint_surface, skin_tone
from fleetlens_models.painters.layers import REACH, SIZE, blend, shadow_of
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats
from fleetlens_models.training.loop import fast_precision, optimise
from fleetlens_models.training.mango.augment import Augmenter
from fleetlens_models.training.mango.network import Layer
from fleetlens_models.training.mango.specimens import Specimen

BATCH = 12
_GRID = SIDE // STRIDE


def _layers(*widths: int, stride: int) -> nn.Sequential:
    steps = enumerate(pairwise(widths))
    return nn.Sequential(
        *(Layer(a, b, nn.ReLU(inplace=True), 3, 1 if index else stride) for index, (a, b) in steps)
    )


class FinderNetwork(nn.Module):
    """A frame in; for every 4x4 pixels, the chance of a fruit's middle and the code of its oval out."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layers(6, 16, stride=2), _layers(16, 16, stride=2))
        self.middle = _layers(16, 32, 32, stride=2)
        self.coarse = _layers(32, 48, 48, 48, 32, stride=2)
        self.rising = _layers(32, 32, 16, stride=1)
        self.head = nn.Sequential(_layers(16, 16, stride=1), nn.Conv2d(16, 6, 1))

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        heat, codes = self.logits(frames)
        return heat.sigmoid(), codes

    def logits(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        # The second copy, less the belt's own colour, brings out green fruit on a green belt.
        fine = self.fine(torch.cat([frames, 3 * (frames - frames.mean((2, 3), keepdim=True))], 1))
        middle = self.middle(fine)
        middle = self.rising(middle + functional.interpolate(self.coarse(middle), scale_factor=2))
        result = self.head(fine + functional.interpolate(middle, scale_factor=2)).float()
        return result[:, :1] - 3, result[:, 1:]


class BeltScenes:
    """Paints reduced frames: touching fruit of many sizes, on any belt, among hands and rails."""

    def __init__(self, augmenter: Augmenter, fruit: Sequence[Specimen]) -> None:
        self.augmenter, self.rng = augmenter, augmenter.rng
        spotted = [
            augmenter.blemished(one, augmenter.pick(APPEARANCES)) if augmenter.chance(0.3) else one
            for one in fruit
        ]
        halves = [halved(one.layer) for one in spotted]
        self._fruit = [(layer, halved(layer)) for layer in halves]
        self._belts = [paint_surface(self.rng, SIDE) for _ in range(min(len(fruit), 600))]

    def scene(self) -> tuple[Picture, Floats]:
        """A frame, and for each cell: how like a middle it is, the weight of its code, and that code."""
        augmenter, rng = self.augmenter, self.rng
        ovals = [] if augmenter.chance(0.06) else self._arrange()
        layers = [augmenter.pick(self._fruit)[oval.radius < 18] for oval in ovals]
        fruit = np.zeros((SIDE, SIDE, 4), np.uint8)
        for layer, oval in zip(layers, ovals, strict=True):
            self._lay(fruit, layer, oval)
        frame = self._belt(layers)
        if ovals and augmenter.chance(0.5):
            drift = rng.normal(0, ovals[0].radius / 5, 2)
            frame = blend(frame, shadow_of(fruit, (drift[0], drift[1]), rng.uniform(0.2, 0.9)))
        frame = blend(frame, fruit)
        hidden = self._reach_in(frame, ovals[0].radius if ovals else 15) if augmenter.chance(0.6) else None
        if augmenter.chance(0.25):
            frame = cv2.blur(frame, augmenter.pick(((3, 1), (1, 3), (5, 1), (1, 5))))
        return augmenter.photograph(frame), _targets(ovals, hidden)

    def _arrange(self) -> list[Oval]:
        rng = self.rng
        size = 4.5 * 10 ** rng.beta(1.6, 1.8)
        ovals: list[Oval] = []
        for _ in range(rng.integers(2, min(20, 3 + int(260 / size)))):
            radius, stretch = size * rng.uniform(0.8, 1.2), rng.uniform(1, 1.47)
            x, y, bearing = rng.uniform(-5, SIDE + 5), rng.uniform(-5, SIDE + 5), rng.uniform(0, 7)
            oval = Oval(x, y, radius * stretch, radius / stretch, rng.uniform(0, 7))
            if ovals and self.augmenter.chance(0.5):
                last = ovals[-1]
                apart = (last.reach(bearing) + oval.reach(bearing)) * rng.uniform(0.8, 1.08)
                oval = oval._replace(
                    x=last.x + apart * math.cos(bearing), y=last.y + apart * math.sin(bearing)
                )
            if not any(_crowds(oval, other) for other in ovals):
                ovals.append(oval)
        return ovals

    def _lay(self, canvas: Picture, layer: Picture, oval: Oval) -> None:
        rows, columns = oval.box(canvas, 1.3)
        patch = canvas[rows, columns]
        if patch.size:
            local = oval._replace(x=oval.x - columns.start, y=oval.y - rows.start)
            posed = cv2.warpAffine(
                layer, local.matrix(len(layer), REACH * len(layer) / SIZE), patch.shape[1::-1]
            )
            cv2.copyTo(posed, cv2.compare(posed[..., 3], patch[..., 3] // 2, cv2.CMP_GT), patch)

    def _belt(self, layers: Sequence[Picture]) -> Picture:
        augmenter, rng = self.augmenter, self.rng
        belt = paint_clutter(rng, SIDE) if augmenter.chance(0.04) else augmenter.pick(self._belts).copy()
        if layers and augmenter.chance(0.25):  # the worst belt: the very colour of a fruit
            skin = np.array(cv2.mean(layers[0], layers[0][..., 3])[:3]) * rng.uniform(0.7, 1.2) + rng.normal(
                0, 9, 3
            )
            belt = cv2.transform(belt, np.diag(skin / (np.array(cv2.mean(belt)[:3]) + 1)))
        if augmenter.chance(0.35):  # slats or rollers
            pitch = int(rng.integers(4, 60))
            slats = (np.arange(SIDE) + rng.integers(pitch)) % pitch <= rng.integers(1 + pitch // 4)
            belt[:, slats] = cv2.convertScaleAbs(belt, alpha=rng.uniform(0.6, 1.3))[:, slats]
        if augmenter.chance(0.25):  # rails
            belt[: rng.integers(25)] = belt[-rng.integers(1, 25) :] = rng.uniform(20, 230) * rng.uniform(
                0.7, 1.1, 3
            )
        for _ in range(augmenter.pick((0, 0, 0, 8))):  # stains and crumbs
            dirt = (belt[SIDE // 2, 0] * rng.uniform(0.4, 1.4)).tolist()
            cv2.circle(belt, rng.integers(SIDE, size=2).tolist(), int(rng.integers(4)), dirt, -1)
        return cv2.transpose(belt) if augmenter.chance(0.5) else belt

    def _reach_in(self, frame: Picture, size: float) -> Picture:
        """Paint a hand, bare or gloved, or a plain oval for one. Returns the pixels that it hides."""
        rng, hand = self.rng, frame.copy()
        x, y = rng.integers(-15, SIDE + 15, 2).tolist()
        if self.augmenter.chance(0.7):
            inwards = math.atan2(SIDE / 2 - y, SIDE / 2 - x) + rng.normal(0, 0.7)
            paint_hand(hand, rng, (x, y), size * rng.uniform(0.6, 1.5), inwards)
        else:
            tone, axes = skin_tone(rng), (size * rng.uniform(0.7, 1.8, 2)).astype(int).tolist()
            cv2.ellipse(hand, (x, y), axes, rng.uniform(0, 180), 0, 360, tone, -1)
            if self.augmenter.chance(0.7):
                cv2.line(hand, (x, y), self.augmenter.pick(((x, -SIDE), (2 * SIDE, y))), tone, axes[0])
        hidden = cv2.threshold(
            cv2.cvtColor(cv2.absdiff(hand, frame), cv2.COLOR_BGR2GRAY), 0, 255, cv2.THRESH_BINARY
        )[1]
        if self.augmenter.chance(0.2):
            hand = cv2.transform(hand, self.augmenter.pick((np.eye(3)[::-1], np.full((3, 3), 0.45))))
        cv2.copyTo(hand, hidden, frame)
        return hidden


def _crowds(one: Oval, other: Oval) -> bool:
    bearing = math.atan2(one.y - other.y, one.x - other.x)
    return math.hypot(one.x - other.x, one.y - other.y) < 0.79 * (one.reach(bearing) + other.reach(bearing))


def _targets(ovals: Sequence[Oval], hidden: Picture | None) -> Floats:
    targets = np.zeros((7, _GRID, _GRID), np.float32)
    cells = np.arange(_GRID, dtype=np.float32)
    for oval in ovals:
        if not (0 <= oval.x < SIDE - 1 and 0 <= oval.y < SIDE - 1):
            continue
        if hidden is not None and hidden[oval.box(hidden, 0.8)].mean() > 0.55 * 255:
            continue
        x, y, *shape = encode_oval(oval, 0, 0)
        spread = max(0.75, 0.3 * oval.radius / STRIDE)
        bump = np.outer(
            np.exp(-(((cells - y) / spread) ** 2) / 2), np.exp(-(((cells - x) / spread) ** 2) / 2)
        )
        rows, columns = np.nonzero(bump > 0.3)
        np.maximum(targets[0], bump / bump.max(), out=targets[0])
        targets[1, rows, columns] = bump[rows, columns] / bump.sum()
        targets[2, rows, columns], targets[3, rows, columns] = x - columns, y - rows
        targets[4:, rows, columns] = np.array(shape)[:, None]
    return targets


def train_finder(stage: BeltScenes, steps: int) -> FinderNetwork:
    network = FinderNetwork()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(_step: int) -> Tensor:
        frames, answers = zip(*(stage.scene() for _ in range(BATCH)), strict=True)
        wanted, weight, codes = torch.split(torch.from_numpy(np.stack(answers)), [1, 1, 5], 1)
        with fast_precision():
            heat, guessed = network.logits(torch.from_numpy(as_batch(frames)))
        # Cells that are already right, as most of the bare belt is, count for less.
        focus = (heat.sigmoid() - wanted).abs()
        finding = (focus * functional.binary_cross_entropy_with_logits(heat, wanted, reduction="none")).sum()
        fitting = (weight * (guessed - codes).abs() * torch.tensor([1, 1, 5, 2, 2]).view(5, 1, 1)).sum()
        return (finding + fitting) / (5 * BATCH)

    optimise(network, loss_at, steps, 8e-3, title="Learning to find fruit")
    return network
