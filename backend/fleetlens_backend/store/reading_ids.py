"""How far the readings reach."""

from sqlalchemy import Connection, func, select

from fleetlens_backend.store.tables.readings import readings


def first_reading_id(connection: Connection) -> int:
    """1 while there is none."""
    return connection.scalar(select(func.min(readings.c.id))) or 1


def last_reading_id(connection: Connection) -> int:
    """0 while there is none."""
    return connection.scalar(select(func.max(readings.c.id))) or 0


def reading_ids(connection: Connection) -> range:
    """From the oldest that is kept to the newest. Not every id in it need be in use."""
    return range(first_reading_id(connection), last_reading_id(connection) + 1)
