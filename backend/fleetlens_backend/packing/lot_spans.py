"""Which lot a fruit belongs to, and how that lot is graded."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from sqlalchemy import Connection, select

from fleetlens_backend.store.tables.lines import cultivars, lots
from fleetlens_core.names import name_key

UNASSIGNED = ""

Span = tuple[float, float | None, str]  # opening, close and name


class LotSpans:
    """The lots of one line. Each runs from its opening up to, but not including, its close."""

    def __init__(
        self,
        line_id: int,
        spans: Iterable[Span] = (),
        renamed: Mapping[str, str] | None = None,
        any_maturity: Collection[str] = (),
    ) -> None:
        self.line_id = line_id
        self.any_maturity = any_maturity  # the lots that are graded by appearance alone
        self.noted_units: dict[int, int] = {}  # what ingest has put in `line_units`, which it need not repeat
        self._opening: dict[float, str] = {}
        self._ends: dict[str, float] = {}
        for start, end, name in spans:
            self._opening[start], self._ends[name] = name, math.inf if end is None else end
        self._renamed = renamed or {}
        self.borders = sorted({0.0, *self._opening, *self._ends.values(), math.inf})

    @classmethod
    def load(cls, connection: Connection, line_id: int) -> Self:
        return cls.of_lines(connection, [line_id])[line_id]

    @classmethod
    def of_lines(cls, connection: Connection, line_ids: Collection[int], since: float = 0) -> dict[int, Self]:
        """With `since`, it leaves out the lots that had closed by then."""
        if not line_ids:
            return {}
        found: dict[int, list[Any]] = {line_id: [] for line_id in line_ids}
        query = select(*lots.c["line_id", "opened_at", "closed_at", "name", "cultivar", "former_names"])
        lasted = lots.c.closed_at.is_(None) | (lots.c.closed_at > since)
        for row in connection.execute(query.where(lots.c.line_id.in_(line_ids), lasted)):
            found[row[0]].append(row)
        special = any_maturity_keys(connection)
        return {line_id: cls.of(line_id, rows, special) for line_id, rows in found.items()}

    @classmethod
    def of(cls, line_id: int, rows: Collection[Any], special: Collection[str]) -> Self:
        """From lots, or rows of their table, and the keys of the cultivars that take any maturity."""
        return cls(
            line_id,
            ((lot.opened_at, lot.closed_at, lot.name) for lot in rows),
            {former: lot.name for lot in rows for former in lot.former_names or ()},
            {lot.name for lot in rows if special and lot.cultivar and name_key(lot.cultivar) in special},
        )

    def __contains__(self, lot: str) -> bool:
        return lot in self._ends

    @property
    def openings(self) -> list[float]:
        return list(self._opening)

    @property
    def names(self) -> list[str]:
        """Every name by which a message can mean one of the lots."""
        return [*self._ends, *self._renamed]

    def lot_at(self, at: float, sent_lot: str | None, time_unsure: bool = False) -> str:
        """The lot open at that time; failing that, the one that the message names, unless it had closed."""
        named = self._renamed.get(sent_lot, sent_lot) if sent_lot else UNASSIGNED
        if time_unsure:  # a Pi with no network resumes from when it was switched off, in another grower's lot
            return named
        if lot := self._opening.get(self.border_before(at)):
            return lot
        return named if at < self._ends.get(named, math.inf) else UNASSIGNED

    def border_before(self, at: float) -> float:
        """The last opening or close up to that time, or else 0."""
        return self.borders[bisect_right(self.borders, at) - 1]

    def is_closed(self, lot: str) -> bool:
        return self._ends.get(lot, math.inf) < math.inf

    def between(self, start: float, end: float) -> list[float]:
        """These two times, with each border that lies between them."""
        after = self.borders[bisect_right(self.borders, start) : bisect_right(self.borders, end)]
        return [start, *(border for border in after if border < end), end]

    def changed_borders(self, other: Self) -> set[float]:
        """Both ends of each span of time that is a lot in only one of the two."""
        mine, others = (
            {(at, each._ends[name]) for at, name in each._opening.items()} for each in (self, other)
        )
        return {border for span in mine ^ others for border in span} - {math.inf}


def any_maturity_keys(connection: Connection) -> set[str]:
    return set(connection.scalars(select(cultivars.c.key).where(cultivars.c.any_maturity)))
