"""Whether what the pages show is live."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from fleetlens_backend.fleet.silence import is_backend_alive
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.readings import server


@dataclass(frozen=True)
class SystemState:
    state: Literal["live", "backend down", "broker down"]
    alive_at: float | None
    broker_error: str | None


def system_state(database: Database, now: float) -> SystemState:
    with database.read() as connection:
        row = connection.execute(select(server, is_backend_alive(now).label("is_alive"))).one()
    if not row.is_alive:
        return SystemState("backend down", row.alive_at, None)
    return SystemState("broker down" if row.connected_at is None else "live", row.alive_at, row.broker_error)
