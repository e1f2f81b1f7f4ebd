"""Where coils rested at any past moment, and for how long.

Readings have no index by coil or time. So they are read once, each packed into one integer that sorts by
coil and then by time, and every question becomes a binary search.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, Text, case, cast, func, select

from fleetlens_backend.store.reading_ids import reading_ids
from fleetlens_backend.store.tables.readings import COUNTS_AT, readings
from fleetlens_backend.vending.machines import SEEN_DAYS
from fleetlens_core.batching import batched
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import PLACEMENTS

Integers = NDArray[np.int64]

TRUSTED_SECONDS = SEEN_DAYS * 86_400  # after a reading, as on the dashboard
UNKNOWN = -1

_COIL_BITS, _TIME_BITS, _PLACEMENT_BITS, _TIP_BITS = 22, 30, 2, 9
_REST_BITS = _PLACEMENT_BITS + _TIP_BITS
_NO_TIP = 2**_TIP_BITS - 1
_IDS_AT_ONCE = 500_000


class Rest(NamedTuple):
    """For each coil and moment that was asked about."""

    placement: Integers  # its position in PLACEMENTS, or UNKNOWN
    tip: NDArray[np.float64]  # or NaN
    until: Integers  # when the reading grows stale


class Rests:
    """Times are whole Unix seconds. Coil 0 stands for none."""

    def __init__(self, connection: Connection, which: ColumnElement[bool], since: int, until: int) -> None:
        self._start = since - TRUSTED_SECONDS
        is_sqlite = connection.dialect.name == "sqlite"

        def whole(number: ColumnElement[float]) -> ColumnElement[int]:
            return cast(number if is_sqlite else func.floor(number), BigInteger)

        placement = case({name: n for n, name in enumerate(PLACEMENTS)}, value=readings.c.label)
        moment = cast(readings.c.coil_id, BigInteger) * 2**_TIME_BITS + whole(COUNTS_AT) - self._start
        tip = func.coalesce(whole(readings.c.tip_degrees + 0.5), _NO_TIP)
        packed = (moment * 2**_PLACEMENT_BITS + placement) * 2**_TIP_BITS + tip
        # As one text, since the driver would take longer over each row than the database does.
        query = select(func.aggregate_strings(cast(packed, Text), " ")).where(
            which,
            COUNTS_AT.between(self._start, until + 1),
            readings.c.label.in_(PLACEMENTS),
            ~readings.c.time_unsure,
        )
        pieces = (
            connection.scalar(query.where(readings.c.id.between(some[0], some[-1]))) or ""
            for some in batched(reading_ids(connection), _IDS_AT_ONCE)
        )
        self._packed = np.concatenate([[0], *(np.fromstring(each, np.int64, sep=" ") for each in pieces)])
        self._packed.sort()

    def at(self, coils: Integers, times: Integers) -> Rest:
        """By the last reading up to each moment."""
        found = self._packed[self._count_up_to(coils, times) - 1]
        until = self._time_of(found) + TRUSTED_SECONDS
        known = (found >> (_TIME_BITS + _REST_BITS) == coils) & (coils > 0) & (times < until)
        tip = found & _NO_TIP
        placement = np.where(known, (found >> _TIP_BITS) % 2**_PLACEMENT_BITS, UNKNOWN)
        return Rest(placement, np.where(known & (tip != _NO_TIP), tip, np.nan), until)

    def count_between(self, coils: Integers, since: Integers, until: Integers) -> Integers:
        return self._count_up_to(coils, until) - self._count_up_to(coils, since)

    def readings_between(
        self, coils: Integers, since: Integers, until: Integers
    ) -> tuple[Integers, Integers]:
        """For each reading after `since` and up to `until`: the position of its question, and its time."""
        first, beyond = self._count_up_to(coils, since), self._count_up_to(coils, until)
        counts = beyond - first
        question = np.repeat(np.arange(len(coils)), counts)
        offsets = (first - (counts.cumsum() - counts))[question]
        return question, self._time_of(self._packed[np.arange(len(question)) + offsets])

    def _count_up_to(self, coils: Integers, times: Integers) -> Integers:
        if coils.max(initial=0) >> _COIL_BITS:
            raise FleetlensError(f"evidence covers fleets of up to {2**_COIL_BITS:,} coils")
        beyond: Integers = ((coils << _TIME_BITS) + times - self._start + 1) << _REST_BITS
        return self._packed.searchsorted(beyond)

    def _time_of(self, packed: Integers) -> Integers:
        offsets: Integers = (packed >> _REST_BITS) % 2**_TIME_BITS
        return offsets + self._start
