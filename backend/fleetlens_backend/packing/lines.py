"""Listing lines, and saying where they are."""

from sqlalchemy import select

from fleetlens_backend.fleet.names import name_or_none, register
from fleetlens_backend.fleet.sites import site_as_known
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.tables.fleet import lines


def list_lines(database: Database, *, retired: bool = False) -> dict[str, str | None]:
    """Each line that is in service, or else each that is retired, with its site if it has one."""
    query = select(lines).where(lines.c.retired_at.is_not(None) if retired else lines.c.retired_at.is_(None))
    with database.read() as connection:
        return {row.name: row.site for row in connection.execute(query.order_by(lines.c.name))}


def set_line_site(database: Database, line: str, site: str | None) -> None:
    """Say where a line is, adding the line if it is new."""
    line = register(database, "line", line)
    with database.write() as connection:
        site = site_as_known(connection, site or "") or name_or_none(site or "", "site")
        connection.execute(lines.update().filter_by(name=line).values(site=site))
        announce_change(connection)
