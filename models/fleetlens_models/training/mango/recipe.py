"""How the grader is taught: first on painted fruit alone, then on photographs mixed with them."""

import copy
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import APPEARANCES, MATURITIES
from fleetlens_models.mango.views import as_batch
from fleetlens_models.pictures import Picture
from fleetlens_models.training.loop import fast_precision, optimise
from fleetlens_models.training.mango import specimens
from fleetlens_models.training.mango.augment import Augmenter, Sample
from fleetlens_models.training.mango.network import PUBLIC_WEIGHTS, Logits, MangoNetwork
from fleetlens_models.training.mango.specimens import Specimen

BATCH = 32
EARLY_LAYERS = 3  # these cost half of the time, and edges and colours need little teaching
# Doubt is spread only to the next class along.
_TARGETS: dict[str | None, tuple[float, float, float]] = {
    word: target
    for words in (MATURITIES, APPEARANCES)
    for word, target in zip(words, ((0.97, 0.03, 0), (0.02, 0.96, 0.02), (0, 0.03, 0.97)), strict=True)
} | {None: (0, 0, 0)}


class Sampler:
    """Draws samples from painted fruit and from the photographed ones given."""

    def __init__(
        self, augmenter: Augmenter, painted: Sequence[Specimen], real: Sequence[Specimen] = ()
    ) -> None:
        self.augmenter, self.painted = augmenter, painted
        self._by_looks = [fruit for fruit in real if fruit.appearance and not fruit.maturity]
        self._by_ripeness = [fruit for fruit in real if fruit.maturity is not None]
        self._recoloured = [specimens.recoloured(augmenter.rng, fruit) for fruit in self._by_looks * 3]
        self._red = [fruit for fruit in real if not fruit.labelled]
        self._reddened = [
            specimens.recoloured(augmenter.rng, fruit, augmenter.pick(self._red))
            for fruit in (self._by_looks if self._red else ())
        ]
        self._decoys: deque[Picture] = deque(maxlen=400)
        self._sound = [
            fruit for fruit in (*real, *self._recoloured) if fruit.appearance == fruit.measured == "first"
        ]
        self._grafts = {
            looks: [
                specimens.graft(fruit)
                for fruit in self._by_looks
                if fruit.appearance == fruit.measured == looks
            ]
            for looks in APPEARANCES[1:]
        }

    def sample(self) -> Sample:
        augmenter = self.augmenter
        if augmenter.chance(0.14):
            again = self._decoys and augmenter.chance(0.3)
            return augmenter.no_fruit(augmenter.pick(self._decoys) if again else None)
        return augmenter.stage(
            self._specimen(), self._specimen() if augmenter.chance(0.2) else None, far=augmenter.chance(0.14)
        )

    def note_decoys(self, samples: Sequence[Sample], logits: Logits) -> None:
        """Remember what nearly passed for fruit. Colour cannot rule it out, so it needs more lessons."""
        for sample, logit in zip(samples, logits.fruit.flatten().tolist(), strict=True):
            if not sample.fruit and logit > -2:
                self._decoys.append(sample.view)

    def _specimen(self) -> Specimen:
        augmenter = self.augmenter
        for pool in (self._red, self._reddened):
            if pool and augmenter.chance(0.04):
                return augmenter.pick(pool)
        fruit = self._green_or_yellow()
        return augmenter.reddened(fruit) if augmenter.chance(0.22) else fruit

    def _green_or_yellow(self) -> Specimen:
        augmenter = self.augmenter
        for pool, share in ((self._by_looks, 0.33), (self._recoloured, 0.2), (self._by_ripeness, 0.47)):
            if pool and augmenter.chance(share):
                return augmenter.pick(pool)
        host = augmenter.pick(self._sound if self._sound and augmenter.chance(0.55) else self.painted)
        looks = augmenter.pick(APPEARANCES)
        grafts = self._grafts.get(looks)
        return augmenter.blemished(
            host, looks, augmenter.pick(grafts) if grafts and augmenter.chance(0.4) else None
        )


def pretrain(sampler: Sampler, steps: int) -> MangoNetwork:
    """The public weights, taught throughout."""
    try:
        weights = load_file(hf_hub_download(PUBLIC_WEIGHTS, "model.safetensors"))
    except OSError as error:
        raise FleetlensError(f"{PUBLIC_WEIGHTS} could not be fetched from Hugging Face: {error}") from error
    network = MangoNetwork()
    network.take(weights, views_of([sampler.sample() for _ in range(2 * BATCH)]))
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimise(network, _loss_at(network, sampler), steps, 3e-3, title="Learning painted fruit")
    return network


def teach(start: MangoNetwork, sampler: Sampler, steps: int, title: str) -> MangoNetwork:
    """A copy of `start` whose later layers have been taught further."""
    network = copy.deepcopy(start).train()
    network.features[:EARLY_LAYERS].requires_grad_(False).eval()
    optimise(network, _loss_at(network, sampler), steps, 3e-3, weight_decay=0.05, title=title)
    return network


def views_of(samples: Sequence[Sample]) -> Tensor:
    return torch.from_numpy(as_batch([sample.view for sample in samples]))


def loss_of(logits: Logits, samples: Sequence[Sample]) -> Tensor:
    fruit = torch.tensor([[float(sample.fruit)] for sample in samples])
    maturity = torch.tensor([_TARGETS[sample.maturity] for sample in samples], dtype=torch.float)
    appearance = torch.tensor([_TARGETS[sample.appearance] for sample in samples], dtype=torch.float)
    cells = torch.from_numpy(np.stack([sample.cells for sample in samples])).permute(0, 3, 1, 2) / 255
    cells[:, 1] = cells[:, 1].sqrt()  # most blemishes fill little of a cell
    known = torch.ones(len(samples), 2, 1, 1)
    known[:, 1, 0, 0] = torch.tensor([bool(s.maturity or s.appearance or not s.fruit) for s in samples])
    return (
        0.5 * functional.binary_cross_entropy_with_logits(logits.fruit, fruit)
        + functional.cross_entropy(logits.maturity, maturity)
        + 1.5 * functional.cross_entropy(logits.appearance, appearance)
        + 6 * functional.binary_cross_entropy_with_logits(logits.cells, cells, known)
    )


def _loss_at(network: MangoNetwork, sampler: Sampler) -> Callable[[int], Tensor]:
    def loss_at(_step: int) -> Tensor:
        samples = [sampler.sample() for _ in range(BATCH)]
        with fast_precision():
            logits = network.judge(network.features(views_of(samples)))
        sampler.note_decoys(samples, logits)
        return loss_of(logits, samples)

    return loss_at
