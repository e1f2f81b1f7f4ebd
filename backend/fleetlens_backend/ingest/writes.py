"""Everything that the new readings of one transaction add to the database."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, Dialect

from fleetlens_backend.fleet.troubles import (
    NewTrouble,
    raise_troubles,
)
from fleetlens_backend.ingest.batches import RunBatch
from fleetlens_backend.ingest.coil_states import CoilChanges
from fleetlens_backend.ingest.places import NO_COIL
from fleetlens_backend.ingest.runs import Run
from fleetlens_backend.packing.tallies import FruitCounts
from fleetlens_backend.store.bulk import NULL, Rows
from fleetlens_backend.store.tables.readings import model_tallies, readings
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.messages.readings import MangoReading, Reading, SpiralReading
from fleetlens_core.risk import CoilRule, short_advice

_DAY = 86_400.0
# Many fleets never fill the rarer columns, and a column costs time to write even when it is empty.
_USUAL = "run_id seq at label confidence model coil_id tip_degrees line_id"
_RARER = "time_unsure arrived_at side scanned_by lot maturity appearance length_mm width_mm"
_NARROW, _WIDE = Rows(readings, _USUAL), Rows(readings, f"{_USUAL} {_RARER}")
_NO_RARER = (0, *[NULL] * 8)
_MODEL_TALLIES = Rows(model_tallies, "model day label count")


class Writes:
    """The rows, coil states and tallies of one transaction, gathered in memory until `save`."""

    def __init__(self) -> None:
        self.rows: list[Any] = []
        self._columns = _NARROW
        self._coils = CoilChanges()
        self._fruit = FruitCounts()
        self._answers: dict[tuple[Any, float], dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._risky_scans: dict[int, list[str]] = {}

    @property
    def raised(self) -> bool:
        """Whether there is news for technicians."""
        return self._coils.raised or bool(self._risky_scans)

    def record(self, batch: RunBatch, run: Run, rules: Rules, now: float) -> None:
        """Take in a batch whose readings are all new. This loop is most of the backend's work."""
        rows, run_id, count, observe = self.rows, run.id, self._fruit.add, self._coils.observe
        model: str | None = None
        answers: dict[str, int] = {}
        stored_model, day, next_day = NULL, 0.0, 0.0
        for r, place in zip(batch.readings, batch.places, strict=True):
            at, label = r.at, r.label
            if rare := at > now:
                at = now
            if r.model != model or not day <= at < next_day:
                model, stored_model, day = r.model, r.model or NULL, at - at % _DAY
                answers, next_day = self._answers[model, day], day + _DAY
            answers[label] += 1
            if isinstance(r, MangoReading):
                count(place, at, r, run.unit_id)
                row = (run_id, r.seq, r.at, label, r.confidence, stored_model, NULL, NULL, place.line_id)
                if r.lot or r.maturity or r.appearance or r.length_mm or r.width_mm:
                    rare = True
            else:
                if place is NO_COIL:
                    coil_id, rare = NULL, True
                    if (rule := rules.for_coil(None, None)).is_risky(label):
                        self._risky_scans.setdefault(run.unit_id, []).append(_scan_words(r, rule))
                else:
                    coil_id, rare = place.id, rare or r.by is not None
                    if observe(place, r, at, run, now):
                        batch.pictures.append(r.seq)
                tip = NULL if r.tip_degrees is None else r.tip_degrees
                row = (run_id, r.seq, r.at, label, r.confidence, stored_model, coil_id, tip, NULL)
            if rare or r.time_unsure:
                self._columns = _WIDE
                rows.append(row + _rarer(r, at))
            else:
                rows.append(row)

    def seal(self, dialect: Dialect) -> None:
        """Call it after the last `record`. Saving then touches no cache, so another thread may do it."""
        self._coils.seal()
        if self._columns is _WIDE:
            self.rows = [row if len(row) > _NARROW.width else row + _NO_RARER for row in self.rows]
        self.rows = self._columns.prepare(dialect, self.rows)

    def save(self, connection: Connection, now: float) -> None:
        ids = self._columns.append(connection, self.rows)
        if self._fruit.rows:
            self._fruit.save(connection, ids[0], ids[-1])
        self._coils.save(connection, now)
        answers = [
            (model, int(day // _DAY), label, count)
            for (model, day), counts in self._answers.items()
            if model
            for label, count in counts.items()
        ]
        _MODEL_TALLIES.add(connection, answers)
        scanned = (
            NewTrouble("scan", _last_of(scans), unit_id) for unit_id, scans in self._risky_scans.items()
        )
        raise_troubles(connection, scanned, now)


def _rarer(r: Reading, at: float) -> tuple[Any, ...]:
    unsure, arrived = int(r.time_unsure), NULL if at == r.at else at  # SQLite's driver is slow to bind a bool
    if isinstance(r, MangoReading):
        sizes = r.length_mm or NULL, r.width_mm or NULL
        return unsure, arrived, NULL, NULL, r.lot or NULL, r.maturity or NULL, r.appearance or NULL, *sizes
    return unsure, arrived, NULL if r.machine else r.side, r.by or NULL, NULL, NULL, NULL, NULL, NULL


def _scan_words(scan: SpiralReading, rule: CoilRule) -> str:
    if scan.tip_degrees is None:
        return scan.label
    advice = short_advice(rule.turn(scan.label, scan.side, scan.tip_degrees))
    return f"{scan.label}, {advice[0].lower()}{advice[1:]}"


def _last_of(scans: list[str]) -> str:
    return scans[0] if len(scans) == 1 else f"{scans[-1]} (the last of {len(scans)} such scans)"
