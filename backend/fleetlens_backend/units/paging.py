"""Counting and paging units, without reading the heartbeats of those that are not shown."""

from sqlalchemy import ColumnElement, and_, case, func, or_, select, true

from fleetlens_backend.fleet.scope import EVERYTHING, Scope, mentioned
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.units.health import IS_LISTED, UnitState, health_at, list_units

HEALTHS = ("silent", "degraded", "unknown", "up", "asleep")  # the most pressing first


def count_units(
    database: Database, now: float, scope: Scope = EVERYTHING, search: str = ""
) -> dict[str, int]:
    """How many there are in each state of health."""
    healths = (
        select(health_at(now).label("health"))
        .select_from(units)
        .where(_chosen(now, scope, search))
        .subquery()
    )
    with database.read() as connection:
        counts = connection.execute(select(healths.c.health, func.count()).group_by(healths.c.health))
        return dict.fromkeys(HEALTHS, 0) | dict(counts.all())


def ranked_units(
    database: Database,
    now: float,
    scope: Scope = EVERYTHING,
    search: str = "",
    limit: int | None = None,
    offset: int = 0,
) -> list[UnitState]:
    """Those that need attention first."""
    rank = case({health: place for place, health in enumerate(HEALTHS)}, value=health_at(now))
    query = select(units.c.name).where(_chosen(now, scope, search)).order_by(rank, units.c.name)
    with database.read() as connection:
        names = connection.scalars(query.limit(limit).offset(offset)).all()
    states = {unit.name: unit for unit in list_units(database, now, names=None if limit is None else names)}
    return [states[name] for name in names if name in states]


def _chosen(now: float, scope: Scope, search: str) -> ColumnElement[bool]:
    in_scope: ColumnElement[bool] = true()
    if not scope.is_everything:
        on_line = units.c.line_id.in_(select(lines.c.id).where(scope.holds_line()))
        in_scope = or_(scope.holds_id(units.c.machine_id), on_line)
    machine = select(machines.c.name).where(machines.c.id == units.c.machine_id).scalar_subquery()
    line = select(lines.c.name).where(lines.c.id == units.c.line_id).scalar_subquery()
    found = mentioned(search, units.c.name, units.c.kind, units.c.model, machine, line, health_at(now))
    return and_(IS_LISTED, in_scope, found)
