"""Names that only a unit has reported, and that look like a slip for a listed one."""

import difflib
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import select

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.names import known_id
from fleetlens_backend.fleet.scope import EVERYTHING, Scope
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_core.names import name_key

LEAST_LIKENESS = 0.8  # of the letters; the numbers must be equal, since VM-015 is no slip for VM-014


@dataclass(frozen=True)
class Lookalike:
    reported: str
    listed: str


def lookalikes(database: Database, scope: Scope = EVERYTHING) -> list[Lookalike]:
    names = select(machines.c.name).filter_by(retired_at=None).order_by(machines.c.name)
    with database.read() as connection:
        reported = connection.scalars(names.where(~machines.c.listed, scope.holds())).all()
        listed = connection.scalars(names.where(machines.c.listed)).all() if reported else []
    by_numbers: defaultdict[tuple[int, ...], dict[str, str]] = defaultdict(dict)
    for name in listed:
        letters, numbers = _parts(name)
        by_numbers[numbers].setdefault(letters, name)
    return [
        Lookalike(name, like) for name in reported if (like := _closest(name, by_numbers[_parts(name)[1]]))
    ]


def keep_apart(database: Database, name: str, by: str) -> str:
    """Vouch for a reported name, so that it is questioned no more."""
    with database.write() as connection:
        machine_id = known_id(connection, machines, name)
        if connection.execute(
            machines.update().filter_by(id=machine_id, listed=False).values(listed=True)
        ).rowcount:
            note_edit(connection, by, "machine", machine_id, "kept", "It is a machine of its own")
    return f"{name} stays a machine of its own."


def _closest(name: str, by_letters: dict[str, str]) -> str | None:
    letters = _parts(name)[0]
    if letters in by_letters or not by_letters:
        return by_letters.get(letters)
    if not letters and len(by_letters) == 1:  # 14, for VM-014
        return next(iter(by_letters.values()))
    close = difflib.get_close_matches(letters, by_letters, 1, LEAST_LIKENESS)
    return by_letters[close[0]] if close else None


@lru_cache(100_000)  # the dashboard asks every few seconds
def _parts(name: str) -> tuple[str, tuple[int, ...]]:
    """Its letters and its numbers, with an O that stands for a leading zero taken as one."""
    key = re.sub(r"(?<![^\W_])o+(?=\d)", "", name_key(name))
    return re.sub(r"[\W\d_]", "", key), tuple(map(int, re.findall(r"\d+", key)))
