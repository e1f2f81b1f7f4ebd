"""Incidents and troubles, joined to what decides who hears of them and when."""

from sqlalchemy import ColumnElement, func

from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import troubles, units

INCIDENTS = incidents.join(coils, incidents.c.coil_id == coils.c.id).join(
    machines, coils.c.machine_id == machines.c.id
)
TROUBLES = (
    troubles.outerjoin(units, troubles.c.unit_id == units.c.id)
    .outerjoin(machines, units.c.machine_id == machines.c.id)
    .outerjoin(lines, func.coalesce(troubles.c.line_id, units.c.line_id) == lines.c.id)
)


def is_not_in_service(now: float) -> ColumnElement[bool]:
    """True also where the join found no machine."""
    return func.coalesce(machines.c.service_until, 0) <= now
