"""Building the shipped grader and the belt's fruit finder, and cross-validating the grader."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch

from fleetlens_core.vocabulary import APPEARANCES, GRADES, MATURITIES
from fleetlens_models.mango import finder
from fleetlens_models.mango.grader import THRESHOLDS, MangoAnswer, MangoGrader
from fleetlens_models.mango.views import GREY, RADIUS, SIDE, SPREAD, Oval, shrunk, view_of
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.layers import REACH, SIZE, cut_out
from fleetlens_models.pictures import find_pictures, read_picture, write_picture
from fleetlens_models.runtime import Card, Model
from fleetlens_models.training.dataset import DatasetError, Example, folds_by_group, read_examples
from fleetlens_models.training.export import export, trainable_path, write_card
from fleetlens_models.training.mango import recipe, red_fruit, specimens
from fleetlens_models.training.mango.augment import Augmenter
from fleetlens_models.training.mango.belt import BeltScenes, train_finder
from fleetlens_models.training.mango.memory import write_memory
from fleetlens_models.training.mango.network import PUBLIC_WEIGHTS, MangoNetwork
from fleetlens_models.training.mango.sheets import captioned, tiled
from fleetlens_models.training.mango.specimens import Specimen
from fleetlens_models.training.scores import Scores

ASPECTS: dict[str, tuple[str, ...]] = {"appearance": APPEARANCES, "maturity": MATURITIES}
_PIXELS = {"channels": "BGR", "subtract": GREY, "divide": SPREAD}
_PUBLIC_SETS = (
    "Appearance: H. M. Rizwan Iqbal and A. Hakim, doi 10.1080/15538362.2021.2023069; terms unconfirmed",
    "Maturity: Muti ur Rehman, Mendeley Data mm8g66d7rc; CC BY 4.0 according to other projects that use it",
)
_PUBLIC_CLUTTER = (
    "Things that are not fruit: the Grocery Store Dataset (M. Klasson and others, MIT), and "
    "Open Food Facts and Open Beauty Facts contributors (CC BY-SA)"
)


class Build:
    """One run of the recipe. Its first part sees no labelled photo, so every fold may start from it."""

    def __init__(self, folder: Path, clutter: Path | None, red: Path | None, steps: int) -> None:
        self.steps = steps
        self.fruit = read_specimens(folder)
        self.sources = [*_PUBLIC_SETS, *([_PUBLIC_CLUTTER] if clutter else []), "Painted fruit and blemishes"]
        self.sources += [red_fruit.CREDIT] if red else []
        self._red = _red_specimens(red)
        rng = np.random.default_rng(0)
        torch.manual_seed(0)
        # Every fourth is left out, to test that the grader declines what it has not seen.
        paths = [path for index, path in enumerate(find_pictures([clutter] if clutter else [])) if index % 4]
        stock = min(max(steps // 3, 8), 800)
        coils = [paint_coil(1000 + seed, 37 * seed) for seed in range(stock // 12)]
        self._studio = Augmenter(rng, stock, [*coils, *(shrunk(read_picture(path), 400) for path in paths)])
        self._painted = [specimens.painted(rng) for _ in range(stock)]
        self._start = recipe.pretrain(recipe.Sampler(self._studio, self._painted), max(steps // 2, 1))

    def cross_validate(self, folds: int) -> dict[Example, MangoAnswer]:
        """Each photo's answer, by the whole path that users run, from a model that never saw its group."""
        answers: dict[Example, MangoAnswer] = {}
        for number, (train, held_out) in enumerate(folds_by_group(list(self.fruit), folds), 1):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "fold.onnx"
                self._export(self._teach(train, f"Fold {number} of {folds}"), path)
                grader = MangoGrader(path)
            answers |= {example: grader.grade(read_picture(example.path)) for example in held_out}
        return answers

    def finish(self, out: Path) -> None:
        self._export(self._teach(list(self.fruit), "Learning every photo"), out)
        self.remember(out)

    def remember(self, model: Path) -> None:
        kept, middle = list(self.fruit)[::3], Oval((SIZE - 1) / 2, (SIZE - 1) / 2, REACH, REACH)
        views = [view_of(self.fruit[example].layer, middle)[..., :3] for example in kept]
        write_memory(model, views, [example.label for example in kept])

    def save_mistakes(self, answers: Mapping[Example, MangoAnswer], path: Path) -> None:
        tiles = [
            captioned(self.fruit[example].layer[..., :3], f"{example.label}, said {said}")
            for example in self.fruit
            if (said := _said(example, answers[example])) != example.label
        ]
        write_picture(path, tiled(tiles or [np.zeros((SIZE, SIZE, 3), np.uint8)], 10))

    def _teach(self, examples: Sequence[Example], title: str) -> MangoNetwork:
        real = [*(self.fruit[example] for example in examples), *self._red]
        sampler = recipe.Sampler(self._studio, self._painted, real)
        return recipe.teach(self._start, sampler, self.steps, title)

    def _export(self, network: MangoNetwork, out: Path) -> None:
        card = Card(
            task="mango",
            architecture="MobileNetV3-small, seven blocks without gates",
            labels=list(GRADES),
            input={"framing": "oval", "side": SIDE, "radius": RADIUS, **_PIXELS},
            thresholds=THRESHOLDS,
            training_data=[*self.sources, f"Starting weights: {PUBLIC_WEIGHTS} (Apache 2.0)"],
        )
        export(network, recipe.views_of([self._studio.no_fruit() for _ in range(4)]), card, out)


def read_specimens(folder: Path) -> dict[Example, Specimen]:
    fruit = {}
    for example in read_examples(folder):
        if example.label not in (*APPEARANCES, *MATURITIES):
            raise DatasetError(
                f"{example.path} is labelled {example.label}, and a build needs maturities and appearances; "
                "for folders A to E, use `fleetlens model train`"
            )
        cutout = cut_out(read_picture(example.path))
        if cutout is None:
            raise DatasetError(f"{example.path}: a build needs one fruit on a plain background")
        fruit[example] = specimens.photographed(cutout.layer, example.label)
    return fruit


def scores_of(answers: Mapping[Example, MangoAnswer]) -> dict[str, Scores]:
    """The scores for each aspect that some photo is labelled with."""
    scores = {}
    for aspect, words in ASPECTS.items():
        if pairs := [
            (one.label, _said(one, answer)) for one, answer in answers.items() if one.label in words
        ]:
            scores[aspect] = Scores.of([truth for truth, _ in pairs], [said for _, said in pairs], words)
    return scores


def card_scores(scores: Mapping[str, Scores], folds: int) -> dict[str, float | str]:
    figures: dict[str, float | str] = {"method": f"{folds}-fold cross-validation by group"}
    for aspect, score in scores.items():
        first, _, last = score.labels
        figures[f"{aspect}_accuracy"] = round(score.accuracy, 4)
        figures[f"{aspect}_two_classes_off"] = score.confusion[first, last] + score.confusion[last, first]
    return figures


def record_scores(model: Path, scores: dict[str, float | str]) -> None:
    write_card(model, msgspec.structs.replace(Model("mango", model).card, scores=scores))


def finder_split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The photos that the finder learns from, and the third that is kept for trials of the count."""
    return folds_by_group(examples, 3)[0]


def build_finder(folder: Path, red: Path | None, out: Path, steps: int) -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    fruit = read_specimens(folder)
    real = [fruit[example] for example in finder_split(list(fruit))[0]]
    others = [
        one for source in real[::2] for one in (specimens.recoloured(rng, source), specimens.painted(rng))
    ]
    augmenter = Augmenter(rng, min(max(steps, 8), 120))
    others += [*map(augmenter.reddened, (real + others)[::3]), *_red_specimens(red) * 3]
    network = train_finder(BeltScenes(augmenter, real + others), steps)
    card = Card(
        task="belt",
        architecture="A small hourglass that marks each fruit's middle and oval",
        labels=["fruit"],
        input={"pixels": finder.PIXELS, **_PIXELS},
        thresholds={"fruit": finder.THRESHOLD},
        training_data=[*_PUBLIC_SETS, *([red_fruit.CREDIT] if red else []), "Painted fruit, belts and hands"],
    )
    export(network, torch.randn(1, 3, 128, 160), card, out, any_size=True)
    trainable_path(out).unlink()  # it is rebuilt, never fine-tuned


def _red_specimens(folder: Path | None) -> list[Specimen]:
    return red_fruit.red_specimens(red_fruit.split_boxes(folder)[0]) if folder else []


def _said(example: Example, answer: MangoAnswer) -> str:
    return answer.appearance if example.label in APPEARANCES else answer.maturity
