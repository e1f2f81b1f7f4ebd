"""Asking a unit for its camera's whole view, and keeping the latest answer."""

import time
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.store.database import Database, announce_change, upsert
from fleetlens_backend.store.tables.units import snapshots, units
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import NOT_TEXT

WAIT_SECONDS = 120.0  # a unit that was away for longer is not asked when it returns


@dataclass(frozen=True)
class Snapshot:
    state: Literal["waiting", "unanswered", "refused", "taken"]
    asked_at: float
    taken_at: float | None
    error: str | None  # why it was refused


def ask_for_snapshot(database: Database, unit: str, by: str) -> None:
    """The last one is deleted, so that it cannot pass for the new one."""
    with database.write() as connection:
        speaks = select(units.c.id).filter_by(name=unit).where(units.c.heartbeat.is_not(None))
        if NOT_TEXT.search(unit) or not (unit_id := connection.scalar(speaks)):
            raise FleetlensError(f"no unit named {unit!r} has sent a heartbeat: see `fleetlens unit list`")
        row = {"request": round(1000 * time.time()), "taken_at": None, "error": None, "jpeg": None}
        insert = upsert(connection, snapshots).values(unit_id=unit_id, **row)
        connection.execute(insert.on_conflict_do_update(index_elements=["unit_id"], set_=row))
        note_edit(connection, by, "unit", unit_id, "asked for a snapshot", unit)
        announce_change(connection)


def snapshot_of(database: Database, unit: str, now: float) -> Snapshot | None:
    query = select(*snapshots.c["request", "taken_at", "error"]).join(units).where(units.c.name == unit)
    with database.read() as connection:
        if (row := connection.execute(query).first()) is None:
            return None
    asked_at = row.request / 1000
    if row.taken_at is None:
        return Snapshot("waiting" if is_wanted(row.request, now) else "unanswered", asked_at, None, None)
    return Snapshot("refused" if row.error else "taken", asked_at, row.taken_at, row.error)


def snapshot_bytes(database: Database, unit: str) -> bytes | None:
    with database.read() as connection:
        query = select(snapshots.c.jpeg).join(units).where(units.c.name == unit)
        return None if NOT_TEXT.search(unit) else connection.scalar(query)


def open_requests(connection: Connection) -> dict[str, int]:
    """By unit."""
    query = select(units.c.name, snapshots.c.request).join(snapshots).where(snapshots.c.taken_at.is_(None))
    return dict(connection.execute(query).all())


def is_wanted(request: int, now: float) -> bool:
    return abs(now - request / 1000) < WAIT_SECONDS


def store_snapshot(
    connection: Connection, unit_id: int, request: int, jpeg: bytes, error: str | None, now: float
) -> None:
    answer = {"taken_at": now, "error": error and NOT_TEXT.sub(" ", error), "jpeg": None if error else jpeg}
    connection.execute(snapshots.update().filter_by(unit_id=unit_id, request=request).values(answer))
