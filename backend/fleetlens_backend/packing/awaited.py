"""The devices that a closed lot waits for, because they may still hold some of its fruit."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, literal, select

from fleetlens_backend.store.tables.lines import ENROLLED, line_units
from fleetlens_backend.store.tables.units import units


class Counter(NamedTuple):
    """A device that counts on a line, or once did."""

    name: str
    since: float
    synced_until: float | None
    sends_heartbeats: bool


# A new line's unit may have been counting all along, and not yet have reached the server.
UNHEARD = Counter("the line's unit", 0.0, None, sends_heartbeats=True)


class Counters:
    """Only a heartbeat can say that nothing more will come, so a device that sends none is always awaited."""

    def __init__(self, connection: Connection, line_ids: Collection[int]) -> None:
        state = select(*units.c["name", "synced_until", "heard_at"]).where(units.c.retired_at.is_(None))
        have_counted = state.add_columns(line_units.c.line_id, line_units.c.first_minute * 60.0).where(
            line_units.c.unit_id == units.c.id, line_units.c.line_id.in_(line_ids)
        )
        assigned = state.add_columns(units.c.line_id, literal(0.0)).where(units.c.line_id.in_(line_ids))
        self._on_line: dict[int, dict[str, Counter]] = defaultdict(dict)
        for query in (have_counted, assigned):
            for name, synced_until, heard_at, line_id, since in connection.execute(query):
                self._on_line[line_id][name] = Counter(name, since, synced_until, heard_at is not None)
        noted = select(line_units.c.line_id).where(line_units.c.line_id.in_(line_ids))
        only_enrolled = noted.group_by(line_units.c.line_id).having(
            func.max(line_units.c.unit_id) == ENROLLED
        )
        for line_id in connection.scalars(only_enrolled):
            self._on_line[line_id] = self._on_line[line_id] or {"": UNHEARD}

    def awaited(self, line_id: int, closed_at: float) -> list[Counter]:
        counters = self._on_line[line_id].values()
        return sorted(each for each in counters if max(each.since, each.synced_until or 0) < closed_at)
