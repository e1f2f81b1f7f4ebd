"""The receivers of events, and how far along the log each one is."""

import logging
import time
from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection, select

from fleetlens_backend.alerts.channels import Outcome, channel_name
from fleetlens_backend.alerts.delivery import Senders
from fleetlens_backend.alerts.event_log import events_after, kept_ids
from fleetlens_backend.alerts.notices import record_health
from fleetlens_backend.alerts.posting import new_secret, post_events
from fleetlens_backend.store.database import upsert
from fleetlens_backend.store.tables.alerts import receivers, signing_key
from fleetlens_backend.store.tables.logs import events

RECEIVER = "--events"
AT_ONCE = 100

log = logging.getLogger(__name__)


class EventQueue:
    """The events that one receiver has yet to take. None is sent before the one ahead of it is taken."""

    def __init__(self, receiver_id: int, url: str) -> None:
        self.key, self.name = (RECEIVER, receiver_id), f"{RECEIVER} at {channel_name(url)}"
        self._id, self._url = receiver_id, url

    def send_some(self, senders: Senders, failing: bool) -> Outcome | None:
        with senders.read() as connection:
            after = connection.execute(select(receivers.c.sent_through).filter_by(id=self._id)).scalar_one()
            waiting = events_after(connection, after, 1 if failing else AT_ONCE)
            secret = connection.scalar(select(signing_key.c.secret))
        if not waiting:
            return None
        bodies = [(str(event.id), msgspec.json.encode(event)) for event in waiting]
        outcome = senders.process.submit(post_events, self._url, secret, bodies).result()

        def record(connection: Connection) -> None:
            through = max(map(int, outcome.reached), default=after)
            connection.execute(receivers.update().filter_by(id=self._id).values(sent_through=through))
            record_health(connection, receivers, self._id, outcome.error, time.time())

        senders.record(record)
        return Outcome(outcome.error)


def event_queues(connection: Connection, urls: Sequence[str]) -> list[EventQueue]:
    if not urls:
        return []
    behind = receivers.c.url.in_(urls) & (receivers.c.sent_through < kept_ids(connection)[1])
    return [EventQueue(*row) for row in connection.execute(select(*receivers.c["id", "url"]).where(behind))]


def set_receivers(connection: Connection, urls: Sequence[str], secret: str | None) -> None:
    """A new receiver starts from now. One that is left out keeps its place, in case that was a slip."""
    known, newest = set(connection.scalars(select(receivers.c.url))), kept_ids(connection)[1]
    for url in dict.fromkeys(urls).keys() - known:
        connection.execute(receivers.insert().values(url=url, sent_through=newest))
    left_out = receivers.update().where(receivers.c.url.not_in(urls), receivers.c.error.is_not(None))
    connection.execute(left_out.values(error=None, failing_since=None))
    if urls:
        signing_secret(connection, secret)


def signing_secret(connection: Connection, chosen: str | None = None) -> str:
    """The one in force, which is made when first needed, or replaced by the one `chosen`."""
    fresh = upsert(connection, signing_key).values(id=1, secret=chosen or new_secret())
    kept = fresh.excluded.secret if chosen else signing_key.c.secret
    connection.execute(fresh.on_conflict_do_update(index_elements=["id"], set_={"secret": kept}))
    return str(connection.scalar(select(signing_key.c.secret)))


def drop_events(connection: Connection, through: int) -> None:
    """Delete the oldest events, even those that a dead receiver never took."""
    failing = select(receivers.c.url).where(
        receivers.c.sent_through < through, receivers.c.error.is_not(None)
    )
    for url in connection.scalars(failing):
        log.warning("Events up to %d were dropped before %s took them.", through, channel_name(url))
    connection.execute(events.delete().where(events.c.id <= through))
