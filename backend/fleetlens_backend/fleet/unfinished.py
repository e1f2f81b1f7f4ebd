"""Marking an edit that takes many transactions, so that the backend can finish one that was interrupted."""

import time
from typing import Literal

from sqlalchemy import Connection

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.logs import unfinished


def begin_work(
    connection: Connection, kind: Literal["rejudge", "merge"], subject_id: int | None = None
) -> int:
    """Call it in the first transaction. Returns the number to give `end_work`."""
    insert = unfinished.insert().values(kind=kind, subject_id=subject_id, begun_at=time.time())
    return int(connection.execute(insert.returning(unfinished.c.id)).scalar_one())


def end_work(database: Database, work_id: int) -> None:
    with database.write() as connection:
        connection.execute(unfinished.delete().filter_by(id=work_id))
