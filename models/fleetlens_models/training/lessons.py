"""Small copies of the pictures that a model was taught, kept beside it for its next training."""

import csv
import hashlib
import io
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

from fleetlens_models.pictures import encode_jpeg, read_picture
from fleetlens_models.training.dataset import SHEET, DatasetError, Example, read_examples

MOST = 400
_PIXELS = 400


def lessons_path(model: Path) -> Path:
    return model.with_suffix(".zip")


def write_lessons(model: Path, examples: Sequence[Example]) -> None:
    """Labels and groups take turns, so that a large lot cannot crowd out a small one."""
    kinds = defaultdict(list)
    for example in examples:
        kinds[example.label, example.group].append(example)
    kept = list(filter(None, chain.from_iterable(zip_longest(*kinds.values()))))[:MOST]
    rows = {}
    with zipfile.ZipFile(lessons_path(model), "w") as archive:
        for example in kept:
            if (name := _name_of(example.path)) not in rows:
                rows[name] = name, example.label, example.group, example.tip_degrees
                archive.writestr(name, encode_jpeg(read_picture(example.path, _PIXELS), 92))
        sheet = io.StringIO()
        csv.writer(sheet).writerows([("file", "label", "group", "tip_degrees"), *rows.values()])
        archive.writestr(SHEET, sheet.getvalue().encode("utf-8-sig"))


def read_lessons(model: Path, folder: Path, apart_from: Sequence[Example]) -> list[Example]:
    """Unpack them into `folder`. A picture that is given again is left out, as its label may have changed."""
    if not lessons_path(model).is_file():
        return []
    try:
        with zipfile.ZipFile(lessons_path(model)) as archive:
            archive.extractall(folder)
    except zipfile.BadZipFile as error:
        raise DatasetError(f"{lessons_path(model)} is damaged; move it away to train without it") from error
    given = {_name_of(example.path) for example in apart_from}
    return [example for example in read_examples(folder) if example.path.name not in given]


def _name_of(path: Path) -> str:
    """By the content of the original, which a copy's name still tells."""
    if path.name.startswith("taught-"):
        return path.name
    return f"taught-{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}.jpg"
