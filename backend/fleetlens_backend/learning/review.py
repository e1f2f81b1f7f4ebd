"""People's verdicts on pictures: what to ask about, what they show of a model, and what to train on."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, func, select

from fleetlens_backend.learning.pictures import FieldPicture, find_pictures, picture_bytes
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name
from fleetlens_core.vocabulary import GRADES, PLACEMENTS, UNSURE, Task, label_for_side

CHOICES: dict[Task, tuple[str, ...]] = {"spiral": (*PLACEMENTS, UNSURE), "mango": (*GRADES, UNSURE)}

# A picture in the sample keeps its turn whatever else is known of it. Were the doubtful ones
# reviewed first, a half-reviewed sample would make the model look worse than it is.
_SAMPLE = pictures.c.sample
_MARKED = ~_SAMPLE & pictures.c.marked_at.is_not(None)
_UNSURE = ~_SAMPLE & pictures.c.marked_at.is_(None) & (pictures.c.reason == "unsure")


@dataclass(frozen=True)
class FieldAccuracy:
    """One model's answers on the random sample. Declining a picture that a person can judge is wrong."""

    task: Task
    model: str
    right: int
    reviewed: int
    waiting: int

    @property
    def share(self) -> float | None:
        return self.right / self.reviewed if self.reviewed else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest for few pictures and for no mistakes."""
        z, count = 1.96, self.reviewed
        spread = z * math.sqrt(self.right * (count - self.right) / max(count, 1) + z**2 / 4)
        middle = self.right + z**2 / 2
        return max(0, (middle - spread) / (count + z**2)), min(1, (middle + spread) / (count + z**2))


def queue(database: Database, task: Task, limit: int = 24) -> list[FieldPicture]:
    """What awaits a verdict: those marked wrong, then the sample and the Unsure by turns, newest first."""
    with database.read() as connection:
        marked, sample, unsure = (
            _newest(connection, task, kind, limit) for kind in (_MARKED, _SAMPLE, _UNSURE)
        )
        ids = [*marked, *filter(None, chain.from_iterable(zip_longest(sample, unsure)))][:limit]
        found = {picture.id: picture for picture in find_pictures(connection, pictures.c.id.in_(ids))}
    return [found[picture_id] for picture_id in ids if picture_id in found]


def waiting(database: Database, task: Task) -> int:
    """The length of the whole queue."""
    query = select(func.count()).where(_unreviewed(task), _MARKED | _SAMPLE | _UNSURE)
    with database.read() as connection:
        return connection.execute(query).scalar_one()


def give_verdict(database: Database, picture_id: int, label: str, by: str | None = None) -> str:
    """Record and return what the picture shows, never mirrored. Unsure says that nobody could tell."""
    verdict = label.strip().capitalize()
    by = check_name(by, "a reviewer's name") if by else None
    with database.write() as connection:
        choices = CHOICES[_picture(connection, picture_id).task]
        if verdict not in choices:
            raise FleetlensError(f"{label!r} is no label for picture {picture_id}: use {', '.join(choices)}")
        change = pictures.update().values(verdict=verdict, verdict_by=by, verdict_at=time.time())
        connection.execute(change.filter_by(id=picture_id))
    return verdict


def mark_wrong(database: Database, picture_id: int) -> None:
    """Ask for a review. A correction stands, but a verdict that confirmed the answer is now in doubt."""
    with database.write() as connection:
        picture = _picture(connection, picture_id)
        change = pictures.update().filter_by(id=picture_id).values(marked_at=time.time())
        if picture.verdict == picture.seen_label:
            change = change.values(verdict=None, verdict_by=None, verdict_at=None)
        connection.execute(change)


def field_accuracy(database: Database) -> list[FieldAccuracy]:
    """By model version, from the random sample alone."""
    keys = pictures.c["task", "model", "label", "side", "verdict"]
    counts: dict[tuple[Task, str], Counter[str]] = defaultdict(Counter)
    with database.read() as connection:
        for row in connection.execute(
            select(*keys, func.count().label("size")).where(_SAMPLE).group_by(*keys)
        ):
            right = row.verdict == label_for_side(row.label, row.side)
            outcome = "right" if right else "wrong" if row.verdict else "waiting"
            counts[row.task, row.model or "unnamed"][outcome] += row.size
    return [
        FieldAccuracy(task, model, count["right"], count["right"] + count["wrong"], count["waiting"])
        for (task, model), count in sorted(counts.items())
    ]


def reviewed(database: Database, task: Task) -> list[FieldPicture]:
    """Those with a verdict, and those marked wrong, which may have had one."""
    touched = pictures.c.verdict.is_not(None) | pictures.c.marked_at.is_not(None)
    with database.read() as connection:
        ids = select(pictures.c.id).where(pictures.c.task == task, touched).correlate(None)
        return find_pictures(connection, pictures.c.id.in_(ids))


def write_class_folders(
    database: Database,
    chosen: Sequence[FieldPicture],
    folder: Path,
    progress: Callable[[float], object] = lambda _: None,
) -> Counter[str]:
    """Write reviewed pictures as LABEL/GROUP__ID.jpg, and count them by label.

    A copy that an earlier export left under another label is removed, so no picture has two.
    """
    counts: Counter[str] = Counter()
    for done, picture in enumerate(chosen):
        progress(done / len(chosen))
        name = f"{_group_of(picture)}__{picture.id}.jpg"
        for label in CHOICES[picture.task]:
            if label != picture.verdict:
                (folder / label / name).unlink(missing_ok=True)
        if picture.verdict is None or (jpeg := picture_bytes(database, picture.id)) is None:
            continue
        (folder / picture.verdict).mkdir(parents=True, exist_ok=True)
        (folder / picture.verdict / name).write_bytes(jpeg)
        counts[picture.verdict] += 1
    return counts


def _group_of(picture: FieldPicture) -> str:
    """Pictures of one coil look alike for months. On a line, or with no coil named, an hour's do."""
    place = re.sub(r"[^\w-]+", "_", picture.place).strip("_-").encode()[-150:].decode(errors="ignore") or "x"
    if picture.task == "spiral" and picture.place != picture.unit:
        return place
    return place + time.strftime("_%Y-%m-%dT%H", time.gmtime(picture.at))


def _unreviewed(task: Task) -> ColumnElement[bool]:
    return (pictures.c.task == task) & pictures.c.verdict.is_(None)


def _newest(connection: Connection, task: Task, kind: ColumnElement[bool], limit: int) -> list[int]:
    query = select(pictures.c.id).where(_unreviewed(task), kind).order_by(pictures.c.id.desc()).limit(limit)
    return list(connection.scalars(query))


def _picture(connection: Connection, picture_id: int) -> FieldPicture:
    if not (0 < picture_id < 2**31 and (found := find_pictures(connection, pictures.c.id == picture_id))):
        raise FleetlensError(f"there is no picture {picture_id}: see `fleetlens review list`")
    return found[0]
