"""Machines and their coils."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field
from sqlalchemy import select

from fleetlens_backend.api.answers import Page, answer, named_as, page
from fleetlens_backend.api.parameters import (
    ABSENT,
    AtSite,
    Caller,
    Name,
    NameInPath,
    Paging,
    Signed,
    Store,
    Text,
    coil_conditions,
    id_named,
    machine_conditions,
)
from fleetlens_backend.records.rows import CoilRow, coil_rows
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending import machines as fleet

router = APIRouter()

Machine = named_as("machine", fleet.Machine)


class MachineFilters(AtSite):
    route: Name = ABSENT
    model: Name = ABSENT
    retired: bool = False


class CoilFilters(AtSite):
    machine: Name = ABSENT
    slot: Name = ABSENT
    route: Name = ABSENT


class MachineChange(Signed):
    """What is left out stays as it is. Null, or empty text, clears it."""

    site: Text | None = None
    route: Text | None = None
    model: Text | None = None
    service_minutes: float = Field(ABSENT, ge=0, le=fleet.LONGEST_SERVICE_MINUTES, description="0 ends it.")


@router.get("/machines", response_model=Page[Machine])  # type: ignore[valid-type]
def list_machines(database: Store, asked: Annotated[MachineFilters, Query()]) -> Response:
    with database.read() as connection:
        query = select(machines.c.name, machines.c.id).where(
            *machine_conditions(connection, asked.site, asked.route, asked.model),
            machines.c.retired_at.is_not(None) == asked.retired,
            machines.c.merged_into.is_(None),
        )
        ids = dict(connection.execute(asked.page_of(query, machines.c.id)).all())
        found = {each.name: each for each in fleet.read_machines(connection, machines.c.id.in_(ids.values()))}
    return page([(key, Machine.of(found[name])) for name, key in ids.items()], asked.limit)


@router.get("/coils", response_model=Page[CoilRow])
def list_coils(database: Store, asked: Annotated[CoilFilters, Query()]) -> Response:
    """Each coil's state, angle, home and age."""
    with database.read() as connection:
        query = select(coils.c.id, machines.c.name, *coils.c["slot", "side"]).join(machines)
        query = query.where(
            *coil_conditions(connection, machine=asked.machine, slot=asked.slot),
            *machine_conditions(connection, asked.site, asked.route),
            coils.c.retired_at.is_(None),
            machines.c.retired_at.is_(None),
        )
        ids = {row[1:]: row.id for row in connection.execute(asked.page_of(query, coils.c.id))}
        rows = coil_rows(connection, time.time(), coils.c.id.in_(ids.values()))
        found = {(each.machine, each.slot, each.side): each for each in rows}
    return page([(key, found[place]) for place, key in ids.items()], asked.limit)


@router.get("/machines/{machine:path}/coils", response_model=Page[CoilRow])
def list_its_coils(database: Store, machine: NameInPath, asked: Annotated[Paging, Query()]) -> Response:
    return list_coils(database, CoilFilters(machine=machine, **asked.model_dump()))


@router.get("/machines/{machine:path}", response_model=Machine)
def get_machine(database: Store, machine: NameInPath) -> Response:
    with database.read() as connection:
        [found] = fleet.read_machines(connection, machines.c.id == id_named(connection, machines, machine))
    return answer(Machine.of(found))


@router.patch("/machines/{machine:path}", response_model=Machine)
def update_machine(database: Store, caller: Caller, machine: NameInPath, change: MachineChange) -> Response:
    with database.read() as connection:
        id_named(connection, machines, machine)
    given = change.model_dump(include={"site", "route", "model"}, exclude_unset=True)
    facts = {key: text or "" for key, text in given.items()}
    if facts:
        fleet.update_machine(database, machine, create=False, by=change.by or caller, **facts)
    if change.service_minutes is not None:
        fleet.set_service(database, machine, change.service_minutes)
    return get_machine(database, machine)
