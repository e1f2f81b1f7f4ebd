"""Copying every row from one database to another, of either kind."""

from collections.abc import Callable

from sqlalchemy import JSON, Connection, LargeBinary, Text, cast, func, select

from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.lease import serving
from fleetlens_backend.store.tables import metadata
from fleetlens_backend.store.tables.readings import server
from fleetlens_core.errors import FleetlensError

Progress = Callable[[float], object]  # takes the share that is done


def move(source: Database, target: Database, progress: Progress = lambda _: None) -> int:
    """Copy an installation into an empty database, leaving the old one as it is. Returns the rows copied."""
    if source.url == target.url:
        raise FleetlensError(f"the installation is already in {target}")
    # Nobody may write to the old one meanwhile, as the new one would lack it.
    with (
        serving(source),
        serving(target),
        source.write(may_pause=True) as old,
        target.write(may_pause=True) as new,
    ):
        if not is_empty(new):
            raise FleetlensError(f"{target} already holds records: name a new, empty database")
        return copy_rows(old, new, progress)


def is_empty(connection: Connection) -> bool:
    tables = (table for table in metadata.sorted_tables if table is not server)
    return not any(connection.scalar(select(1).select_from(table).limit(1)) for table in tables)


def copy_rows(source: Connection, target: Connection, progress: Progress) -> int:
    """Replace all that `target` holds, within its transaction."""
    on_postgres = target.dialect.name == "postgresql"
    if on_postgres:
        target.exec_driver_sql(f"TRUNCATE {', '.join(metadata.tables)}")
    else:
        for table in reversed(metadata.sorted_tables):
            target.execute(table.delete())
    total = sum(
        source.scalar(select(func.count()).select_from(table)) or 0 for table in metadata.sorted_tables
    )
    done = 0
    for table in metadata.sorted_tables:
        at_once = 20 if any(isinstance(column.type, LargeBinary) for column in table.c) else 5120
        query = select(*(cast(each, Text) if isinstance(each.type, JSON) else each for each in table.c))
        columns = Rows(table, " ".join(table.c.keys()))
        for rows in source.execute(query.execution_options(yield_per=at_once)).partitions():
            columns.insert(target, list(map(tuple, rows)))
            done += len(rows)
            progress(done / total)
        if on_postgres and (key := table.autoincrement_column) is not None:
            # New rows must be numbered after the copied ones.
            sequence = func.pg_get_serial_sequence(table.name, key.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(key), 0) + 1, False)))
    if on_postgres:
        target.exec_driver_sql(f"ANALYZE {', '.join(metadata.tables)}")
    return done
