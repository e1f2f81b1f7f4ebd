"""Finding things by name. A unit, machine, coil or line that nobody has heard of is created, not dropped."""

from sqlalchemy import Connection, Table, select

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
    found: int | None = connection.scalar(select(table.c.id).filter_by(**key))
    return found or connection.execute(table.insert().values(key).returning(table.c.id)).scalar_one()
