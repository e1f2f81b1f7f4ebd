"""Token buckets that bound what each unit may ask of the server."""

import time
from dataclasses import dataclass

_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Limit:
    what: str
    burst: int
    per_day: int

    def __str__(self) -> str:
        return f"{self.burst:,} {self.what} at once, then {self.per_day:,} a day"


class Allowances:
    """A token bucket for each unit and limit. What is spent counts only once it is kept."""

    def __init__(self) -> None:
        self.exceeded: dict[str, Limit] = {}  # by unit, since the last `keep` or `undo`
        self._full_at: dict[tuple[Limit, str], float] = {}
        self._pending: dict[tuple[Limit, str], float] = {}
        self._now = self._swept_at = time.monotonic()

    def left(self, unit: str, limit: Limit) -> int:
        key = (limit, unit)
        owed = (self._pending.get(key) or self._full_at.get(key, 0.0)) - self._now
        return limit.burst - round(owed * limit.per_day / _DAY) if owed > 0 else limit.burst

    def spend(self, unit: str, limit: Limit, amount: int = 1, *, overdraw: bool = False) -> bool:
        """Whether the unit could afford it. `overdraw` charges it anyway, for work that is already done."""
        key, now = (limit, unit), self._now
        full_at = self._pending.get(key) or self._full_at.get(key, now)
        each = _DAY / limit.per_day
        full_at = (full_at if full_at > now else now) + amount * each
        affordable = full_at - now < (limit.burst + 0.5) * each
        if affordable or overdraw:
            self._pending[key] = full_at
        if not affordable:
            self.exceeded[unit] = limit
        return affordable

    def keep(self) -> None:
        self._full_at.update(self._pending)
        self.undo()

    def undo(self) -> None:
        """Forget what was spent since the last `keep`, and let the buckets fill up to the present."""
        self._pending, self.exceeded, self._now = {}, {}, time.monotonic()
        if self._now > self._swept_at + 60:
            self._full_at = {key: at for key, at in self._full_at.items() if at > self._now}
            self._swept_at = self._now
