"""Each coil's state, and the incidents that follow from its changes."""

from operator import attrgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection

from fleetlens_backend.ingest.runs import Run
from fleetlens_backend.store.bulk import NULL, Rows
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.vending.incidents import (
    FIXED,
    STILL_OPEN,
    Beginning,
    Ending,
    open_incidents,
    resolve_incidents,
)
from fleetlens_core.messages.readings import SpiralReading

STATE_COLUMNS = "id label tip_degrees confidence seen_at run_id seq risky risky_run_id"

_STATES = Rows(coils, STATE_COLUMNS)


class Coil(Struct, gc=False, eq=False):
    rule: frozenset[str]  # the placements that are risky for it
    id: int
    label: str | None
    tip_degrees: float | None
    confidence: float | None
    seen_at: float  # negative until it is seen
    run_id: int | None
    seq: int
    risky: bool
    risky_run_id: int | None


class CoilChanges:
    """What one transaction does to coils.

    An incident opens as a coil turns risky and ends as it turns safe. A person who closes one leaves the
    coil risky, so nothing opens again until a good reading has been seen.
    """

    def __init__(self) -> None:
        self._changed: set[Coil] = set()
        self._states: list[tuple[Any, ...]] = []
        self._begun: list[tuple[Beginning, Ending]] = []
        self._begun_at: dict[Coil, int] = {}  # where in `_begun` a coil's open incident is
        self._ended: list[tuple[int, Ending]] = []

    @property
    def raised(self) -> bool:
        return bool(self._begun_at or self._ended)

    def observe(self, coil: Coil, reading: SpiralReading, at: float, run: Run) -> None:
        """Take in a reading that is not Unsure. It ranks at `at`."""
        risky = reading.label in coil.rule
        if reading.time_unsure:
            if not _counts_without_time(coil, reading, risky, run):
                return
            at = max(at, coil.seen_at)
        elif at <= coil.seen_at and (at < coil.seen_at or _tie_break(reading) <= _tie_break(coil)):
            return
        coil.label, coil.tip_degrees, coil.confidence = reading.label, reading.tip_degrees, reading.confidence
        coil.seen_at, coil.run_id, coil.seq = at, run.id, reading.seq
        self._changed.add(coil)
        if risky == coil.risky:
            return
        coil.risky, coil.risky_run_id = risky, run.id if risky else None
        if risky:
            self._begun_at[coil] = len(self._begun)
            beginning = (coil.id, coil.label, coil.tip_degrees, at, run.id, coil.seq)
            self._begun.append((beginning, STILL_OPEN))
            return
        ending = ("resolved", at, run.unit, FIXED, run.id, coil.seq)
        if (index := self._begun_at.pop(coil, None)) is None:
            self._ended.append((coil.id, ending))
        else:
            self._begun[index] = (self._begun[index][0], ending)

    def seal(self) -> None:
        """Copy the states, so that the coils can move on while this transaction is written."""
        self._states = [
            (c.id, c.label, NULL if c.tip_degrees is None else c.tip_degrees, c.confidence, c.seen_at,
             c.run_id, c.seq, 1 if c.risky else 0, c.risky_run_id or NULL)
            for c in sorted(self._changed, key=attrgetter("id"))  # neighbours share a page
        ]  # fmt: skip

    def save(self, connection: Connection, now: float) -> None:
        _STATES.update(connection, self._states)
        resolve_incidents(connection, self._ended)
        open_incidents(connection, self._begun, now)


def _counts_without_time(coil: Coil, reading: SpiralReading, risky: bool, run: Run) -> bool:
    """Such a reading can be ordered only within its run, so it is trusted with bad news alone."""
    if coil.run_id == run.id and reading.seq < coil.seq:
        return False
    return risky or not coil.risky or coil.risky_run_id == run.id


def _tie_break(seen: Coil | SpiralReading) -> tuple[object, ...]:
    """Orders readings of one instant by what they say, since the order of arrival must not matter."""
    return seen.seq, seen.label, -1 if seen.tip_degrees is None else seen.tip_degrees, seen.confidence
