"""Finding the pictures that units have sent."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.store.tables.units import units
from fleetlens_core.vocabulary import Task, coil_name, label_for_side

_DESCRIBED = (
    select(
        *(column for column in pictures.c if column is not pictures.c.jpeg),
        units.c.name.label("unit"),
        machines.c.name.label("machine"),
        coils.c.slot,
        lines.c.name.label("line"),
    )
    .join_from(pictures, runs)
    .join(units, runs.c.unit_id == units.c.id)
    .outerjoin(coils, pictures.c.coil_id == coils.c.id)
    .outerjoin(machines, coils.c.machine_id == machines.c.id)
    .outerjoin(lines, pictures.c.line_id == lines.c.id)
)


@dataclass(frozen=True)
class FieldPicture:
    id: int
    at: float
    task: Task
    unit: str
    place: str  # the machine and coil, the line, or else the unit
    label: str  # as in the reading
    seen_label: str  # the same answer as the picture shows it: Left and Right differ for a left coil
    confidence: float | None
    tip_degrees: float | None
    model: str | None
    reason: str
    sample: bool
    marked_wrong: bool
    verdict: str | None  # as seen


def picture_bytes(database: Database, picture_id: int) -> bytes | None:
    """The JPEG, unless it has been pruned."""
    with database.read() as connection:
        jpeg: bytes | None = connection.scalar(select(pictures.c.jpeg).filter_by(id=picture_id))
    return jpeg


def pictures_of_coil(database: Database, coil_id: int, limit: int = 12) -> list[FieldPicture]:
    """Newest first."""
    with database.read() as connection:
        return find_pictures(connection, pictures.c.coil_id == coil_id, limit)


def pictures_of_incident(
    database: Database, incident_id: int
) -> tuple[FieldPicture | None, FieldPicture | None]:
    """The pictures of the readings that opened it and that resolved it, where those have arrived."""
    with database.read() as connection:
        if (incident := connection.execute(select(incidents).filter_by(id=incident_id)).first()) is None:
            return None, None
        return (
            _picture_of(connection, incident.opened_run_id, incident.opened_seq),
            _picture_of(connection, incident.resolved_run_id, incident.resolved_seq),
        )


def find_pictures(
    connection: Connection, condition: ColumnElement[bool], limit: int | None = None
) -> list[FieldPicture]:
    """Those that meet a condition on the `pictures` table, newest first."""
    query = _DESCRIBED.where(condition).order_by(pictures.c.at.desc(), pictures.c.id.desc()).limit(limit)
    return [_describe(row) for row in connection.execute(query)]


def _picture_of(connection: Connection, run_id: int | None, seq: int | None) -> FieldPicture | None:
    found = run_id and find_pictures(connection, (pictures.c.run_id == run_id) & (pictures.c.seq == seq))
    return found[0] if found else None


def _describe(row: Row[*tuple[Any, ...]]) -> FieldPicture:
    return FieldPicture(
        row.id,
        row.at,
        row.task,
        row.unit,
        f"{row.machine} {coil_name(row.slot, row.side)}" if row.machine else row.line or row.unit,
        row.label,
        label_for_side(row.label, row.side),
        row.confidence,
        row.tip_degrees,
        row.model,
        row.reason,
        row.sample,
        row.marked_at is not None,
        row.verdict,
    )
