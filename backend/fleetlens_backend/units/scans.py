"""What a unit has reported that belongs to no machine."""

from dataclasses import dataclass

from sqlalchemy import select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.readings import readings, runs
from fleetlens_backend.store.tables.units import units


@dataclass(frozen=True)
class Scan:
    at: float
    side: str
    label: str
    tip_degrees: float | None
    confidence: float


def loose_scans(database: Database, unit: str, limit: int | None = 20) -> list[Scan]:
    """Scans that named no machine and slot, newest first. They alone of the readings have an index."""
    its_runs = select(runs.c.id).join(units).where(units.c.name == unit)
    query = (
        select(
            readings.c.at, readings.c.side, readings.c.label, readings.c.tip_degrees, readings.c.confidence
        )
        .where(readings.c.side.is_not(None), readings.c.run_id.in_(its_runs))
        .order_by(readings.c.at.desc())
        .limit(limit)
    )
    with database.read() as connection:
        return [Scan(*row) for row in connection.execute(query)]
