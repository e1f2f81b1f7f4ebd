"""Each coil's state, and the incidents that follow from its changes."""

from operator import attrgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection

from fleetlens_backend.ingest.runs import Run
from fleetlens_backend.store.bulk import NULL, Rows
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.vending.incident_writes import (
    FIXED,
    Beginning,
    Ending,
    open_incidents,
    resolve_incidents,
)
from fleetlens_core.messages.readings import SpiralReading
from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import UNSURE

STATE_COLUMNS = "id label tip_degrees confidence seen_at run_id seq risky risky_run_id"

_STATES = Rows(coils, STATE_COLUMNS)
_UNSURE = Rows(coils, "id unsure_at")


class Coil(Struct, gc=False, eq=False):
    rule: CoilRule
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
    """What one transaction does to coils. An incident opens as one turns risky, and ends as it turns safe."""

    def __init__(self) -> None:
        self._changed: set[Coil] = set()
        self._unsure: dict[int, float] = {}
        self._states: list[tuple[Any, ...]] = []
        self._begun: list[tuple[Beginning, Ending | None]] = []
        self._begun_at: dict[Coil, int] = {}  # where in `_begun` a coil's open incident is
        self._ended: list[tuple[int, Ending]] = []

    @property
    def raised(self) -> bool:
        return bool(self._begun_at or self._ended)

    def observe(self, coil: Coil, reading: SpiralReading, at: float, run: Run, now: float) -> bool:
        """Take in a reading, which ranks at `at`. Returns whether it resolved an incident."""
        label, tip = reading.label, reading.tip_degrees
        if label == UNSURE:
            self._unsure[coil.id] = max(at, self._unsure.get(coil.id, at))
            return False
        risky = coil.rule.is_risky(label, tip)
        if reading.time_unsure:
            if not _counts_without_time(coil, reading, risky, run):
                return False
            at = max(at, min(coil.seen_at, now))
        # A state from the future was stamped by a clock that has since been put right, and outranks nothing.
        elif at <= coil.seen_at <= now and (at < coil.seen_at or _tie_break(reading) <= _tie_break(coil)):
            return False
        coil.label, coil.tip_degrees, coil.confidence = label, tip, reading.confidence
        coil.seen_at, coil.run_id, coil.seq = at, run.id, reading.seq
        self._changed.add(coil)
        if risky == coil.risky:
            return False
        coil.risky, coil.risky_run_id = risky, run.id if risky else None
        if risky:
            self._begun_at[coil] = len(self._begun)
            self._begun.append(((coil.id, label, tip, at, run.id, coil.seq, reading.by), None))
            return False
        ending = (now if reading.time_unsure else at, reading.by or run.unit, FIXED, run.id, coil.seq)
        if (index := self._begun_at.pop(coil, None)) is None:
            self._ended.append((coil.id, ending))
        else:
            self._begun[index] = (self._begun[index][0], ending)
        return True

    def seal(self) -> None:
        """Copy the states, so that the coils can move on while this transaction is written."""
        self._states = [
            (c.id, c.label, NULL if c.tip_degrees is None else c.tip_degrees, c.confidence, c.seen_at,
             c.run_id, c.seq, 1 if c.risky else 0, c.risky_run_id or NULL)
            for c in sorted(self._changed, key=attrgetter("id"))  # neighbours share a page
        ]  # fmt: skip

    def save(self, connection: Connection, now: float) -> None:
        _STATES.update(connection, self._states)
        _UNSURE.update(
            connection,
            list(self._unsure.items()),
            f"NOT coalesce(unsure_at BETWEEN given.column2 AND {now:f}, FALSE)",
        )
        resolve_incidents(connection, self._ended, now)
        open_incidents(connection, self._begun, now)


def _counts_without_time(coil: Coil, reading: SpiralReading, risky: bool, run: Run) -> bool:
    """Such a reading can be ordered only within its run, so it is trusted with bad news alone."""
    if coil.run_id == run.id and reading.seq < coil.seq:
        return False
    return risky or not coil.risky or coil.risky_run_id == run.id


def _tie_break(seen: Coil | SpiralReading) -> tuple[object, ...]:
    """Orders readings of one instant by what they say, since the order of arrival must not matter."""
    return seen.seq, seen.label, -1 if seen.tip_degrees is None else seen.tip_degrees, seen.confidence
