"""How well answers match the truth: by class, on average, and as a confusion matrix."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self

import cv2
import numpy as np
from rich.table import Table

from fleetlens_models.pictures import Picture, write_picture

_CELL = 112
_BLUE = np.array([140, 72, 16])
_INK, _WHITE = (40, 40, 40), (255, 255, 255)


class ClassScore(NamedTuple):
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Scores:
    """An answer outside `labels`, such as Unsure, counts as wrong. Macro averages skip absent classes."""

    labels: tuple[str, ...]
    confusion: Counter[tuple[str, str]]  # by (truth, answer)

    @classmethod
    def of(cls, truth: Sequence[str], predicted: Sequence[str], labels: Sequence[str]) -> Self:
        return cls(tuple(dict.fromkeys([*labels, *truth])), Counter(zip(truth, predicted, strict=True)))

    @property
    def count(self) -> int:
        return self.confusion.total()

    @property
    def right(self) -> int:
        return sum(self.confusion[label, label] for label in self.labels)

    @property
    def accuracy(self) -> float:
        return self.right / max(self.count, 1)

    @property
    def per_class(self) -> dict[str, ClassScore]:
        return {label: self._score(label) for label in self.labels}

    @property
    def macro_precision(self) -> float:
        return fmean([score.precision for score in self._present()] or [0])

    @property
    def macro_recall(self) -> float:
        return fmean([score.recall for score in self._present()] or [0])

    @property
    def macro_f1(self) -> float:
        return fmean([score.f1 for score in self._present()] or [0])

    def as_json(self) -> dict[str, object]:
        macro = {"precision": self.macro_precision, "recall": self.macro_recall, "f1": self.macro_f1}
        confusion: dict[str, dict[str, int]] = {label: {} for label in self.labels}
        for (truth, answer), count in sorted(self.confusion.items()):
            confusion[truth][answer] = count
        return {
            "pictures": self.count,
            "right": self.right,
            "accuracy": self.accuracy,
            "macro": macro,
            "classes": {label: score._asdict() for label, score in self.per_class.items()},
            "confusion": confusion,
        }

    def table(self, title: str | None = None) -> Table:
        table = Table("Class", title=title, caption=f"Accuracy {self.accuracy:.2%} of {self.count}")
        for heading in ("Precision", "Recall", "F1", "Pictures"):
            table.add_column(heading, justify="right")
        for label, (*shares, support) in self.per_class.items():
            table.add_row(label, *(f"{share:.2%}" if support else "-" for share in shares), str(support))
        table.add_section()
        macro = self.macro_precision, self.macro_recall, self.macro_f1
        table.add_row("Macro average", *(f"{share:.2%}" for share in macro), str(self.count))
        return table

    def save_confusion(self, path: Path) -> None:
        """Draw truth by row and answers by column, each row shaded by its own shares."""
        answers = list(dict.fromkeys([*self.labels, *sorted(answer for _, answer in self.confusion)]))
        sheet = np.full(
            (_CELL * (len(self.labels) + 1) + 16, _CELL * (len(answers) + 1) + 16, 3), 255, np.uint8
        )
        _write(sheet, "Answer", 1 + len(answers) / 2, 0.35, _INK)
        _write(sheet, "Truth", 0.5, 0.8, _INK)
        for column, answer in enumerate(answers, 1):
            _write(sheet, answer, column + 0.5, 0.8, _INK)
        for row, (label, score) in enumerate(self.per_class.items(), 1):
            _write(sheet, label, 0.5, row + 0.5, _INK)
            for column, answer in enumerate(answers, 1):
                count = self.confusion[label, answer]
                share = count / max(score.support, 1)
                top, left = row * _CELL, column * _CELL
                sheet[top : top + _CELL - 2, left : left + _CELL - 2] = 245 + (_BLUE - 245) * share**0.6
                _write(sheet, str(count), column + 0.5, row + 0.5, _WHITE if share > 0.4 else _INK)
        write_picture(path, sheet)

    def _score(self, label: str) -> ClassScore:
        right = self.confusion[label, label]
        support = sum(count for (truth, _), count in self.confusion.items() if truth == label)
        answered = sum(count for (_, answer), count in self.confusion.items() if answer == label)
        return ClassScore(
            right / max(answered, 1), right / max(support, 1), 2 * right / max(support + answered, 1), support
        )

    def _present(self) -> list[ClassScore]:
        return [score for score in self.per_class.values() if score.support]


def _write(sheet: Picture, text: str, column: float, row: float, colour: tuple[int, int, int]) -> None:
    """Centre `text` on a point given in cells."""
    width = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.7, 1)[0][0]
    corner = round(column * _CELL - width / 2), round(row * _CELL + 7)
    cv2.putText(sheet, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 1, cv2.LINE_AA)
