"""The coil or line that each reading names, cached in memory and created on first mention."""

from collections.abc import Sequence
from itertools import compress, islice
from sys import intern
from typing import Any

from sqlalchemy import Connection

from fleetlens_backend.ingest.batches import RunBatch
from fleetlens_backend.ingest.coil_states import STATE_COLUMNS, Coil
from fleetlens_backend.ingest.limits import Limits
from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.lines import lots
from fleetlens_backend.units.allowances import Allowances
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.messages.readings import MangoReading

MOST_CACHED = 150_000  # about 50 MB
NO_COIL = object()  # the place of a scan that names no machine

CoilKey = tuple[str, str, str]  # machine, slot, side

_SCANS: dict[Any, Any] = {(None, None, "left"): NO_COIL, (None, None, "right"): NO_COIL}
_LINES = Rows(lines, "name")
_LOTS = Rows(lots, "line_id")
_MACHINES = Rows(machines, "name")
_COILS = Rows(coils, "machine_id slot side")


class PlaceCache:
    """Good for as long as `server.revision` stays the same."""

    def __init__(self, connection: Connection, allowances: Allowances, limits: Limits) -> None:
        self.rules = Rules.load(connection)
        self._known: dict[Any, Any] = _SCANS.copy()  # a coil by its key, and a line by its name
        self._allowances, self._limits = allowances, limits

    def knows(self, batches: Sequence[RunBatch]) -> bool:
        """Give each batch its places if all are in memory."""
        return all(map(self._look_up, batches))

    def trim(self) -> None:
        """Drop the longest held. Call it only when every change to a coil has been committed."""
        if len(self._known) > MOST_CACHED:
            kept = islice(self._known.items(), len(self._known) - MOST_CACHED * 3 // 4, None)
            self._known = _SCANS | dict(kept)

    def locate(self, connection: Connection, batches: Sequence[RunBatch]) -> bool:
        """Give each batch its places, dropping readings that a limit denies one.

        Returns whether it made a coil that some unit's settings must list.
        """
        uncached = [batch for batch in batches if not self._look_up(batch)]
        if not uncached:
            return False
        new_lines: dict[str, str] = {}  # each with a unit that named it
        new_coils: dict[Any, str] = {}
        for batch in uncached:
            for reading, place in zip(batch.readings, batch.places, strict=True):
                if place is not None:
                    continue
                if isinstance(reading, MangoReading):
                    new_lines[reading.line] = batch.unit
                else:
                    new_coils[reading.machine, reading.slot, reading.side] = batch.unit
        self._load_lines(connection, new_lines)
        is_news = self._load_coils(connection, new_coils)
        for batch in uncached:
            if not self._look_up(batch):
                batch.readings = list(compress(batch.readings, batch.places))
                batch.places = list(filter(None, batch.places))
                batch.held_back = True
        return is_news

    def _look_up(self, batch: RunBatch) -> bool:
        known = self._known.get
        batch.places = [
            known(r.line if isinstance(r, MangoReading) else (r.machine, r.slot, r.side))
            for r in batch.readings
        ]
        return all(batch.places)

    def _ensure(self, connection: Connection, rows: Rows, named_by: dict[str, str], wanted: str) -> list[Any]:
        def may_create(key: tuple[str]) -> bool:
            return self._allowances.spend(named_by[key[0]], self._limits.places)

        return rows.ensure(connection, [(name,) for name in named_by], wanted, may_create)

    def _load_lines(self, connection: Connection, named_by: dict[str, str]) -> None:
        found = self._ensure(connection, _LINES, named_by, "id")
        spans: dict[int, list[Any]] = {line_id: [] for _, line_id in found}
        for line_id, *span in _LOTS.find(connection, [(id_,) for id_ in spans], "opened_at closed_at name"):
            spans[line_id].append(span)
        self._known.update((name, LotSpans(line_id, spans[line_id])) for name, line_id in found)

    def _load_coils(self, connection: Connection, named_by: dict[CoilKey, str]) -> bool:
        found = self._ensure(
            connection, _MACHINES, {key[0]: unit for key, unit in named_by.items()}, "id model route"
        )
        ids = {name: machine_id for name, machine_id, *_ in found}
        owners = {machine_id: (intern(name), model, route) for name, machine_id, model, route in found}
        keys = {(ids[name], slot, side): unit for (name, slot, side), unit in named_by.items() if name in ids}
        is_news, risky_for = False, self.rules.risky_for

        def may_create(key: tuple[int, str, str]) -> bool:
            nonlocal is_news
            if not self._allowances.spend(keys[key], self._limits.coils):
                return False
            # Settings are costly to rewrite, and need a coil only for a handheld's round or its own rule.
            _, model, route = owners[key[0]]
            is_news = is_news or bool(route) or risky_for(model, key[1]) != risky_for(model, None)
            return True

        for machine_id, slot, side, *state in _COILS.ensure(
            connection, list(keys), STATE_COLUMNS, may_create
        ):
            machine, model, _ = owners[machine_id]
            coil = Coil(risky_for(model, slot), *state)
            if coil.label is None:
                coil.seen_at = -1.0
            else:
                coil.label = intern(coil.label)
            self._known[machine, intern(slot), intern(side)] = coil
        return is_news
