"""Units and their runs. A run's stored ranges are what make each reading count exactly once."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, func, select

from fleetlens_backend.ingest.batches import RunBatch
from fleetlens_backend.ingest.limits import Limits
from fleetlens_backend.ingest.ranges import Ranges, covers, include, ranges_of
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.readings import archived_ranges, runs
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.units.allowances import Allowances

MOST_RANGES = 200  # in a run's own row; the older half then moves to the archive
MOST_CACHED = 50_000
NOTED_EVERY = 5.0  # seconds between updates of a busy unit's `last_reading_at`

_UNIT_NAMES = Rows(units, "name")
_UNIT_TIMES = Rows(units, "id last_reading_at")
_RUN_NAMES = Rows(runs, "unit_id name")
_RUN_RANGES = Rows(runs, "id stored archived_until")
_ARCHIVE = Rows(archived_ranges, "run_id first_seq last_seq")
_decode_ranges = msgspec.json.Decoder(Ranges).decode
_encode = msgspec.json.Encoder().encode


class Run(Struct, gc=False):
    id: int
    unit: str
    unit_id: int
    stored: Ranges
    archived_until: int
    noted_at: float = 0.0


class RunChanges(Struct):
    ranges: list[tuple[int, str, int]]
    archived: list[tuple[int, int, int]]
    heard: list[tuple[int, float]]

    def save(self, connection: Connection) -> None:
        _RUN_RANGES.update(connection, self.ranges)
        _ARCHIVE.insert(connection, self.archived)
        _UNIT_TIMES.update(connection, self.heard)


class RunCache:
    def __init__(self, allowances: Allowances, limits: Limits) -> None:
        self.unit_ids: dict[str, int] = {}
        self.runs: dict[tuple[str, str | None], Run] = {}
        self._changed: dict[int, Run] = {}
        self._allowances, self._limits = allowances, limits

    def knows(self, batches: Sequence[RunBatch]) -> bool:
        """Whether `claim` can deal with all of these from memory."""
        for batch in batches:
            if not batch.readings:
                if batch.unit not in self.unit_ids:
                    return False
            elif not (run := self.runs.get((batch.unit, batch.run))) or (
                run.archived_until and min(reading.seq for reading in batch.readings) <= run.archived_until
            ):
                return False
        return True

    @property
    def is_full(self) -> bool:
        return len(self.runs) + len(self.unit_ids) > 2 * MOST_CACHED

    def trim(self) -> None:
        """Call it only when all that was claimed has been committed."""
        if self.is_full:
            self.runs, self.unit_ids = {}, {}

    def load(self, connection: Connection, batches: Sequence[RunBatch]) -> None:
        """Find or create the unit and run of each batch, as far as the limits allow."""
        uncached = [batch for batch in batches if (batch.unit, batch.run) not in self.runs]
        spend, limits = self._allowances.spend, self._limits
        names = [(batch.unit,) for batch in uncached if batch.unit not in self.unit_ids]
        self.unit_ids.update(_UNIT_NAMES.ensure(connection, names, "id", lambda _: spend("", limits.units)))
        unit_names = {self.unit_ids[p.unit]: p.unit for p in uncached if p.unit in self.unit_ids}
        keys = [(self.unit_ids[p.unit], p.run) for p in uncached if p.readings and p.unit in self.unit_ids]
        for unit_id, name, run_id, stored, archived_until in _RUN_NAMES.ensure(
            connection, keys, "id stored archived_until", lambda key: spend(unit_names[key[0]], limits.runs)
        ):
            unit = unit_names[unit_id]
            self.runs[unit, name] = Run(run_id, unit, unit_id, _decode_ranges(stored), archived_until)

    def claim(self, connection: Connection | None, run: Run, batch: RunBatch) -> None:
        """Count the batch's readings as stored, and leave in it only those that are new."""
        readings, stored = batch.readings, run.stored
        first, last = readings[0].seq, readings[-1].seq
        if (
            first == (stored[-1][1] if stored else 0) + 1
            and last - first + 1 == len(readings)
            and (first == last or [reading.seq for reading in readings] == list(range(first, last + 1)))
        ):
            stored[-1:] = [(stored[-1][0] if stored else first, last)]
            batch.stored = [(first, last)]
        else:
            fresh = self._claim_scattered(connection, run, batch)
            batch.readings = [readings[index] for index in fresh]
            batch.places = [batch.places[index] for index in fresh]
            if not fresh:
                return
        self._changed[run.id] = run

    def seal(self, now: float) -> RunChanges:
        """What has been claimed since the last call."""
        changed, self._changed = self._changed.values(), {}
        archived, heard = [], {}
        for run in changed:
            if len(run.stored) > MOST_RANGES:
                older, run.stored = run.stored[: -MOST_RANGES // 2], run.stored[-MOST_RANGES // 2 :]
                run.archived_until = older[-1][1]
                archived += [(run.id, *span) for span in older]
            if not 0 <= now - run.noted_at < NOTED_EVERY:
                run.noted_at = heard[run.unit_id] = now
        ranges = [(run.id, _encode(run.stored).decode(), run.archived_until) for run in changed]
        return RunChanges(ranges, archived, list(heard.items()))

    def _claim_scattered(self, connection: Connection | None, run: Run, batch: RunBatch) -> list[int]:
        """The positions of the new readings, in order of seq."""
        positions: dict[int, int] = {}
        for index, reading in enumerate(batch.readings):
            positions.setdefault(reading.seq, index)
        seqs, border = sorted(positions), run.archived_until
        old = [seq for seq in seqs if seq <= border]
        archived = self._archived(connection, run, old[0], old[-1]) if old and connection else []
        if archived is None:
            batch.held_back = True
            return []
        old = [seq for seq in old if not covers(archived, seq)]
        recent = [seq for seq in seqs if seq > border and not covers(run.stored, seq)]
        stored, late = run.stored.copy(), ranges_of(old)
        for span in ranges_of(recent):
            include(stored, *span)
        gaps = len(late) + len(stored) - len(run.stored)
        if gaps > 0 and not self._allowances.spend(run.unit, self._limits.gaps, gaps):
            batch.held_back = True
            return []
        if old:
            assert connection  # `knows` said so
            _ARCHIVE.insert(connection, [(run.id, *span) for span in late])
        run.stored, batch.stored = stored, ranges_of(seqs)
        return [positions[seq] for seq in old + recent]

    def _archived(self, connection: Connection, run: Run, low: int, high: int) -> Ranges | None:
        """The archived ranges that touch `low` to `high`, or None if the unit cannot afford the search."""
        first, of_run = archived_ranges.c.first_seq, archived_ranges.c.run_id == run.id
        left = self._allowances.left(run.unit, self._limits.gaps)
        found: Ranges = []
        if left > 0:
            start = select(func.max(first)).where(of_run, first <= low).correlate(None).scalar_subquery()
            query = select(first, archived_ranges.c.last_seq).where(
                of_run, first.between(func.coalesce(start, 0), high)
            )
            found = [(a, b) for a, b in connection.execute(query.order_by(first).limit(left))]
        paid = self._allowances.spend(run.unit, self._limits.gaps, len(found) + 1, overdraw=left > 0)
        return found if paid and len(found) < left else None
