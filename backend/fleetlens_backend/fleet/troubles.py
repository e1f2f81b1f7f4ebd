"""Faults other than a risky coil: their kinds, their words, and raising and clearing them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, func

from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import troubles, units

TroubleKind = Literal["silent", "camera", "clone", "scan", "grades", "returned", "broker"]

# What a title says after the name of the unit or line.
HAPPENED: dict[TroubleKind, str] = {
    "silent": "has gone silent",
    "camera": "has a camera fault",
    "clone": "seems to be running twice",
    "scan": "scanned a coil at risk",
    "grades": "has unusual grades",
    "returned": "reports from retirement",
    "broker": "cannot hear its units",
}
CLONE_DETAIL = "Two devices are using this unit's name. Enrol one of them again under a name of its own."

TROUBLES = (
    troubles.outerjoin(units, troubles.c.unit_id == units.c.id)
    .outerjoin(machines, units.c.machine_id == machines.c.id)
    .outerjoin(lines, func.coalesce(troubles.c.line_id, units.c.line_id) == lines.c.id)
)

_RAISED = Rows(troubles, "kind detail unit_id line_id raised_at")


class NewTrouble(NamedTuple):
    kind: TroubleKind
    detail: str
    unit_id: int | None = None
    line_id: int | None = None


def is_standing(*kinds: TroubleKind) -> ColumnElement[bool]:
    """Not yet cleared, and of these kinds if any are given."""
    uncleared = troubles.c.cleared_at.is_(None)
    return and_(uncleared, troubles.c.kind.in_(kinds)) if kinds else uncleared


def raise_troubles(connection: Connection, raised: Iterable[NewTrouble], now: float) -> None:
    _RAISED.insert(connection, [(*each, now) for each in raised])


def clear_troubles(connection: Connection, which: ColumnElement[bool], now: float) -> None:
    connection.execute(troubles.update().where(is_standing(), which).values(cleared_at=now))
