"""The mango paper's experiment: Models 1-8 and two classic networks, on one split by group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rich import box
from rich.table import Table
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from fleetlens_core.vocabulary import APPEARANCES, GRADES, MATURITIES
from fleetlens_models.mango import views
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.pictures import read_picture
from fleetlens_models.progress import with_progress
from fleetlens_models.runtime import Card
from fleetlens_models.training.dataset import DatasetError, Example, folds_by_group
from fleetlens_models.training.export import export
from fleetlens_models.training.loop import fast_precision
from fleetlens_models.training.mango import classics, squeezenet
from fleetlens_models.training.mango.network import MangoNetwork
from fleetlens_models.training.mango.squeezenet import PaperModel
from fleetlens_models.training.scores import Scores

TEST_SETS = {"Appearance quality": "ABC", "Maturity": "ADE"}  # the two halves of the paper's Table 3
# A label's letter, and the letters that it was chosen from. A photo judged on one aspect says nothing of
# the other, so it is trained and scored among that aspect's three letters only.
_LETTERS: dict[str, tuple[str, str]] = (
    {grade: (grade, "ABCDE") for grade in GRADES}
    | {word: (letter, "ABC") for word, letter in zip(APPEARANCES, "ABC", strict=True)}
    | {word: (letter, "ADE") for word, letter in zip(MATURITIES, "DEA", strict=True)}
)


@dataclass(frozen=True)
class Schedule:
    """The defaults are the paper's."""

    epochs: int = 100
    side: int = squeezenet.SIDE
    batch: int = 128
    rate: float = 1e-4


@dataclass(frozen=True)
class Result:
    name: str
    megabytes: float
    multiply_adds: int
    answers: dict[Example, str]

    def scores(self, letters: str = "ABCDE") -> Scores:
        """On the test photos that belong among these letters."""
        pairs = [
            (letter, answer)
            for example, answer in self.answers.items()
            for letter, choice in [_LETTERS[example.label]]
            if choice == letters or (letter in letters and "ABCDE" in (choice, letters))
        ]
        return Scores.of([truth for truth, _ in pairs], [answer for _, answer in pairs], letters)


class Study:
    def __init__(self, examples: Sequence[Example], schedule: Schedule, init: Path | None = None) -> None:
        if strange := {example.label for example in examples} - set(_LETTERS):
            raise DatasetError(
                f"{', '.join(sorted(strange))}: the study needs grades, maturities or appearances"
            )
        if init:
            squeezenet.load_squeezenet(PaperModel(1), init)  # refuse a wrong file before the long work
        self.schedule, self.init = schedule, init
        self.train, self.test = folds_by_group(examples, 5)[0]
        self._pictures = {
            one: squeezenet.paper_view(read_picture(one.path), schedule.side) for one in examples
        }

    def run(self, out: Path | None = None) -> Iterator[Result]:
        """Train and test each network. `out` gets the paper's models, and everyone's confusion matrices."""
        makers: dict[str, Callable[[], nn.Module]] = {
            **{f"Model {number}": partial(PaperModel, number) for number in squeezenet.NUMBERS},
            "AlexNet": classics.alexnet,
            "ResNet-18": classics.resnet18,
        }
        for name, make in makers.items():
            torch.manual_seed(0)
            network = make()
            if self.init and isinstance(network, PaperModel):
                squeezenet.load_squeezenet(network, self.init)
            self._fit(network, name)
            result = Result(name, *size_of(network, squeezenet.SIDE), self._answers(network))
            if out:
                self._save(network, result, out / name.lower().replace(" ", "-"))
            yield result

    def shipped(self) -> Result:
        """The shipped model's answers. They are fair only on photos that it was not trained on."""
        grader, answers = MangoGrader(), {}
        for example in self.test:
            answer = grader.grade(read_picture(example.path))
            said = {"ABC": answer.appearance, "ADE": answer.maturity}.get(_LETTERS[example.label][1])
            answers[example] = _LETTERS[said][0] if said else answer.label
        return Result("Shipped", *size_of(MangoNetwork(), views.SIDE), answers)

    def _logits(self, network: nn.Module, examples: Sequence[Example], turns: Sequence[int]) -> Tensor:
        pictures = [np.rot90(self._pictures[one], turn) for one, turn in zip(examples, turns, strict=True)]
        with fast_precision():
            logits: Tensor = network(squeezenet.paper_batch(pictures)).float()
        barred = [[grade not in _LETTERS[one.label][1] for grade in GRADES] for one in examples]
        return logits.masked_fill(torch.tensor(barred), -1e4)

    def _fit(self, network: nn.Module, title: str) -> None:
        """Adam, a class-weighted loss and quarter turns. An epoch shows each photo at all four turns."""
        truth = torch.tensor(["ABCDE".index(_LETTERS[example.label][0]) for example in self.train])
        weight = 1 / truth.bincount(minlength=len(GRADES)).clamp(min=1)
        network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        optimiser = torch.optim.Adam(network.parameters(), self.schedule.rate, fused=True)
        order = torch.cat([torch.randperm(4 * len(truth)) for _ in range(self.schedule.epochs)])
        batches = [batch for batch in torch.split(order, self.schedule.batch) if len(batch) > 1]
        for step, batch in enumerate(with_progress(batches, title)):
            # A short run would otherwise end wherever its last few batches threw it.
            optimiser.param_groups[0]["lr"] = self.schedule.rate * min(1, 3 * (1 - step / len(batches)))
            logits = self._logits(network, [self.train[index] for index in batch // 4], (batch % 4).tolist())
            optimiser.zero_grad()
            torch.autograd.backward(functional.cross_entropy(logits, truth[batch // 4], weight))
            optimiser.step()
        network.eval()

    @torch.no_grad()
    def _answers(self, network: nn.Module) -> dict[Example, str]:
        return {one: GRADES[int(self._logits(network, [one], [0]).argmax())] for one in self.test}

    def _save(self, network: nn.Module, result: Result, stem: Path) -> None:
        result.scores().save_confusion(stem.with_suffix(".png"))
        if isinstance(network, PaperModel):
            card = Card(
                task="mango",
                architecture=f"The paper's {result.name}",
                labels=list(GRADES),
                input={"framing": "whole", "side": self.schedule.side, "paper_model": network.number},
                scores={"accuracy": result.scores().accuracy},
            )
            example = squeezenet.paper_batch([self._pictures[self.test[0]]])
            export(network, example, card, stem.with_suffix(".onnx"))


def size_of(network: nn.Module, side: int) -> tuple[float, int]:
    """MiB of parameters, and multiply-adds for one picture."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, 3, side, side))
    return 4 * sum(
        weights.numel() for weights in network.parameters()
    ) / 2**20, counter.get_total_flops() // 2


def tables(results: Sequence[Result], shipped: Result) -> tuple[Table, Table]:
    """The paper's Tables 2 and 3."""
    seen = any(example.label not in GRADES for example in shipped.answers)
    second = Table("Model", title="Table 2. Size and performance", box=box.SIMPLE_HEAD, padding=0)
    for heading in ("Accuracy", "Precision", "Recall", "F1", "Appearance", "Maturity", "MB", "MFLOPs"):
        second.add_column(heading, justify="right")
    for result in (*results, shipped):
        scores = result.scores()
        precision, recall = scores.macro_precision, scores.macro_recall
        f1 = 2 * precision * recall / max(precision + recall, 1e-9)  # the paper's equation 3
        halves = [result.scores(letters).accuracy for letters in TEST_SETS.values()]
        cells = [f"{share:.1%}" for share in (scores.accuracy, precision, recall, f1, *halves)]
        if result is shipped and seen:
            card = MangoGrader().model.card.scores
            cells = ["-"] * 4 + [
                f"{card.get(f'{name}_accuracy', 0):.1%}" for name in ("appearance", "maturity")
            ]
            second.caption = (
                "The shipped model learnt from the public sets, so it shows its cross-validated scores."
            )
        second.add_row(result.name, *cells, f"{result.megabytes:.2f}", f"{result.multiply_adds / 1e6:.1f}")
    third = Table("Test set", "Class", "Precision", "Recall", "Accuracy", title="Table 3. Model 4 by aspect")
    chosen = next(result for result in results if result.name == "Model 4")
    for name, letters in TEST_SETS.items():
        scores = chosen.scores(letters)
        for row, (letter, score) in enumerate(scores.per_class.items()):
            accuracy = "" if row else f"{scores.accuracy:.1%}"
            third.add_row(
                "" if row else name, letter, f"{score.precision:.1%}", f"{score.recall:.1%}", accuracy
            )
        third.add_section()
    return second, third
