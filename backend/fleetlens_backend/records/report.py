"""What an import did, or would do."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import counted, some_of

MOST_SHOWN = 20

Action = Literal["added", "changed", "brought back", "retired"]
_WOULD: dict[Action, str] = {
    "added": "would add",
    "changed": "would change",
    "brought back": "would bring back",
    "retired": "would retire",
}


class BadRowsError(FleetlensError):
    """Nothing was imported. `problems` says what is wrong with each bad row, by its number."""

    def __init__(self, filename: str, problems: dict[int, str]) -> None:
        self.problems = dict(sorted(problems.items()))
        lines = [f"row {number}: {why}" for number, why in list(self.problems.items())[:MOST_SHOWN]]
        if len(problems) > len(lines):
            lines.append(f"and {len(problems) - len(lines):,} more")
        count = counted(len(problems), "bad row")
        super().__init__("\n  ".join([f"{filename} has {count}, so nothing was imported:", *lines]))


class Difference(NamedTuple):
    column: str
    old: str | None
    new: str

    def __str__(self) -> str:
        return f"{self.column} {self.old} to {self.new}" if self.old else f"{self.column} {self.new}"


class Change(NamedTuple):
    row: int | None  # in the file, which lacks what is retired
    action: Action
    kind: str  # machine, coil, technician or unit
    name: str
    columns: tuple[str, ...] = ()
    old: tuple[str | None, ...] = ()
    new: tuple[str | None, ...] = ()

    @property
    def differences(self) -> list[Difference]:
        facts = zip(self.columns, self.old or [None] * len(self.new), self.new, strict=True)
        return [Difference(column, old, new) for column, old, new in facts if new and new != old]

    @property
    def details(self) -> str:
        """Such as "route North to South; model X2"."""
        return "; ".join(map(str, self.differences))


@dataclass
class ImportReport:
    rows: int
    dry_run: bool
    ignored_columns: list[str]
    skipped_rows: list[int]
    changes: list[Change] = field(default_factory=list)
    counts: Counter[tuple[Action, str]] = field(default_factory=Counter)  # by action and kind of thing
    notes: list[str] = field(default_factory=list)  # sentences on what needs a person's eye

    def record(self, changes: list[Change]) -> None:
        self.changes += changes
        self.counts.update(change[1:3] for change in changes)

    def count(self, action: Action) -> dict[str, int]:
        counts = {kind: count for (done, kind), count in self.counts.items() if done == action and count}
        return dict(sorted(counts.items(), key=lambda each: each[0] != "machine"))

    @property
    def added(self) -> dict[str, int]:
        return self.count("added")

    @property
    def changed(self) -> dict[str, int]:
        return self.count("changed")

    @property
    def summary(self) -> str:
        deeds = []
        for action, would in _WOULD.items():
            if things := " and ".join(counted(count, kind) for kind, count in self.count(action).items()):
                deeds.append(f"{would if self.dry_run else action} {things}")
        return f"Read {counted(self.rows, 'row')}: {'; '.join(deeds) or 'nothing new'}."

    def weightiest(self, most: int) -> list[Change]:
        """What is retired comes first, then what changes, then what is added."""
        order = list(reversed(_WOULD))
        return heapq.nsmallest(most, self.changes, key=lambda change: order.index(change.action))

    def as_json(self) -> dict[str, object]:
        changes = [
            {name: getattr(change, name) for name in ("row", "action", "kind", "name")}
            | {"differences": [each._asdict() for each in change.differences]}
            for change in self.changes
        ]
        counts = {action.replace(" ", "_"): self.count(action) for action in _WOULD}
        facts = ("rows", "dry_run", "ignored_columns", "skipped_rows", "notes")
        return {name: getattr(self, name) for name in facts} | counts | {"changes": changes}

    def __str__(self) -> str:
        sentences = [self.summary]
        if self.ignored_columns:
            sentences.append(f"Ignored columns: {some(map(repr, self.ignored_columns))}.")
        if self.skipped_rows:
            sentences.append(f"Skipped as totals or headings: row {some(self.skipped_rows)}.")
        return " ".join([*sentences, *self.notes])


def some(things: Iterable[object]) -> str:
    return some_of(things, MOST_SHOWN)
