"""Changing what is known of machines, sites and lines."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, Table, func, select, union

from fleetlens_backend.rules import rejudge
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.names import id_of
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines, sites
from fleetlens_backend.times import zone_named
from fleetlens_broker.errors import FleetlensError
from fleetlens_broker.readings import check_name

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
            if _matches(at, site) and _matches(on, route)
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
    values = {key: _name_or_none(text, key) for key, text in given.items() if text is not None}
    with database.write() as connection:
        if create:
            machine_id = id_of(connection, machines, check_name(machine, "a machine's name"))
        else:
            machine_id = known_id(connection, machines, machine)
        if site and values["site"]:
            values["site"] = _spelt_as_known(connection, site) or values["site"]
        if values:
            connection.execute(machines.update().filter_by(id=machine_id).values(values))
        rejudge(connection, [machine_id])  # another model may have another rule


def list_sites(database: Database) -> dict[str, str | None]:
    """Each site, with its time zone if it has one."""
    with database.read() as connection:
        zones = {row.name: row.timezone for row in connection.execute(select(sites))}
        return {name: zones.get(name) for name in sorted(site_names(connection))}


def set_site_timezone(database: Database, site: str, timezone: str | None) -> bool:
    """With no zone, the site keeps the server's time. Returns whether the site was known."""
    zone = str(zone_named(timezone)) if timezone else None
    with database.write() as connection:
        known = _spelt_as_known(connection, site)
        site = known or check_name(site, "a site")
        connection.execute(sites.delete().filter_by(name=site))
        if zone:
            connection.execute(sites.insert().values(name=site, timezone=zone))
        announce_change(connection)
    return known is not None


def list_lines(database: Database) -> dict[str, str | None]:
    """Each line, with its site if it has one."""
    with database.read() as connection:
        return {row.name: row.site for row in connection.execute(select(lines).order_by(lines.c.name))}


def set_line_site(database: Database, line: str, site: str | None) -> None:
    """Say where a line is, adding the line if it is new."""
    line = register(database, "line", line)
    with database.write() as connection:
        site = _spelt_as_known(connection, site or "") or _name_or_none(site or "", "site")
        connection.execute(lines.update().filter_by(name=line).values(site=site))
        announce_change(connection)


def register(database: Database, kind: Literal["machine", "line"], name: str) -> str:
    """A typed name as the server already spells it. One that it has never heard of is added."""
    table, name = machines if kind == "machine" else lines, check_name(name, f"a {kind}'s name")
    with database.write() as connection:
        if (found := id_if_known(connection, table, name)) is None:
            found = id_of(connection, table, name)
            announce_change(connection)
        return str(connection.scalar(select(table.c.name).filter_by(id=found)))


def unknown_routes(database: Database, routes: Sequence[str]) -> list[str]:
    """Those that are neither a machine's route nor a line, and so may be mistyped."""
    with database.read() as connection:
        names = connection.scalars(union(select(machines.c.route), select(lines.c.name)))
        known = {name.casefold() for name in names if name}
    return [route for route in routes if route.casefold() not in known]


def known_id(connection: Connection, table: Table, name: str) -> int:
    """The id of a machine or line that must exist. Letter case is forgiven where that leaves no doubt."""
    what = table.name.removesuffix("s")
    check_name(name, f"a {what}'s name")
    for match in (table.c.name == name, func.lower(table.c.name) == name.strip().lower()):
        if len(ids := connection.scalars(select(table.c.id).where(match).limit(2)).all()) == 1:
            return int(ids[0])
    raise FleetlensError(f"there is no {what} {name!r}: see `fleetlens {what} list`")


def id_if_known(connection: Connection, table: Table, name: str) -> int | None:
    """As `known_id`, but None for a name that nobody has heard of."""
    try:
        return known_id(connection, table, name)
    except FleetlensError:
        return None


def known_site(connection: Connection, site: str) -> str:
    if known := _spelt_as_known(connection, site):
        return known
    raise FleetlensError(f"there is no site {site!r}: see `fleetlens site list`")


def _spelt_as_known(connection: Connection, site: str) -> str | None:
    names = site_names(connection)
    return site if site in names else next((name for name in sorted(names) if _matches(name, site)), None)


def site_names(connection: Connection) -> set[str]:
    query = union(select(machines.c.site), select(lines.c.site), select(sites.c.name))
    return set(filter(None, connection.scalars(query)))


def _matches(name: str | None, wanted: str | None) -> bool:
    return wanted is None or (name or "").casefold() == wanted.strip().casefold()


def _name_or_none(text: str, what: str) -> str | None:
    return check_name(text, f"a {what}") if text.strip() else None
