"""Whether what the pages show is live."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.readings import server

QUIET_SECONDS = 8.0  # a running backend reports every second


@dataclass(frozen=True)
class SystemState:
    state: Literal["live", "backend down", "broker down"]
    alive_at: float | None
    broker_error: str | None


def system_state(database: Database, now: float) -> SystemState:
    with database.read() as connection:
        row = connection.execute(select(server)).one()
    if row.alive_at is None or now - row.alive_at > QUIET_SECONDS:
        return SystemState("backend down", row.alive_at, None)
    return SystemState("broker down" if row.connected_at is None else "live", row.alive_at, row.broker_error)
