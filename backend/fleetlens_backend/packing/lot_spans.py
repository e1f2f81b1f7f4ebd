"""Which lot a fruit belongs to."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from typing import Self

from sqlalchemy import Connection, select

from fleetlens_backend.store.tables.lines import lots

UNASSIGNED = ""


class LotSpans:
    """The lots of one line. Each runs from its opening up to, but not including, its close."""

    def __init__(self, line_id: int, spans: Iterable[tuple[float, float | None, str]] = ()) -> None:
        self.line_id = line_id
        ordered = sorted((start, math.inf if end is None else end, name) for start, end, name in spans)
        self._starts = [start for start, _, _ in ordered]
        self._spans = ordered
        self._ends = {name: end for _, end, name in ordered}

    @classmethod
    def load(cls, connection: Connection, line_id: int) -> Self:
        query = select(lots.c.opened_at, lots.c.closed_at, lots.c.name).where(lots.c.line_id == line_id)
        return cls(line_id, [(start, end, name) for start, end, name in connection.execute(query)])

    def lot_at(self, at: float, sent_lot: str | None, time_unsure: bool = False) -> str:
        """The lot open at that time; failing that, the one that the message names, unless it had closed."""
        if time_unsure:  # a Pi with no network resumes from when it was switched off, in another grower's lot
            return sent_lot or UNASSIGNED
        if index := bisect_right(self._starts, at):
            _, end, name = self._spans[index - 1]
            if at < end:
                return name
        return sent_lot if sent_lot and at < self._ends.get(sent_lot, math.inf) else UNASSIGNED

    def split_minutes(self) -> set[int]:
        """The minutes within which a lot opens or closes."""
        borders = [*self._starts, *self._ends.values()]
        return {int(at // 60) for at in borders if at < math.inf and at % 60}
