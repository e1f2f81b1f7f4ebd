"""Finding a machine, line, unit or route by a name that a person typed."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, Table, func, select, union

from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.names import find_ids, id_of
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import units
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import NOT_TEXT, check_name


def register(database: Database, kind: Literal["machine", "line"], name: str) -> str:
    """A typed name as the server already spells it. One that it has never heard of is added."""
    table, name = machines if kind == "machine" else lines, check_name(name, f"a {kind}'s name")
    with database.write() as connection:
        if (found := id_if_known(connection, table, name)) is None:
            found = id_of(connection, table, name)
            announce_change(connection)
        return str(connection.scalar(select(table.c.name).filter_by(id=found)))


def unknown_routes(database: Database, routes: Sequence[str]) -> list[str]:
    """Those that are neither a machine's route nor a line, and so may be mistyped."""
    with database.read() as connection:
        names = connection.scalars(union(select(machines.c.route), select(lines.c.name)))
        known = {name.casefold() for name in names if name}
    return [route for route in routes if route.casefold() not in known]


def known_id(connection: Connection, table: Table, name: str) -> int:
    """The id of a machine or line that must exist."""
    if found := id_if_known(connection, table, name):
        return found
    what = table.name.removesuffix("s")
    check_name(name, f"a {what}'s name")
    raise FleetlensError(f"there is no {what} {name!r}: see `fleetlens {what} list`")


def id_if_known(connection: Connection, table: Table, name: str) -> int | None:
    """By its name in any letter case, or by one that it had before."""
    return None if NOT_TEXT.search(name) else find_ids(connection, table, [name]).get(name)


def known_unit(connection: Connection, name: str) -> Row[*tuple[Any, ...]]:
    """A unit's id and name. Two may differ by letter case alone, and then only the exact name will do."""
    if not NOT_TEXT.search(name):
        for match in (units.c.name == name, func.lower(units.c.name) == name.strip().lower()):
            found = connection.execute(select(*units.c["id", "name"]).where(match).limit(2)).all()
            if len(found) == 1:
                return found[0]
    raise FleetlensError(f"there is no unit {name!r}: see `fleetlens unit list`")


def is_named(name: str | None, wanted: str | None) -> bool:
    return wanted is None or (name or "").casefold() == wanted.strip().casefold()


def name_or_none(text: str, what: str) -> str | None:
    return check_name(text, f"a {what}") if text.strip() else None
