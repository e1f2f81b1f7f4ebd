"""Units and their health."""

import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from sqlalchemy import func, select

from fleetlens_backend.api.answers import Page, answer, named_as, page
from fleetlens_backend.api.errors import refusing
from fleetlens_backend.api.parameters import ABSENT, AtSite, Name, NameInPath, Store, id_named, selection_of
from fleetlens_backend.fleet.names import known_unit
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.units import health
from fleetlens_backend.units.health import IS_LISTED, Health, UnitState, health_at
from fleetlens_core.vocabulary import UnitKind

router = APIRouter()

Unit = named_as("unit", UnitState)


class UnitFilters(AtSite):
    health: Health = ABSENT
    kind: UnitKind = ABSENT
    machine: Name = ABSENT
    line: Name = ABSENT


@router.get("/units", response_model=Page[Unit])  # type: ignore[valid-type]
def list_units(database: Store, asked: Annotated[UnitFilters, Query()]) -> Response:
    """Those that are not retired."""
    now = time.time()
    query = select(*units.c["id", "name"]).select_from(units.outerjoin(machines).outerjoin(lines))
    with database.read() as connection:
        wanted = (
            (health_at(now), asked.health),
            (units.c.kind, asked.kind),
            (units.c.machine_id, asked.machine and id_named(connection, machines, asked.machine)),
            (units.c.line_id, asked.line and id_named(connection, lines, asked.line)),
            (func.coalesce(machines.c.site, lines.c.site), selection_of(connection, asked).site),
        )
        query = query.where(IS_LISTED, *(column == value for column, value in wanted if value))
        found = connection.execute(asked.page_of(query, units.c.id)).all()
    states = {each.name: each for each in health.list_units(database, now, names=[name for _, name in found])}
    return page([(key, Unit.of(states[name])) for key, name in found if name in states], asked.limit)


@router.get("/units/{unit}", response_model=Unit)
def get_unit(database: Store, unit: NameInPath) -> Response:
    with database.read() as connection, refusing(404):
        name = known_unit(connection, unit).name
    for state in health.list_units(database, name=name):
        return answer(Unit.of(state))
    raise HTTPException(404, f"unit {name} is retired")
