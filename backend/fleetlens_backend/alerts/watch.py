"""Troubles that no message announces: silent units, a lost broker and a line with unusual grades."""

import math
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, Select, func, select

from fleetlens_backend.alerts.queueing import NOW
from fleetlens_backend.fleet.silence import MUST_REPORT, RECONNECT_SECONDS, is_overdue, is_silent
from fleetlens_backend.fleet.troubles import (
    NewTrouble,
    clear_troubles,
    is_standing,
    raise_troubles,
)
from fleetlens_backend.store.tables.alerts import notices
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import tallies
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_core.batching import batched

RECENT_MINUTES = 15
USUAL_DAYS = 7
FEWEST_RECENT, FEWEST_USUAL = 40, 200  # fruit, for a share to mean anything
LEAST_RISE = 0.10
LEAST_DEVIATIONS = 4  # a line is judged all day, so chance alone would often reach 2 or 3
SCAN_SHOWN_SECONDS = 3600

_IS_NOTICED = units.c.id.in_(select(troubles.c.unit_id).where(is_standing("silent")))
# A broken link is given until `silent_at` to come back, before anyone hears of it.
_LOST = select(units.c.id).where(units.c.silent_at <= NOW, is_silent(NOW), ~_IS_NOTICED)
_IS_MISSED = func.coalesce(MUST_REPORT & is_overdue(NOW), False)
_BACK = select(troubles.c.id).join(units).where(is_standing("silent"), ~_IS_MISSED)
_SHARES = {"c": "third class", "unsure": "unsure"}


@dataclass
class Changes:
    """Troubles to raise and to clear."""

    raised: list[NewTrouble] = field(default_factory=list)
    cleared: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.raised or self.cleared)

    def apply(self, connection: Connection, now: float) -> None:
        raise_troubles(connection, self.raised, now)
        for some in batched(self.cleared, 10_000):  # a statement takes only so many parameters
            clear_troubles(connection, troubles.c.id.in_(some), now)


class BrokerWatch:
    """Raises a trouble once the broker has been away for longer than a restart takes."""

    def __init__(self, now: float) -> None:
        self._last_connected = now

    def start_over(self, now: float) -> None:
        """Note that the server was itself unable to listen until now."""
        self._last_connected = now

    def look(self, connection: Connection, now: float) -> Changes:
        standing = list(connection.scalars(select(troubles.c.id).where(is_standing("broker"))))
        if connection.scalar(select(server.c.connected_at)) is not None:
            self._last_connected = now
            return Changes(cleared=standing)
        if standing or now - self._last_connected < RECONNECT_SECONDS:
            return Changes()
        return Changes([NewTrouble("broker", "The server cannot reach its broker, so no unit can report.")])


def look_at_silence(connection: Connection, now: float) -> Changes:
    lost, back = (connection.scalars(query, {"now": now}).all() for query in (_LOST, _BACK))
    return Changes([NewTrouble("silent", "It has stopped reporting.", each) for each in lost], list(back))


def more_may_fall_silent(connection: Connection, now: float) -> bool:
    """Whether another unit is half way to silent. Those lost together get there a heartbeat apart."""
    is_late = (units.c.link == "lost") | (units.c.heard_at + units.c.silent_at < 2 * now)
    query = select(units.c.id).where(MUST_REPORT, is_late, ~_IS_NOTICED)
    return connection.scalar(query.limit(1)) is not None


def is_unusual(count: int, total: int, usual: float, rise: float = LEAST_RISE) -> bool:
    """Whether a share is above the usual one by enough to matter, and by more than chance would give."""
    chance = math.sqrt(usual * (1 - usual) / total)
    return count / total - usual >= max(rise, LEAST_DEVIATIONS * chance * rise / LEAST_RISE)


def look_at_grades(connection: Connection, now: float) -> Changes:
    """Compare each line's last minutes with its last week."""
    changes, minute = Changes(), int(now // 60)
    standing = select(troubles.c.line_id, troubles.c.id).where(is_standing("grades"))
    troubled = {row.line_id: row.id for row in connection.execute(standing)}
    start = minute - RECENT_MINUTES
    lately = _total(lines.c.id, start, minute).scalar_subquery()
    for line_id in connection.scalars(
        select(lines.c.id).where(lines.c.retired_at.is_(None), lately >= FEWEST_RECENT)
    ).all():
        recent = _counts(connection, line_id, start, minute)
        usual = _counts(connection, line_id, start - USUAL_DAYS * 1440, start)
        if usual["all"] < FEWEST_USUAL:
            continue
        # Half the rise keeps a trouble standing, so that a share at the limit does not flap.
        rise = LEAST_RISE / 2 if line_id in troubled else LEAST_RISE
        findings = [
            f"{recent[share] / recent['all']:.0%} of the last {recent['all']} fruit were {words}, "
            f"against a usual {usual[share] / usual['all']:.0%}."
            for share, words in _SHARES.items()
            if is_unusual(recent[share], recent["all"], usual[share] / usual["all"], rise)
        ]
        if findings and troubled.pop(line_id, None) is None:
            changes.raised.append(NewTrouble("grades", " ".join(findings), line_id=line_id))
    changes.cleared += troubled.values()
    return changes


def look_at_scans(connection: Connection, now: float) -> Changes:
    """Nothing can show that a scan without a coil was put right, so its trouble lapses once it is told."""
    unsent = select(notices.c.id).where(notices.c.trouble_id == troubles.c.id, notices.c.ended_at.is_(None))
    lapsed = select(troubles.c.id).where(
        is_standing("scan", "returned"),
        troubles.c.alerted_at < now - SCAN_SHOWN_SECONDS,
        ~unsent.exists(),
    )
    return Changes(cleared=list(connection.scalars(lapsed)))


def _counts(connection: Connection, line_id: int, after: int, through: int) -> dict[str, int]:
    shares = (func.sum(tallies.c[share]) for share in _SHARES)
    sums = connection.execute(_total(line_id, after, through).add_columns(*shares)).one()
    return {name: int(count or 0) for name, count in zip(("all", *_SHARES), sums, strict=True)}


def _total(line_id: int | ColumnElement[int], after: int, through: int) -> Select[int]:
    column = tallies.c
    everything = column.a + column.b + column.c + column.d + column.e + column.unsure
    return select(func.sum(everything)).where(
        column.line_id == line_id, column.minute > after, column.minute <= through
    )
