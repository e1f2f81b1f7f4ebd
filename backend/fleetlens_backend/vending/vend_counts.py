"""Counting each slot's vends, failures and days by where its coil rested at the time."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.readings import readings
from fleetlens_backend.store.tables.vends import vend_spans, vends
from fleetlens_backend.vending.rests import UNKNOWN, Integers, Rests
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.names import name_key
from fleetlens_core.risk import HOME_DEGREES
from fleetlens_core.vocabulary import PLACEMENTS

DISTANCES = (15, HOME_DEGREES, 90, 180)  # from home: the upper end of each band
GROUPS = len(PLACEMENTS) + len(DISTANCES)
READINGS_AT_ONCE = VENDS_AT_ONCE = 50_000

_LISTED_MACHINES = select(vend_spans.c.machine_id)


@dataclass
class VendCounts:
    """Each array has a row for each slot, and a column for each placement and then each distance."""

    models: list[str | None]  # of each slot's machine
    failures: NDArray[np.float64]
    days: NDArray[np.float64]
    vends: NDArray[np.float64]  # from lists that have the good vends too
    failed_vends: NDArray[np.float64]  # of those
    unplaced: int = 0  # failures of a slot that is not known, has a pusher, or had no recent reading


def count_vends(connection: Connection, rules: Rules) -> VendCounts:
    spans = _merged_spans(connection)
    slots = _Slots(connection, rules)
    counts = VendCounts(slots.models, *np.zeros((4, len(slots.models), GROUPS)))
    if not spans:
        return counts
    since, until = min(each[0][0] for each in spans.values()), max(each[-1][1] for each in spans.values())
    theirs = readings.c.coil_id.in_(select(coils.c.id).where(coils.c.machine_id.in_(_LISTED_MACHINES)))
    rests = Rests(connection, theirs, since, until)

    query = select(*vends.c["machine_id", "slot", "at", "failed", "with_sales"])
    for rows in connection.execute(query.execution_options(yield_per=VENDS_AT_ONCE)).partitions():
        table = np.array([(slots.find(row[0], row[1]), *row[2:]) for row in rows], np.int64)
        slot, at, failed, with_sales = table[table[:, 0] != UNKNOWN].T
        groups, _ = slots.groups(rests, slot, at)
        counts.unplaced += int(table[:, 2].sum() - failed[groups[0] != UNKNOWN].sum())
        _add(counts.failures, slot, groups, failed)
        _add(counts.vends, slot, groups, with_sales)
        _add(counts.failed_vends, slot, groups, failed * with_sales)

    watched = [(slot, *span) for slot, machine_id in enumerate(slots.machines) for span in spans[machine_id]]
    for some in _in_parts(np.array(watched, np.int64).reshape(-1, 3), slots, rests):
        _add_days(counts, slots, rests, *some.T)
    return counts


class _Slots:
    """The slots of the machines in the lists, numbered from 0. Each has one coil or two."""

    def __init__(self, connection: Connection, rules: Rules) -> None:
        query = select(*coils.c["machine_id", "slot", "side", "id", "home_degrees"], machines.c.model).join(
            machines
        )
        query = query.where(coils.c.machine_id.in_(_LISTED_MACHINES), ~coils.c.pusher_fitted)
        found: dict[tuple[int, str], list[Any]] = {}
        key_of = cache(name_key)
        for coil in connection.execute(query.order_by(coils.c.machine_id, coils.c.side.desc())):
            found.setdefault((coil.machine_id, key_of(coil.slot)), []).append(coil)
        self.machines = [machine_id for machine_id, _ in found]
        self.models = [pair[0].model for pair in found.values()]
        pairs = [(pair[0], pair[-1]) for pair in found.values()]
        self.coils = np.array([[a.id, b.id * (a is not b)] for a, b in pairs], np.int64).reshape(-1, 2)
        self._homes = np.array([[a.home_degrees, b.home_degrees] for a, b in pairs], float).reshape(-1, 2)
        risky = cache(lambda model: [each in rules.risky_for(model, None) for each in PLACEMENTS])
        self._risky = np.array(list(map(risky, self.models)), bool).reshape(-1, len(PLACEMENTS))
        # A spreadsheet drops the zero of slot 010, and a script may write 10.0.
        self._numbers = {(machine_id, key.lstrip("0")): n for n, (machine_id, key) in enumerate(found)}
        self._numbers |= {key: n for n, key in enumerate(found)}

    def find(self, machine_id: int, key: str) -> int:
        found = self._numbers.get((machine_id, key))
        return (
            self._numbers.get((machine_id, key.lstrip("0").removesuffix(".0")), UNKNOWN)
            if found is None
            else found
        )

    def groups(self, rests: Rests, slot: Integers, times: Integers) -> tuple[list[Integers], Integers]:
        """The columns of the placement and the distance, and until when they hold. The worse coil counts."""
        one, other = (rests.at(self.coils[slot, n], times) for n in (0, 1))
        other_is_worse = self._risky[slot, other.placement] > self._risky[slot, one.placement]
        use_other = (other.placement != UNKNOWN) & ((one.placement == UNKNOWN) | other_is_worse)
        apart = np.abs((np.stack([one.tip, other.tip], 1) - self._homes[slot] + 180) % 360 - 180)
        distance = np.fmax(apart[:, 0], apart[:, 1])
        band = np.where(np.isnan(distance), UNKNOWN, len(PLACEMENTS) + np.searchsorted(DISTANCES, distance))
        placement = np.where(use_other, other.placement, one.placement)
        expiries = (np.where(each.placement == UNKNOWN, 2**32, each.until) for each in (one, other))
        return [placement, band], np.minimum(*expiries)


def _in_parts(watched: Integers, slots: _Slots, rests: Rests) -> list[Integers]:
    """Parts with about as many readings each, since every reading takes 100 bytes while it is worked on."""
    slot, since, until = watched.T
    sizes = 1 + sum(rests.count_between(slots.coils[slot, n], since, until) for n in (0, 1))
    return np.split(watched, np.flatnonzero(np.diff(np.cumsum(sizes) // READINGS_AT_ONCE)) + 1)


def _add_days(counts: VendCounts, slots: _Slots, rests: Rests, *spans: Integers) -> None:
    """Cut each slot's span at its readings. Each piece counts until the next, or until it grows stale."""
    slot, since, until = spans
    cuts = [
        (np.arange(len(slot)), since),
        *(rests.readings_between(slots.coils[slot, n], since, until) for n in (0, 1)),
    ]
    span, starts = np.divmod(np.sort(np.concatenate([(span << 32) + times for span, times in cuts])), 2**32)
    ends = np.where(np.diff(span, append=-1), until[span], np.roll(starts, -1))
    slot = slot[span]
    while len(slot):  # once one coil's reading is stale, the other's may still hold
        groups, stale_at = slots.groups(rests, slot, starts)
        _add(counts.days, slot, groups, (np.minimum(ends, stale_at) - starts) / 86_400)
        slot, starts, ends = (each[stale_at < ends] for each in (slot, stale_at, ends))


def _add(table: NDArray[np.float64], slot: Integers, groups: list[Integers], amounts: NDArray[Any]) -> None:
    for group in groups:
        known = group != UNKNOWN
        np.add.at(table.reshape(-1), slot[known] * GROUPS + group[known], amounts[known].astype(float))


def _merged_spans(connection: Connection) -> dict[int, list[list[int]]]:
    """The time that lists cover for each machine, with no moment twice."""
    spans: dict[int, list[list[int]]] = {}
    for machine_id, since, until in connection.execute(select(vend_spans).order_by(vend_spans.c.since)):
        theirs = spans.setdefault(machine_id, [])
        if theirs and since <= theirs[-1][1]:
            theirs[-1][1] = max(theirs[-1][1], int(until))
        else:
            theirs.append([int(since), int(until)])
    return spans
