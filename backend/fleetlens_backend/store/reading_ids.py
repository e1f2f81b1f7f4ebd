"""How far the readings have got."""

from sqlalchemy import Connection


def last_reading_id(connection: Connection) -> int:
    """0 while there is none. It is plain SQL, since ingest asks in every commit of fruit."""
    return connection.exec_driver_sql("SELECT max(id) FROM readings").scalar() or 0
