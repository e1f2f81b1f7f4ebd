"""The raw readings."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import select

from fleetlens_backend.api.answers import Page, answer
from fleetlens_backend.api.errors import refusing
from fleetlens_backend.api.parameters import ABSENT, InSpan, Name, Store, coil_conditions, selection_of
from fleetlens_backend.fleet.names import known_unit
from fleetlens_backend.records.readings_csv import ReadingRow
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.readings import readings, runs

router = APIRouter()


class ReadingFilters(InSpan):
    machine: Name = ABSENT
    slot: Name = ABSENT
    line: Name = ABSENT
    unit: Name = ABSENT


@router.get("/readings", response_model=Page[ReadingRow])
def list_readings(request: Request, database: Store, asked: Annotated[ReadingFilters, Query()]) -> Response:
    """In order of arrival. With filters a page can be short, so go on until `next` is null."""
    conditions = []
    with database.read() as connection:
        selection = selection_of(connection, asked, asked.line)
        if of_coil := coil_conditions(connection, machine=asked.machine, slot=asked.slot):
            conditions.append(readings.c.coil_id.in_(select(coils.c.id).where(*of_coil)))
        if asked.unit:
            with refusing(404):
                its_runs = select(runs.c.id).filter_by(unit_id=known_unit(connection, asked.unit).id)
            conditions.append(readings.c.run_id.in_(its_runs))
    items, following = request.app.state.readings.after(asked.cursor, asked.limit, selection, *conditions)
    return answer({"items": items, "next": following})
