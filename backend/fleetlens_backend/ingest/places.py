"""The coil or line that each reading names, cached in memory and created on first mention."""

from collections.abc import Sequence
from itertools import compress, islice
from sys import intern
from typing import Any

from sqlalchemy import Connection, Table

from fleetlens_backend.fleet.returns import note_returns
from fleetlens_backend.ingest.batches import RunBatch
from fleetlens_backend.ingest.coil_states import STATE_COLUMNS, Coil
from fleetlens_backend.ingest.limits import Limits
from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.names import ensure_coil_ids, ensure_ids
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.units.allowances import Allowances
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.messages.readings import MangoReading

MOST_CACHED = 150_000  # about 50 MB
NO_COIL = object()  # the place of a scan that names no machine

CoilKey = tuple[str, str, str]  # machine, slot, side

_SCANS: dict[Any, Any] = {(None, None, "left"): NO_COIL, (None, None, "right"): NO_COIL}
_MACHINES = Rows(machines, "id")
_COILS = Rows(coils, "id")


class PlaceCache:
    """Good for as long as `server.revision` stays the same."""

    def __init__(self, connection: Connection, allowances: Allowances, limits: Limits) -> None:
        self.rules = Rules.load(connection)
        self._known: dict[Any, Any] = _SCANS.copy()  # a coil by its key, and a line by its name
        self._coils: dict[int, Coil] = {}  # so that every spelling of a name leads to the one state
        self._allowances, self._limits = allowances, limits

    def knows(self, batches: Sequence[RunBatch]) -> bool:
        """Give each batch its places if all are in memory."""
        return all(map(self._look_up, batches))

    @property
    def is_full(self) -> bool:
        return len(self._known) > MOST_CACHED

    def trim(self) -> None:
        """Drop the longest held. Call it only when every change to a coil has been committed."""
        if self.is_full:
            kept = islice(self._known.items(), len(self._known) - MOST_CACHED * 3 // 4, None)
            self._known = _SCANS | dict(kept)
            self._coils = {each.id: each for each in self._known.values() if isinstance(each, Coil)}

    def locate(self, connection: Connection, batches: Sequence[RunBatch], now: float) -> bool:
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
        self._load_lines(connection, new_lines, now)
        is_news = self._load_coils(connection, new_coils, now)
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

    def _ensure(
        self, connection: Connection, table: Table, named_by: dict[str, str], now: float
    ) -> dict[str, int]:
        def may_create(name: str) -> bool:
            return self._allowances.spend(named_by[name], self._limits.places)

        ids = ensure_ids(connection, table, named_by, may_create)
        note_returns(connection, table, {found: named_by[name] for name, found in ids.items()}, now)
        return ids

    def _load_lines(self, connection: Connection, named_by: dict[str, str], now: float) -> None:
        ids = self._ensure(connection, lines, named_by, now)
        self._known.update((name, LotSpans.load(connection, line_id)) for name, line_id in ids.items())

    def _load_coils(self, connection: Connection, named_by: dict[CoilKey, str], now: float) -> bool:
        ids = self._ensure(connection, machines, {key[0]: unit for key, unit in named_by.items()}, now)
        found = _MACHINES.find(connection, [(each,) for each in set(ids.values())], "model route retired_at")
        owners = {machine_id: facts for machine_id, *facts in found}
        keys = {key: (ids[key[0]], key[1], key[2]) for key in named_by if key[0] in ids}
        units = {key: named_by[named] for named, key in keys.items()}
        is_news, risky_for = False, self.rules.risky_for

        def may_create(key: tuple[int, str, str]) -> bool:
            nonlocal is_news
            if not self._allowances.spend(units[key], self._limits.coils):
                return False
            # Settings are costly to rewrite, and need a coil only for a handheld's round or its own rule.
            model, route, _ = owners[key[0]]
            is_news = is_news or bool(route) or risky_for(model, key[1]) != risky_for(model, None)
            return True

        coil_ids = ensure_coil_ids(connection, units, may_create)
        self._load_states(connection, set(coil_ids.values()), owners)
        for (machine, slot, side), key in keys.items():
            if key in coil_ids:
                self._known[intern(machine), intern(slot), intern(side)] = self._coils[coil_ids[key]]
        return is_news

    def _load_states(self, connection: Connection, coil_ids: set[int], owners: dict[int, list[Any]]) -> None:
        missing = [(each,) for each in coil_ids if each not in self._coils]
        wanted = f"machine_id slot home_degrees pusher_fitted retired_at {STATE_COLUMNS}"
        for _, machine_id, slot, home, pusher, retired_at, *state in _COILS.find(connection, missing, wanted):
            model, _, machine_retired_at = owners[machine_id]
            rule = self.rules.for_coil(model, slot, home, bool(pusher or retired_at or machine_retired_at))
            coil = self._coils[state[0]] = Coil(rule, *state)
            if coil.label is None:
                coil.seen_at = -1.0
            else:
                coil.label = intern(coil.label)
