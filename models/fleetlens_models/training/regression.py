"""Whether a new model has lost what an old one knew. Needs no training library."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rich.table import Table

from fleetlens_core.vocabulary import GRADES, Task, placement_at
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import write_picture
from fleetlens_models.runtime import Card
from fleetlens_models.training.dataset import Example
from fleetlens_models.training.judging import judge

_PAINTED = 60
_SEEDS = 900_000  # far from those that training paints with
_CLEAR_SHARE, _CLEAR_COUNT = 0.05, 3  # a loss beyond both is more than chance
_CARD_KEY = "regression"


class Trial(NamedTuple):
    """How many of the same pictures two models get right."""

    pictures: str
    size: int
    old: int
    new: int

    @property
    def is_regression(self) -> bool:
        return self.old - self.new > max(_CLEAR_SHARE * self.size, _CLEAR_COUNT)

    def __str__(self) -> str:
        return f"{self.pictures} from {self.old / self.size:.0%} to {self.new / self.size:.0%}"


def run_trial(pictures: str, task: Task, old: Path | None, new: Path, examples: Sequence[Example]) -> Trial:
    """An `old` of None is the shipped model."""
    rights = (sum(scores.right for scores in judge(task, model, examples).values()) for model in (old, new))
    return Trial(pictures, len(examples), *rights)


def painted_trial(task: Task, old: Path | None, new: Path, scratch: Path) -> Trial:
    examples = []
    for seed in range(_SEEDS, _SEEDS + _PAINTED):
        path, tip, grade = scratch / f"{seed}.bmp", 90 * seed % 360 + 13 * seed % 60 - 30, GRADES[seed % 5]
        write_picture(path, paint_coil(seed, tip % 360) if task == "spiral" else paint_mango(seed, grade))
        examples.append(Example(path, placement_at(tip % 360) if task == "spiral" else grade, path.stem))
    return run_trial(f"painted {'coils' if task == 'spiral' else 'fruit'}", task, old, new, examples)


def losses(trials: Sequence[Trial]) -> str:
    """The clear regressions in words; empty with none."""
    return "; ".join(str(trial) for trial in trials if trial.is_regression)


def card_scores(trials: Sequence[Trial]) -> dict[str, float | str]:
    scores: dict[str, float | str] = {trial.pictures: round(trial.new / trial.size, 4) for trial in trials}
    return scores | ({_CARD_KEY: losses(trials)} if losses(trials) else {})


def recorded_losses(card: Card) -> str:
    return str(card.scores.get(_CARD_KEY, ""))


def trials_table(trials: Sequence[Trial]) -> Table:
    table = Table("Right on")
    for heading in ("Pictures", "Before", "Now"):
        table.add_column(heading, justify="right")
    for pictures, size, old, new in trials:
        table.add_row(pictures.capitalize(), str(size), f"{old / size:.1%}", f"{new / size:.1%}")
    return table
