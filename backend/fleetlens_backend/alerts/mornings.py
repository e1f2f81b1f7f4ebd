"""The day's round as a message, for the technicians who ask for it."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from sqlalchemy import Connection, select

from fleetlens_backend.alerts.fitting import Message
from fleetlens_backend.alerts.queueing import Due
from fleetlens_backend.alerts.recipients import Address, Directory
from fleetlens_backend.alerts.wording import about_round
from fleetlens_backend.fleet.times import zone_named
from fleetlens_backend.store.tables.alerts import notices, technicians
from fleetlens_backend.vending.rounds import read_round

LATEST = timedelta(hours=4)  # a server that was down for longer lets that day's message go

_STATES = ("waiting", "sent", "unconfirmed", "withdrawn")  # naming them all lets the index serve


def due_rounds(connection: Connection, now: float) -> Iterator[Due]:
    if not connection.scalar(select(technicians.c.id).where(technicians.c.morning.is_not(None)).limit(1)):
        return
    for address in Directory(connection).by_id.values():
        if (began := _latest_morning(address, now)) and now < began.timestamp() + LATEST.total_seconds():
            topic = _topic(began)
            queued = select(notices.c.id).filter_by(topic=topic, address_id=address.id)
            if not connection.scalar(queued.where(notices.c.state.in_(_STATES)).limit(1)):
                yield Due(topic, to=address)


def round_message(
    connection: Connection, address: Address, topic: str, public_url: str | None, now: float
) -> Message | None:
    """None for an earlier day's. Someone with no route, such as a supervisor, gets the whole fleet's."""
    if (began := _latest_morning(address, now)) is None or topic != _topic(began):
        return None
    return about_round(read_round(connection, now, address.routes or None, now), address.routes, public_url)


def _latest_morning(address: Address, now: float) -> datetime | None:
    if not address.morning:
        return None
    zone = zone_named(address.timezone)
    today = datetime.combine(datetime.fromtimestamp(now, zone), time.fromisoformat(address.morning), zone)
    return today if today.timestamp() <= now else today - timedelta(days=1)


def _topic(morning: datetime) -> str:
    return f"round {morning.date()}"
