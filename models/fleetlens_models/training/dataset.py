"""A folder of labelled pictures, and splits of it that keep near-duplicates together."""

import csv
import logging
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import charset_normalizer

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import APPEARANCES, GRADES, MATURITIES, PLACEMENTS, UNSURE, Task
from fleetlens_models.pictures import find_pictures

log = logging.getLogger(__name__)

SHEET = "labels.csv"
RUNS_PER_FOLDER = 10

_LABELS = {label.lower(): label for label in (*PLACEMENTS, UNSURE, *GRADES, *MATURITIES, *APPEARANCES)}
_CHOICES = "Up, Right, Down, Left or Unsure for coils; A to E, a maturity or an appearance for mangoes"
_COLUMNS = {"filename": "file", "image": "file", "class": "label", "tipdegrees": "tip_degrees"}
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
        raise DatasetError(f"pictures in {len(groups)} group(s) cannot be split {count} ways")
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


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """About four fifths to train on and a fifth to judge by, leaving every label in training if it can."""
    groups = len({example.group for example in examples})
    if groups < 2:
        raise DatasetError(
            f"all the pictures show one subject ({examples[0].group}), so none can be held out:"
            " add pictures of another, or train with --use-all"
        )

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
        log.warning("Left out %d picture(s) in %s, which is not named for a class", count, folder)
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


def _read_sheet(sheet: Path) -> list[Example]:
    rows: dict[Path, tuple[str, str, float | None]] = {}
    for line, row in _rows_of(sheet):
        place = f"{sheet}, line {line}"
        name = row.get("file", "").replace("\\", "/")
        # A Mac spells accents in file names another way.
        spellings = (sheet.parent / text for text in (name, normalize("NFC", name), normalize("NFD", name)))
        path = next(filter(os.path.isfile, spellings), None)
        if path is None:
            raise DatasetError(f"{place}: there is no picture {row.get('file', '')!r} in {sheet.parent}")
        label = _LABELS.get(row.get("label", "").lower())
        if label is None:
            raise DatasetError(f"{place}: {row.get('label', '')!r} is not a label; use {_CHOICES}")
        if path in rows and rows[path][0] != label:
            raise DatasetError(f"{place}: {row['file']} is labelled both {rows[path][0]} and {label}")
        rows[path] = label, row.get("group", "").casefold(), _degrees(row.get("tip_degrees", ""), place)
    by_name = _groups_by_name([path for path, (_, group, _) in rows.items() if not group])
    return [Example(path, label, group or by_name[path], tip) for path, (label, group, tip) in rows.items()]


def _rows_of(sheet: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The filled rows under the header, with their line numbers, whatever title or separator the file has."""
    text = charset_normalizer.from_path(
        sheet, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf
    ).best()
    lines = str(text or "").splitlines()
    for start, line in enumerate(lines):
        for separator in ",;\t|":
            names = [re.sub(r"[\W_]", "", cell).lower() for cell in line.split(separator)]
            header = [_COLUMNS.get(name, name) for name in names]
            if not {"file", "label"}.issubset(header):
                continue
            if twice := [name for name in ("file", "label", "group") if header.count(name) > 1]:
                raise DatasetError(f"{sheet}, line {start + 1}: two columns give the {twice[0]}")
            reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
            for row in reader:
                cells, number = [cell.strip() for cell in row], start + 1 + reader.line_num
                if any(cells[len(header) :]):
                    raise DatasetError(f"{sheet}, line {number}: more cells than the header has columns")
                if any(cells):
                    yield number, dict(zip(header, cells, strict=False))
            return
    raise DatasetError(f"{sheet} needs a header row with the columns file and label")


def _degrees(text: str, place: str) -> float | None:
    number = text.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("° ")
    try:
        degrees = float(number) if number else None
    except ValueError:
        degrees = float("nan")
    if degrees is not None and not -360 <= degrees <= 360:
        raise DatasetError(f"{place}: tip_degrees {text!r} is not an angle from 0 to 360")
    return None if degrees is None else degrees % 360
