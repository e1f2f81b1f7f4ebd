"""Listing lines, and saying where they are."""

from sqlalchemy import select

from fleetlens_backend.fleet.names import known_id, name_or_none, register
from fleetlens_backend.fleet.sites import site_as_known
from fleetlens_backend.store.database import Database, announce_change, upsert
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import ENROLLED, line_units


def list_lines(database: Database, *, retired: bool = False) -> dict[str, str | None]:
    """Each line that is in service, or else each that is retired, with its site if it has one."""
    query = select(lines).where(lines.c.retired_at.is_not(None) if retired else lines.c.retired_at.is_(None))
    with database.read() as connection:
        return {row.name: row.site for row in connection.execute(query.order_by(lines.c.name))}


def expect_unit(database: Database, line: str) -> str:
    """Note that a unit was enrolled for a line, which is added if it is new. Returns the line's name."""
    line = register(database, "line", line)
    with database.write() as connection:
        row = {"line_id": known_id(connection, lines, line), "unit_id": ENROLLED, "first_minute": 0}
        connection.execute(upsert(connection, line_units).on_conflict_do_nothing(), row)
    return line


def set_line_site(database: Database, line: str, site: str | None) -> None:
    """Say where a line is, adding the line if it is new."""
    line = register(database, "line", line)
    with database.write() as connection:
        site = site_as_known(connection, site or "") or name_or_none(site or "", "site")
        connection.execute(lines.update().filter_by(name=line).values(site=site))
        announce_change(connection)
