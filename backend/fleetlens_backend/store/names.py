"""Finding things by name. A unit, machine, coil or line that nobody has heard of is created, not dropped."""

from functools import cache

from sqlalchemy import Connection, Executable, Table, bindparam, select

from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.store.tables.units import units


def id_of(connection: Connection, table: Table, name: str) -> int:
    """The id of a unit, machine or line. Call it, like the others here, inside `Database.write`."""
    return _find_or_create(connection, table, name=name)


def coil_id_of(connection: Connection, machine: str, slot: str, side: str) -> int:
    machine_id = id_of(connection, machines, machine)
    return _find_or_create(connection, coils, machine_id=machine_id, slot=slot, side=side)


def run_id_of(connection: Connection, unit: str, run: str) -> int:
    return _find_or_create(connection, runs, unit_id=id_of(connection, units, unit), name=run)


def _find_or_create(connection: Connection, table: Table, **key: object) -> int:
    find, create = _statements(table, tuple(key))
    found: int | None = connection.scalar(find, key)
    return found or connection.execute(create, key).scalar_one()


@cache
def _statements(table: Table, key: tuple[str, ...]) -> tuple[Executable, Executable]:
    """Building one takes longer than running it, which tells when a whole fleet first connects."""
    matches = (table.c[name] == bindparam(name) for name in key)
    return select(table.c.id).where(*matches), table.insert().returning(table.c.id)
