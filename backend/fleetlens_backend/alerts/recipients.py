"""The addresses, and which of them hear of what."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from fleetlens_backend.alerts.channels import channel_name
from fleetlens_backend.alerts.quiet import QuietHours
from fleetlens_backend.fleet.times import zone_named
from fleetlens_backend.store.tables.alerts import addresses, notices, technicians

CATCH_ALL = "--notify"


@dataclass(frozen=True)
class Address:
    id: int
    recipient: str
    channel: str
    url: str = field(default="", repr=False)
    quiet_hours: str | None = None
    timezone: str | None = None
    routes: tuple[str, ...] = ()
    morning: str | None = None

    def is_quiet(self, now: float) -> bool:
        if not self.quiet_hours:
            return False
        return QuietHours.parse(self.quiet_hours).cover(now, zone_named(self.timezone))


LOG = Address(0, "Nobody", "the server's log")


class Directory:
    """Every address, as it stood when this was made."""

    def __init__(self, connection: Connection) -> None:
        self.by_id = {LOG.id: LOG}
        self._by_route: defaultdict[str, list[Address]] = defaultdict(list)
        self._supervisors: list[Address] = []
        self._catch_all: list[Address] = []
        query = select(addresses.c.id.label("address_id"), addresses.c.url, technicians)
        for row in connection.execute(query.select_from(addresses.outerjoin(technicians))):
            address = self.by_id[row.address_id] = Address(
                row.address_id,
                row.name or CATCH_ALL,
                channel_name(row.url),
                row.url,
                row.quiet_hours,
                row.timezone,
                tuple(row.routes or ()),
                row.morning,
            )
            for route in row.routes or ():
                self._by_route[route.casefold()].append(address)
            if row.supervisor:
                self._supervisors.append(address)
            if row.name is None:
                self._catch_all.append(address)

    def tells_nobody(self) -> bool:
        return not (self._by_route or self._catch_all or self._supervisors)

    def owners(self, route: str | None) -> list[Address]:
        """Who hears first. `route` may be the name of a line."""
        return _distinct(self._owners(route))

    def next_in_line(self, route: str | None) -> list[Address]:
        """Who hears when the owners do not answer. With nobody above them, they are reminded."""
        return _distinct(self._supervisors or self._catch_all) or self.owners(route)

    def operator_urls(self, notify: Sequence[str]) -> list[str]:
        """Who hears that the server itself cannot work: every technician, if that is nobody's job."""
        everyone = [
            each.url for each in self.by_id.values() if each is not LOG and each not in self._catch_all
        ]
        return [*notify, *(each.url for each in self._supervisors)] or everyone

    def is_only_for(self, address: Address, route: str | None, technician: str) -> bool:
        """Whether this technician is the route's one owner who reads that address."""
        readers = {each.recipient.casefold() for each in self._owners(route) if each.url == address.url}
        return readers == {technician.casefold()}

    def _owners(self, route: str | None) -> list[Address]:
        owners = self._by_route.get(route.casefold()) if route else None
        return owners or self._catch_all or self._supervisors or [LOG]


def _distinct(candidates: Iterable[Address]) -> list[Address]:
    """Technicians who share a chat room get one message there."""
    return list({(each.url, each.quiet_hours, each.timezone): each for each in candidates}.values())


def set_addresses(connection: Connection, technician_id: int | None, urls: Sequence[str], now: float) -> None:
    """Make these the addresses of a technician, or with None the catch-all ones."""
    theirs = select(addresses.c.url, addresses.c.id).where(addresses.c.technician_id == technician_id)
    known = {row.url: row.id for row in connection.execute(theirs)}
    for url in dict.fromkeys(urls):
        if known.pop(url, None) is None:
            connection.execute(addresses.insert().values(technician_id=technician_id, url=url))
    for address_id in known.values():
        unsent = notices.update().filter_by(state="waiting", address_id=address_id)
        connection.execute(unsent.values(state="withdrawn", ended_at=now))  # `handover` finds who is next
        connection.execute(addresses.delete().where(addresses.c.id == address_id))
