"""How the locator and the classifier do together on whole pictures, as `fleetlens locate` runs them."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

from fleetlens_core.vocabulary import UNSURE, degrees_apart
from fleetlens_models.pictures import read_picture
from fleetlens_models.spiral.classifier import CoilAnswer
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.locator import CoilLocator

NEAR_DEGREES = 25

Listed = dict[
    str, str
]  # a circle, with a placement, or an angle, or `none` for a round thing that is no coil


@dataclass
class Tally:
    coils: int = 0
    found: int = 0
    right: int = 0  # and sure
    wrong: int = 0  # and sure
    false_finds: int = 0
    false_answers: int = 0

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip(*map(astuple, tallies), strict=True)))


def real_machines(locator: CoilLocator, data: Path) -> Iterator[tuple[str, Tally]]:
    """One tally a photo. Coils with hidden tips are not listed, so an unlisted find is no fault."""
    photos = defaultdict(list)
    for row in read_rows(data / "spiral-machines"):
        photos[row["file"]].append(row)
    for name, listed in photos.items():
        has_no_coils = all(row["tip_degrees"] == "none" for row in listed)
        yield (
            Path(name).stem,
            _tally(locator, data / "spiral-machines" / name, listed, all_listed=has_no_coils),
        )


def real_cabinet(locator: CoilLocator, data: Path) -> Tally:
    folder = data / "spiral-photo"
    return _tally(locator, folder / "cabinet-left.jpg", read_rows(folder), all_listed=True)


def rendered_trays(locator: CoilLocator, data: Path) -> Tally:
    folder = data / "spiral" / "trays"
    trays = json.loads((folder / "coils.json").read_text())
    return Tally.total(
        _tally(locator, folder / name, listed, all_listed=True) for name, listed in trays.items()
    )


def read_rows(folder: Path) -> list[Listed]:
    return list(csv.DictReader((folder / "coils.csv").read_text().splitlines()))


def circle_of(row: Listed) -> Circle:
    return Circle(*(float(row[field]) for field in Circle._fields))


def same_coil(truth: Circle, found: Circle) -> bool:
    """The centre and the radius are each right to a quarter of the radius."""
    return max(math.dist(truth[:2], found[:2]), abs(truth.radius - found.radius)) <= truth.radius / 4


def _tally(locator: CoilLocator, path: Path, listed: list[Listed], *, all_listed: bool) -> Tally:
    answers = locator.survey(read_picture(path))
    tally, false = Tally(), []
    for row in listed:
        truth = circle_of(row)
        answer = next((answers.pop(circle) for circle in list(answers) if same_coil(truth, circle)), None)
        if row.get("tip_degrees") == "none":
            false += [answer] if answer else []
            continue
        tally.coils += 1
        tally.found += answer is not None
        if answer and answer.label != UNSURE:
            tally.right += _agrees(answer, row)
            tally.wrong += not _agrees(answer, row)
    false += answers.values() if all_listed else []
    tally.false_finds, tally.false_answers = len(false), sum(answer.label != UNSURE for answer in false)
    return tally


def _agrees(answer: CoilAnswer, row: Listed) -> bool:
    if "label" in row:
        return answer.label == row["label"]
    return degrees_apart(answer.tip_degrees, float(row["tip_degrees"])) <= NEAR_DEGREES
