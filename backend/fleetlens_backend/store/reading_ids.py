"""How far the readings reach."""

from sqlalchemy import Connection, func, select

from fleetlens_backend.store.tables.readings import readings


def last_reading_id(connection: Connection) -> int:
    """0 while there is none."""
    return connection.scalar(select(func.max(readings.c.id))) or 0


def reading_ids(connection: Connection) -> range:
    """From the oldest that is kept to the newest. Not every id in it need be in use."""
    return range(connection.scalar(select(func.min(readings.c.id))) or 1, last_reading_id(connection) + 1)
