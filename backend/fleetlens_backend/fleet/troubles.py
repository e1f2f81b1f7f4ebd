"""Faults other than a risky coil: their kinds, their words, and raising and clearing them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, case, func, select

from fleetlens_backend.fleet.events import NewEvent, record_events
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

IS_WORTH_TELLING = troubles.c.cleared_at.is_(None) & (
    (troubles.c.kind == "returned") | func.coalesce(machines.c.retired_at, lines.c.retired_at).is_(None)
)

_FACTS = select(
    *troubles.c["id", "kind", "detail"],
    *(table.c.name.label(name) for name, table in (("unit", units), ("machine", machines), ("line", lines))),
    func.coalesce(machines.c.site, lines.c.site).label("site"),
    machines.c.route,
    units.c.heard_at,
).select_from(TROUBLES)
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
    if not (rows := [(*each, now) for each in raised]):
        return
    last = connection.scalar(select(func.max(troubles.c.id))) or 0
    _RAISED.insert(connection, rows)
    kind = case((troubles.c.kind == "silent", "unit.silent"), else_="trouble.raised")
    _announce(connection, troubles.c.id > last, kind, now)


def clear_troubles(connection: Connection, which: ColumnElement[bool], now: float) -> None:
    # A silence that ends with no word from the unit was ended by retiring it.
    is_back = (troubles.c.kind == "silent") & (units.c.silent_at > troubles.c.raised_at)
    _announce(connection, is_standing() & which, case((is_back, "unit.back"), else_="trouble.cleared"), now)
    connection.execute(troubles.update().where(is_standing(), which).values(cleared_at=now))


def _announce(
    connection: Connection, which: ColumnElement[bool], kind: ColumnElement[str], now: float
) -> None:
    found = connection.execute(_FACTS.add_columns(kind).where(which).order_by(troubles.c.id))
    names = _FACTS.selected_columns.keys()
    record_events(connection, [NewEvent(row[-1], dict(zip(names, row, strict=False))) for row in found], now)
