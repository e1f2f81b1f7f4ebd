"""Listing machines, and changing what is known of them."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from fleetlens_backend.fleet.names import (
    is_named,
    known_id,
    name_or_none,
)
from fleetlens_backend.fleet.sites import site_as_known
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.names import id_of
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.rules import rejudge
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name

LONGEST_SERVICE_MINUTES = 30 * 24 * 60


@dataclass(frozen=True)
class Machine:
    name: str
    site: str | None
    route: str | None
    model: str | None
    service_until: float | None  # None unless it is in service mode now
    coils: int


def list_machines(database: Database, *, site: str | None = None, route: str | None = None) -> list[Machine]:
    count = select(func.count()).where(coils.c.machine_id == machines.c.id).scalar_subquery()
    query = select(machines, count.label("coils")).order_by(machines.c.name)
    now = time.time()
    with database.read() as connection:
        return [
            Machine(name, at, on, model, until if until and until > now else None, coil_count)
            for _, name, at, on, model, until, coil_count in connection.execute(query)
            if is_named(at, site) and is_named(on, route)
        ]


def set_service(database: Database, machine: str, minutes: float | None) -> float | None:
    """Hold a machine's alerts for some minutes, or with None stop holding them. Returns when that ends."""
    if minutes is not None and not 0 <= minutes <= LONGEST_SERVICE_MINUTES:
        raise FleetlensError(f"service mode lasts from 0 to {LONGEST_SERVICE_MINUTES} minutes (30 days)")
    until = time.time() + 60 * minutes if minutes else None
    with database.write() as connection:
        machine_id = known_id(connection, machines, machine)
        connection.execute(machines.update().filter_by(id=machine_id).values(service_until=until))
    return until


def update_machine(
    database: Database,
    machine: str,
    *,
    site: str | None = None,
    route: str | None = None,
    model: str | None = None,
    create: bool = False,
) -> None:
    """What is None stays as it is; what is empty is cleared."""
    given = {"site": site, "route": route, "model": model}
    values = {key: name_or_none(text, key) for key, text in given.items() if text is not None}
    with database.write() as connection:
        if create:
            machine_id = id_of(connection, machines, check_name(machine, "a machine's name"))
        else:
            machine_id = known_id(connection, machines, machine)
        if site and values["site"]:
            values["site"] = site_as_known(connection, site) or values["site"]
        if values:
            connection.execute(machines.update().filter_by(id=machine_id).values(values))
        rejudge(connection, [machine_id])  # another model may have another rule


def is_not_in_service(now: float) -> ColumnElement[bool]:
    """True also where a join found no machine."""
    return func.coalesce(machines.c.service_until, 0) <= now
