"""Sites, and the time zone that each keeps."""

from sqlalchemy import Connection, select, union

from fleetlens_backend.fleet.names import is_named
from fleetlens_backend.fleet.times import zone_named
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.tables.fleet import lines, machines, sites
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name


def list_sites(database: Database) -> dict[str, str | None]:
    """Each site, with its time zone if it has one."""
    with database.read() as connection:
        zones = {row.name: row.timezone for row in connection.execute(select(sites))}
        return {name: zones.get(name) for name in sorted(site_names(connection))}


def set_site_timezone(database: Database, site: str, timezone: str | None) -> bool:
    """With no zone, the site keeps the server's time. Returns whether the site was known."""
    zone = str(zone_named(timezone)) if timezone else None
    with database.write() as connection:
        known = site_as_known(connection, site)
        site = known or check_name(site, "a site")
        connection.execute(sites.delete().filter_by(name=site))
        if zone:
            connection.execute(sites.insert().values(name=site, timezone=zone))
        announce_change(connection)
    return known is not None


def known_site(connection: Connection, site: str) -> str:
    if known := site_as_known(connection, site):
        return known
    raise FleetlensError(f"there is no site {site!r}: see `fleetlens site list`")


def site_as_known(connection: Connection, site: str) -> str | None:
    names = site_names(connection)
    return site if site in names else next((name for name in sorted(names) if is_named(name, site)), None)


def site_names(connection: Connection) -> set[str]:
    query = union(select(machines.c.site), select(lines.c.site), select(sites.c.name))
    return set(filter(None, connection.scalars(query)))
