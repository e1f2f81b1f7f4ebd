"""Putting a model to labelled pictures. Needs no training library."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.table import Table

from fleetlens_core.vocabulary import APPEARANCES, GRADES, MATURITIES, PLACEMENTS, Task
from fleetlens_models.answering import answerer
from fleetlens_models.progress import with_progress
from fleetlens_models.training.dataset import Example
from fleetlens_models.training.scores import Scores

_ASPECTS: dict[str, Sequence[str]] = {
    "placement": PLACEMENTS,
    "grade": GRADES,
    "maturity": MATURITIES,
    "appearance": APPEARANCES,
}


def judge(task: Task, model: Path | None, examples: Sequence[Example]) -> dict[str, Scores]:
    """Scores for each aspect that the labels speak of: placement, grade, maturity or appearance."""
    answer, first = answerer(task, model), "placement" if task == "spiral" else "grade"
    truths, answers = defaultdict(list), defaultdict(list)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        results = pool.map(lambda example: answer(example.path), examples)
        shown = with_progress(results, "Scoring", len(examples))
        for example, result in zip(examples, shown, strict=True):
            # A picture labelled Unsure belongs to the first aspect, the only one that can decline.
            aspect = next((name for name, labels in _ASPECTS.items() if example.label in labels), first)
            truths[aspect].append(example.label)
            answers[aspect].append(getattr(result, "label" if aspect == first else aspect))
    finally:
        pool.shutdown(cancel_futures=True)
    return {
        name: Scores.of(truths[name], answers[name], _ASPECTS[name]) for name in _ASPECTS if name in truths
    }


def comparison(old: Scores, new: Scores, old_name: str, new_name: str) -> Table:
    """The share of each class that two models get right."""
    table = Table("Held out")
    for heading in ("Pictures", f"Old ({old_name})", f"New ({new_name})"):
        table.add_column(heading, justify="right")
    for (label, before), after in zip(old.per_class.items(), new.per_class.values(), strict=True):
        if before.support:
            table.add_row(label, str(before.support), f"{before.recall:.1%}", f"{after.recall:.1%}")
    table.add_section()
    table.add_row("All", str(old.count), f"{old.accuracy:.1%}", f"{new.accuracy:.1%}")
    return table
