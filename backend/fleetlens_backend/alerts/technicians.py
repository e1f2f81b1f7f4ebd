"""The people who are told of faults."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from fleetlens_backend.alerts import channels
from fleetlens_backend.alerts.fitting import Message
from fleetlens_backend.alerts.notices import record_health
from fleetlens_backend.alerts.quiet import QuietHours, time_of_day
from fleetlens_backend.alerts.recipients import CATCH_ALL, LOG, Address, Directory, set_addresses
from fleetlens_backend.fleet.times import zone_named
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables import alerts as tables
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name

_TEST = Message("Fleetlens test", "This is a test. Alerts from Fleetlens will arrive here.")


@dataclass(frozen=True)
class Technician:
    name: str
    routes: tuple[str, ...] = ()  # and lines
    channels: tuple[str, ...] = ()  # the addresses, without their secrets
    quiet_hours: str | None = None
    timezone: str | None = None
    supervisor: bool = False
    morning: str | None = None  # when they get the day's round

    @property
    def zone(self) -> str:
        """What to show beside their hours."""
        return self.timezone or f"server time ({datetime.now(zone_named(None)):%Z})"

    @property
    def unreachable(self) -> str | None:
        """Why no alert can reach them, if none can."""
        if not self.channels:
            return f"{self.name} has no address, and so will be told nothing."
        if not (self.routes or self.supervisor):
            return f"{self.name} has no route and is no supervisor, and so will be told nothing."
        return None


@dataclass(frozen=True)
class Trial:
    """What became of a test message."""

    recipient: str
    channel: str
    error: str | None


def list_technicians(database: Database) -> list[Technician]:
    with database.read() as connection:
        urls = _urls(connection)
        rows = connection.execute(select(tables.technicians)).all()
    return sorted((_technician(row, urls[row.id]) for row in rows), key=lambda each: each.name.casefold())


def save_technician(
    database: Database,
    name: str,
    *,
    routes: Sequence[str] | None = None,
    addresses: Sequence[str] | None = None,
    quiet_hours: str | None = None,
    timezone: str | None = None,
    supervisor: bool | None = None,
    morning: str | None = None,
) -> Technician:
    """Add or change a technician. What is None stays as it is; what is empty is cleared."""
    columns = checked_columns(routes, quiet_hours, timezone, supervisor, morning)
    urls = None if addresses is None else [url.strip() for url in addresses if url.strip()]
    for url in urls or ():
        channels.check_address(url)
    with database.write() as connection:
        return TechnicianIndex(connection).save(check_name(name, "a technician's name"), columns, urls)


def add_address(database: Database, name: str, url: str) -> Technician:
    """Give a technician one more address. One that they have already changes nothing."""
    channels.check_address(url := url.strip())
    with database.write() as connection:
        index = TechnicianIndex(connection)
        return index.add(index.named(name).name, {}, (), [url])


def remove_address(database: Database, name: str, channel: str) -> Technician:
    """Take away one address, given whole or as it is shown. One that is gone already changes nothing."""
    with database.write() as connection:
        index = TechnicianIndex(connection)
        name = index.named(name).name
        kept = [
            url for url in index.urls_of(name) if channel.strip() not in (url, channels.channel_name(url))
        ]
        return index.save(name, {}, kept)


def remove_technician(database: Database, name: str) -> None:
    """Whatever still waited for them alone goes to whoever is next."""
    with database.write() as connection:
        technician_id = TechnicianIndex(connection).id_of(name)
        set_addresses(connection, technician_id, [], time.time())
        connection.execute(tables.technicians.delete().filter_by(id=technician_id))


def send_test(
    database: Database, target: str | None = None, notify: Sequence[str] | None = None
) -> list[Trial]:
    """Send a message now to a technician, to an address, or with None to every address.

    `notify` stands in for the catch-all addresses that the server last started with.
    """
    if target and "://" in target:
        return [_try(database, _unsaved(target, "This address"))]
    with database.read() as connection:
        chosen = [each for each in Directory(connection).by_id.values() if each is not LOG]
        if target:
            name = TechnicianIndex(connection).named(target).name
            chosen = [each for each in chosen if each.recipient == name]
    if notify and not target:
        chosen = [each for each in chosen if each.recipient != CATCH_ALL or each.url in notify]
        chosen += [_unsaved(url, CATCH_ALL) for url in notify if all(url != each.url for each in chosen)]
    if not chosen:
        whose = f"{target} has" if target else "there is"
        raise FleetlensError(
            f"{whose} no address: add one with `fleetlens technician add NAME --address URL`"
        )
    return [_try(database, address) for address in chosen]


def checked_columns(
    routes: Sequence[str] | None,
    quiet_hours: str | None,
    timezone: str | None,
    supervisor: bool | None,
    morning: str | None = None,
) -> dict[str, Any]:
    """The details that were given, as they are stored."""
    columns: dict[str, Any] = {}
    if routes is not None:
        columns["routes"] = list(
            dict.fromkeys(check_name(each, "a route") for each in routes if each.strip())
        )
    if quiet_hours is not None:
        columns["quiet_hours"] = str(QuietHours.parse(quiet_hours)) if quiet_hours.strip() else None
    if timezone is not None:
        columns["timezone"] = str(zone_named(timezone)) if timezone.strip() else None
    if supervisor is not None:
        columns["supervisor"] = supervisor
    if morning is not None:
        columns["morning"] = f"{time_of_day(morning):%H:%M}" if morning.strip() else None
    return columns


class TechnicianIndex:
    """The technicians as a transaction first finds them. Names match in any letter case."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._rows = {row.name.casefold(): row for row in connection.execute(select(tables.technicians))}
        self._urls = _urls(connection)

    def find(self, name: str) -> Technician | None:
        row = self._rows.get(name.strip().casefold())
        return _technician(row, self._urls[row.id]) if row else None

    def named(self, name: str) -> Technician:
        if found := self.find(name):
            return found
        shown = channels.channel_name(name) if "@" in name else repr(name)  # an address, mistyped?
        raise FleetlensError(f"there is no technician {shown}: see `fleetlens technician list`")

    def id_of(self, name: str) -> int:
        return int(self._rows[self.named(name).name.casefold()].id)

    def urls_of(self, name: str) -> list[str]:
        return self._urls[self.id_of(name)] if self.find(name) else []

    def add(
        self,
        name: str,
        columns: dict[str, Any],
        routes: Sequence[str],
        urls: Sequence[str],
        dry_run: bool = False,
    ) -> Technician:
        """As `save`, but the routes and addresses join those that they have."""
        known = {route.casefold(): route for route in (self.find(name) or Technician(name)).routes}
        for route in routes:
            known.setdefault(route.casefold(), route)
        columns = columns | checked_columns(list(known.values()), None, None, None)
        return (self.as_saved if dry_run else self.save)(name, columns, [*self.urls_of(name), *urls])

    def as_saved(self, name: str, columns: dict[str, Any], urls: Sequence[str] | None) -> Technician:
        """What `save` would make of a technician."""
        changed = replace(self.find(name) or Technician(name), **columns)
        names = changed.channels if urls is None else _channel_names(urls)
        return replace(changed, routes=tuple(changed.routes), channels=names)

    def save(self, name: str, columns: dict[str, Any], urls: Sequence[str] | None) -> Technician:
        table = tables.technicians
        if self.find(name):
            technician_id = self.id_of(name)
            if columns:
                self._connection.execute(table.update().filter_by(id=technician_id).values(columns))
        else:
            insert = table.insert().values({"name": name, "routes": [], "supervisor": False} | columns)
            technician_id = self._connection.execute(insert.returning(table.c.id)).scalar_one()
        if urls is not None:
            set_addresses(self._connection, technician_id, urls, time.time())
        return self.as_saved(name, columns, urls)


def _unsaved(url: str, recipient: str) -> Address:
    channels.check_address(url)
    return Address(-1, recipient, channels.channel_name(url), url)


def _try(database: Database, address: Address) -> Trial:
    error = channels.send(address.url, _TEST).error
    with database.write() as connection:
        record_health(connection, tables.addresses, address.id, error, time.time())
    return Trial(address.recipient, address.channel, error)


def _urls(connection: Connection) -> defaultdict[int, list[str]]:
    urls = defaultdict(list)
    for row in connection.execute(select(tables.addresses)):
        urls[row.technician_id].append(row.url)
    return urls


def _channel_names(urls: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(map(channels.channel_name, set(urls))))


def _technician(row: Any, urls: Sequence[str]) -> Technician:
    return Technician(
        row.name,
        tuple(row.routes),
        _channel_names(urls),
        row.quiet_hours,
        row.timezone,
        row.supervisor,
        row.morning,
    )
