"""Which records an export covers."""

from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, select

from fleetlens_backend.fleet.names import known_id
from fleetlens_backend.fleet.sites import known_site
from fleetlens_backend.fleet.times import parse_time, zone_of
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_core.errors import FleetlensError


@dataclass(frozen=True)
class Selection:
    since: float | None = None
    until: float | None = None  # the first moment left out
    site: str | None = None
    line: str | None = None

    @classmethod
    def parse(
        cls, connection: Connection, since: str | None, until: str | None, site: str | None, line: str | None
    ) -> Self:
        """From what a person typed. Days are the site's or the line's, and `until` includes its day."""
        site = zone_site = known_site(connection, site) if site else None
        if line:
            found = connection.execute(select(lines).filter_by(id=known_id(connection, lines, line))).one()
            line, zone_site = found.name, site or found.site
        zone = zone_of(connection, zone_site)
        start = parse_time(since, zone) if since else None
        end = parse_time(until, zone, end_of_day=True) if until else None
        if start is not None and end is not None and start >= end:
            raise FleetlensError(f"--since {since} is not before --until {until}")
        return cls(start, end, site, line or None)

    def covers(self, at: ColumnElement[Any]) -> list[ColumnElement[bool]]:
        """The conditions on a column of times."""
        after = [] if self.since is None else [at >= self.since]
        return after if self.until is None else [*after, at < self.until]


EVERYTHING = Selection()
