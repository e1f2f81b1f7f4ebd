"""A folder of labelled pictures, and splits of it that keep near-duplicates together."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.headings import Headings
from fleetlens_core.lists.text import read_text_list
from fleetlens_core.vocabulary import APPEARANCES, GRADES, MATURITIES, PLACEMENTS, UNSURE, Task, counted
from fleetlens_models.pictures import find_pictures

log = logging.getLogger(__name__)

SHEET = "labels.csv"
RUNS_PER_FOLDER = 10

_LABELS = {label.lower(): label for label in (*PLACEMENTS, UNSURE, *GRADES, *MATURITIES, *APPEARANCES)}
_CHOICES = "Up, Right, Down, Left or Unsure for coils; A to E, a maturity or an appearance for mangoes"
_HEADINGS = {"file": ("filename", "image"), "label": ("class",), "group": (), "tip_degrees": ()}
_RUN = re.compile(r" run \d+\Z")
_COUNTER = re.compile(r"[ _-]\(?\d+\)?\Z")


class DatasetError(FleetlensError):
    """A folder cannot be used to train or score a model."""


@dataclass(frozen=True)
class Example:
    path: Path
    label: str
    group: str  # pictures of one coil, fruit or product, which must not straddle a split
    tip_degrees: float | None = None


def read_examples(folder: Path) -> list[Example]:
    """The pictures that each labels.csv lists and, where there is none, those in class folders."""
    if not folder.is_dir():
        raise DatasetError(f"{folder} is not a folder")
    sheets = sorted(path for path in folder.rglob("*") if path.name.lower() == SHEET)
    examples = [example for sheet in sheets for example in _read_sheet(sheet)]
    listed = tuple(sheet.parent for sheet in sheets)
    unlisted = [path for path in find_pictures([folder]) if not any(map(path.is_relative_to, listed))]
    examples += _read_class_folders(folder, unlisted)
    if not examples:
        raise DatasetError(f"{folder} has no labelled pictures: sort them into folders named {_CHOICES}")
    return examples


def task_of(examples: Sequence[Example]) -> Task:
    """Which model these labels are for."""
    labels = {example.label for example in examples} - {UNSURE}
    if not labels:
        raise DatasetError("every picture is labelled Unsure: add some with a placement or a grade")
    if labels.issubset(PLACEMENTS):
        return "spiral"
    if labels.isdisjoint(PLACEMENTS):
        return "mango"
    raise DatasetError(f"the labels mix coils and mangoes ({', '.join(sorted(labels))}): name one folder")


def folds_by_group(examples: Sequence[Example], count: int) -> list[tuple[list[Example], list[Example]]]:
    """Each fold as (train, held out). Groups stay whole, and labels spread as evenly as they can."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        groups[example.group][example.label] += 1
    if not 2 <= count <= len(groups):
        raise DatasetError(f"pictures in {counted(len(groups), 'group')} cannot be split {count} ways")
    totals = Counter(example.label for example in examples)
    filled: list[Counter[str]] = [Counter() for _ in range(count)]
    fold_of = {}
    for name, labels in sorted(groups.items(), key=lambda group: (-group[1].total(), group[0])):
        crowding = [
            (sum(fold[label] * size / totals[label] ** 2 for label, size in labels.items()), fold.total())
            for fold in filled
        ]
        fold_of[name] = crowding.index(min(crowding))
        filled[fold_of[name]] += labels
    return [
        (
            [example for example in examples if fold_of[example.group] != fold],
            [example for example in examples if fold_of[example.group] == fold],
        )
        for fold in range(count)
    ]


def is_one_group(examples: Sequence[Example]) -> bool:
    """Whether nothing but the order of their names tells the pictures' subjects apart."""
    return len({"" if _RUN.search(example.group) else example.group for example in examples}) < 2


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """About four fifths to train on and a fifth to judge by, leaving every label in training if it can."""
    groups = len({example.group for example in examples})
    if groups < 2:
        by_label = [[one for one in examples if one.label == label] for label in _LABELS.values()]
        last = {one for alike in by_label for one in alike[len(alike) - len(alike) // 5 :]}
        return [one for one in examples if one not in last], [one for one in examples if one in last]

    def unfitness(fold: tuple[list[Example], list[Example]]) -> tuple[int, float]:
        train, held_out = fold
        return -len({example.label for example in train}), abs(len(held_out) - len(examples) / 5)

    return min(folds_by_group(examples, min(groups, 5)), key=unfitness)


def _read_class_folders(root: Path, paths: Sequence[Path]) -> list[Example]:
    labels: dict[Path, str] = {}
    groups: dict[Path, str] = {}
    passed_over: Counter[Path] = Counter()
    for path in paths:
        folders = list(path.parent.relative_to(root).parts) or [root.resolve().name]
        classes = [name for name in folders if name.strip().lower() in _LABELS]
        if not classes:
            passed_over[path.parent] += 1
            continue
        # In Down/A/ or A/Down/, the letter names a tray and not a grade.
        chosen = max(classes, key=len)
        labels[path] = _LABELS[chosen.strip().lower()]
        folders.remove(chosen)
        groups[path] = "/".join(folders).lower()
    for folder, count in passed_over.items():
        log.warning("Left out %s in %s, which is not named for a class", counted(count, "picture"), folder)
    if len(set(groups.values())) == 1:  # a folder around them all tells none apart
        groups = dict.fromkeys(groups, "")
    by_name = _groups_by_name(list(labels))
    return [
        Example(path, label, by_name[path] if "__" in path.stem else groups[path] or by_name[path])
        for path, label in labels.items()
    ]


def _groups_by_name(paths: Sequence[Path]) -> dict[Path, str]:
    """Guess from file names which pictures show the same thing.

    `export pictures` writes GROUP__NUMBER.jpg, and people write crisps_1.jpg, crisps_2.jpg. A camera
    only counts or stamps its shots, so there a run of neighbours is the best guess.
    """
    groups = {path: path.stem.rpartition("__")[0] for path in paths}
    folders = defaultdict(list)
    for path in paths:
        if not groups[path]:
            folders[path.parent].append(path)
    for folder, pictures in folders.items():
        pictures.sort(key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), path.name))
        subjects = [_COUNTER.sub("", path.stem).lower() for path in pictures]
        named = 3 <= len(set(subjects)) < len(pictures)
        for place, (path, subject) in enumerate(zip(pictures, subjects, strict=True)):
            run = f"{folder.name} run {place * RUNS_PER_FOLDER // len(pictures) + 1}"
            groups[path] = subject if named else run
    return groups


def rows_of(path: Path, headings: Headings, needed: Collection[str]) -> Iterator[tuple[Any, ...]]:
    """Each row's number, and then its cells in the order of `headings`."""
    try:
        sheet = read_text_list(path.read_bytes(), headings)
    except FleetlensError as error:
        raise DatasetError(f"{path}: {error}") from error
    for column in sheet.absent:
        if column in needed:
            raise DatasetError(f"{path} gives no {column}{sheet.lack_of(column)}")
    if sheet.problems:
        number, problem = min(sheet.problems.items())
        raise DatasetError(f"{path}, row {number}: {problem}")
    return sheet.rows()


def _read_sheet(sheet: Path) -> list[Example]:
    rows: dict[Path, tuple[str, str, float | None]] = {}
    for number, file, word, group, tip in rows_of(sheet, _HEADINGS, ["label"]):
        place, name = f"{sheet}, row {number}", file.replace("\\", "/")
        # A Mac spells accents in file names another way.
        path = next(
            filter(os.path.isfile, (sheet.parent / name, sheet.parent / normalize("NFD", name))), None
        )
        if path is None:
            raise DatasetError(f"{place}: there is no picture {file!r} in {sheet.parent}")
        label = _LABELS.get(word.lower())
        if label is None:
            raise DatasetError(f"{place}: {word!r} is not a label; use {_CHOICES}")
        if path in rows and rows[path][0] != label:
            raise DatasetError(f"{place}: {file} is labelled both {rows[path][0]} and {label}")
        rows[path] = label, group.casefold(), _degrees(tip, place)
    by_name = _groups_by_name([path for path, (_, group, _) in rows.items() if not group])
    return [Example(path, label, group or by_name[path], tip) for path, (label, group, tip) in rows.items()]


def _degrees(text: str, place: str) -> float | None:
    number = text.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("° ")
    try:
        degrees = float(number) if number else None
    except ValueError:
        degrees = float("nan")
    if degrees is not None and not -360 <= degrees <= 360:
        raise DatasetError(f"{place}: tip_degrees {text!r} is not an angle from 0 to 360")
    return None if degrees is None else degrees % 360
