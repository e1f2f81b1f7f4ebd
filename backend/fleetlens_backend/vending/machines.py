"""Listing machines, and changing what is known of them."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, select

from fleetlens_backend.fleet.edits import note_edit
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
SEEN_DAYS = 7  # a weekly round keeps a machine known


@dataclass(frozen=True)
class Machine:
    name: str
    site: str | None
    route: str | None
    model: str | None
    service_until: float | None  # None unless it is in service mode now
    coils: int
    retired_at: float | None = None
    returned_at: float | None = None  # when it first reported after that


def seen_since(now: float) -> float:
    """A coil last seen before this is stale."""
    return now - SEEN_DAYS * 86_400


def list_machines(
    database: Database, *, site: str | None = None, route: str | None = None, retired: bool = False
) -> list[Machine]:
    with database.read() as connection:
        found = read_machines(connection, machines.c.retired_at.is_not(None) == retired)
    return [each for each in found if is_named(each.site, site) and is_named(each.route, route)]


def read_machines(connection: Connection, *conditions: ColumnElement[bool]) -> list[Machine]:
    """In order of name, the retired included."""
    count = select(func.count()).where(coils.c.machine_id == machines.c.id, coils.c.retired_at.is_(None))
    query = select(
        *machines.c["name", "site", "route", "model"],
        case((machines.c.service_until > time.time(), machines.c.service_until)),
        count.scalar_subquery(),
        *machines.c["retired_at", "returned_at"],
    ).where(machines.c.merged_into.is_(None), *conditions)
    return [Machine(*tuple[Any, ...](row)) for row in connection.execute(query.order_by(machines.c.name))]


def set_service(database: Database, machine: str, minutes: float | None) -> float | None:
    """Hold a machine's alerts for some minutes, or with None stop holding them. Returns when that ends."""
    if minutes is not None and not 0 <= minutes <= LONGEST_SERVICE_MINUTES:
        raise FleetlensError(f"service mode lasts from 0 to {LONGEST_SERVICE_MINUTES} minutes (30 days)")
    now = time.time()
    until = now + 60 * minutes if minutes else None
    with database.write() as connection:
        its = machines.update().filter_by(id=known_id(connection, machines, machine))
        if until:
            connection.execute(its.values(service_from=now, service_until=until))
        else:  # the end stays on record, so that what is still wrong is then sent
            connection.execute(its.where(machines.c.service_until > now).values(service_until=now))
    return until


def update_machine(
    database: Database,
    machine: str,
    *,
    site: str | None = None,
    route: str | None = None,
    model: str | None = None,
    create: bool = False,
    by: str = "Operator",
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
        if values or create:
            vouched = {"listed": True} if create else {}
            connection.execute(machines.update().filter_by(id=machine_id).values(values | vouched))
            words = ", ".join(f"{key} {text or 'cleared'}" for key, text in values.items())
            note_edit(connection, by, "machine", machine_id, "changed", words or "listed")
        rejudge(connection, [machine_id])  # another model may have another rule


def is_not_in_service(now: float) -> ColumnElement[bool]:
    """True also where a join found no machine."""
    return func.coalesce(machines.c.service_until, 0) <= now
