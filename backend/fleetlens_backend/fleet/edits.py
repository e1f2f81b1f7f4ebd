"""The log of who changed what, and when."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.logs import edits
from fleetlens_backend.store.tables.units import units
from fleetlens_core.names import check_name

_COIL = select(machines.c.name + " " + coils.c.slot).select_from(coils.join(machines))
_NAMES = {
    **{
        kind: select(table.c.name).where(table.c.id == edits.c.subject_id)
        for kind, table in (("machine", machines), ("line", lines), ("unit", units))
    },
    "coil": _COIL.where(coils.c.id == edits.c.subject_id),
    "incident": _COIL.join(incidents).where(incidents.c.id == edits.c.subject_id),
}
_SUBJECT = case({kind: name.scalar_subquery() for kind, name in _NAMES.items()}, value=edits.c.kind)


@dataclass(frozen=True)
class Edit:
    at: float
    by: str
    kind: str
    action: str
    detail: str
    subject: str | None = None  # the present name of its machine, line or unit; or of its incident's coil


def note_edit(
    connection: Connection,
    by: str,
    kind: str,
    subject_id: int | None,
    action: str,
    detail: str,
    replaced: Any = None,
) -> None:
    """Call it in the edit's own transaction. `replaced` is JSON that `last_replaced` gives back."""
    who = {"at": time.time(), "made_by": check_name(by, "the name of who does it")}
    what = {"kind": kind, "subject_id": subject_id, "action": action, "detail": detail, "replaced": replaced}
    connection.execute(edits.insert(), who | what)


def last_replaced(connection: Connection, kind: str, subject_id: int, action: str) -> Any:
    query = select(edits.c.replaced).filter_by(kind=kind, subject_id=subject_id, action=action)
    return connection.scalar(query.order_by(edits.c.id.desc()).limit(1))


def list_edits(
    database: Database, kind: str | None = None, subject_id: int | None = None, limit: int | None = 50
) -> list[Edit]:
    """The newest first: all, those of a kind, or those of one machine, line, unit or incident."""
    given = {key: value for key, value in (("kind", kind), ("subject_id", subject_id)) if value is not None}
    query = (
        select(*edits.c["at", "made_by", "kind", "action", "detail"], _SUBJECT)
        .select_from(edits)
        .filter_by(**given)
    )
    with database.read() as connection:
        return [
            Edit(*tuple[Any, ...](row))
            for row in connection.execute(query.order_by(edits.c.id.desc()).limit(limit))
        ]
