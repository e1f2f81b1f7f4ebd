"""The thread that watches, queues and dispatches alerts and events."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection, select

from fleetlens_backend.alerts.delivery import Senders
from fleetlens_backend.alerts.due_incidents import (
    incidents_after_service,
    new_incidents,
    unanswered_incidents,
)
from fleetlens_backend.alerts.due_troubles import new_troubles, troubles_after_service
from fleetlens_backend.alerts.event_log import expired_through
from fleetlens_backend.alerts.first_sight import newly_seen, note_seen
from fleetlens_backend.alerts.handover import HandoverWatch, hand_over
from fleetlens_backend.alerts.mornings import due_rounds
from fleetlens_backend.alerts.notices import notice_queues
from fleetlens_backend.alerts.queueing import Due, queue
from fleetlens_backend.alerts.receivers import drop_events, event_queues, set_receivers
from fleetlens_backend.alerts.recipients import set_addresses
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.watch import (
    BrokerWatch,
    Changes,
    look_at_grades,
    look_at_scans,
    look_at_silence,
)
from fleetlens_backend.fleet.clock_steps import SLACK_SECONDS, pull_back, stamps_ahead
from fleetlens_backend.packing.upkeep import look_after_lots
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_backend.store.tables.alerts import addresses

POLL_SECONDS = 0.5
REST_SECONDS = 0.02  # between rounds, however often it is woken
STALL_SECONDS = 15  # after a longer gap between rounds, the broker may not have been away for all of it
OFTEN, SELDOM = 1.0, 20.0
CHORE_SHARE = 0.01  # a chore that takes more of the interpreter's time than this is done less often

Found = TypeVar("Found")

log = logging.getLogger(__name__)


def find_due(connection: Connection, settings: AlertSettings, now: float) -> list[Due]:
    return [
        *new_incidents(connection, settings, now),
        *incidents_after_service(connection, now),
        *new_troubles(connection, settings, now),
        *troubles_after_service(connection, now),
    ]


def find_reminders(connection: Connection, settings: AlertSettings, now: float) -> list[Due]:
    return [*unanswered_incidents(connection, settings, now), *due_rounds(connection, now)]


class Alerter:
    """Run one for each database, in the backend that holds the lease. Make it before ingest starts."""

    def __init__(self, database: Database, settings: AlertSettings) -> None:
        self._database, self._settings = database, settings
        self._woken = threading.Event()
        self._senders = Senders(database, self._woken.set)
        self._broker, self._handovers = BrokerWatch(time.time()), HandoverWatch()
        self._last_round = time.time()
        self._due_at: dict[Callable[[float], None], float] = {}
        # What was being written as the clock was put right arrives later, so it is checked more than once.
        self._clock_checks = 1
        self._is_warm = False
        with database.write() as connection:
            set_addresses(connection, None, settings.notify, time.time())
            set_receivers(connection, settings.events, settings.events_secret)
        self._warm_up_if_needed()

    def wake(self) -> None:
        """Note that something was raised. If that has to wait anyway, the next poll is soon enough."""
        if self._settings.wait < POLL_SECONDS:
            self._woken.set()

    def run(self, stop: threading.Event) -> None:
        failing = False
        try:
            while not stop.is_set():
                self._woken.clear()
                started = time.thread_time()
                try:
                    self._round(time.time())
                    failing = False
                except DatabaseUnavailable as error:
                    if not failing:
                        log.warning("Alerts are waiting for the database: %s", error)
                    failing = True
                    self._broker.start_over(time.time())
                # However long the queue, most of the processor stays with ingest.
                stop.wait(min(POLL_SECONDS, max(REST_SECONDS, 4 * (time.thread_time() - started))))
                if not stop.is_set():
                    self._woken.wait(POLL_SECONDS)
        finally:
            self._senders.close()

    def _round(self, now: float) -> None:
        if not -SLACK_SECONDS < now - self._last_round < STALL_SECONDS:
            self._broker.start_over(now)
        if now < self._last_round - SLACK_SECONDS:
            self._clock_checks = 5
        self._last_round = now
        self._chore(self._watch_often, OFTEN, now)
        self._chore(self._hand_over, OFTEN, now)
        self._queue(find_due, now)
        with self._database.read() as connection:
            alerts = notice_queues(connection, self._settings.public_url, now)
            events = event_queues(connection, self._settings.events)
        self._senders.dispatch([*alerts, *events])
        self._chore(self._watch_seldom, SELDOM, now)

    def _watch_often(self, now: float) -> None:
        if self._clock_checks:
            self._act(partial(stamps_ahead, now=now), partial(pull_back, now=now))
            self._clock_checks -= 1
        self._watch(self._broker.look, now)
        self._watch(look_at_silence, now)
        self._queue(find_reminders, now)
        look_after_lots(self._database, now)
        self._warm_up_if_needed()

    def _hand_over(self, now: float) -> None:
        self._act(self._handovers.look, partial(hand_over, now=now))

    def _watch_seldom(self, now: float) -> None:
        self._watch(look_at_grades, now)
        self._watch(look_at_scans, now)
        self._act(newly_seen, partial(note_seen, now=now))
        self._act(partial(expired_through, now=now), drop_events)

    def _act(
        self, look: Callable[[Connection], Found | None], change: Callable[[Connection, Found], None]
    ) -> None:
        """Looking first keeps an idle alerter out of the writers' queue."""
        with self._database.read() as connection:
            found = look(connection)
        if found:
            with self._database.write() as connection:
                change(connection, found)

    def _watch(self, look: Callable[[Connection, float], Changes], now: float) -> None:
        self._act(lambda connection: look(connection, now), lambda connection, it: it.apply(connection, now))

    def _queue(self, find: Callable[[Connection, AlertSettings, float], list[Due]], now: float) -> None:
        # Whatever changes between the look and the write is caught when the message is worded.
        self._act(lambda connection: find(connection, self._settings, now), partial(queue, now=now))

    def _chore(self, work: Callable[[float], None], every: float, now: float) -> None:
        if time.monotonic() >= self._due_at.get(work, 0):
            started = time.thread_time()
            work(now)
            rest = min((time.thread_time() - started) / CHORE_SHARE, 5 * every)
            self._due_at[work] = time.monotonic() + max(every, rest)

    def _warm_up_if_needed(self) -> None:
        """A server with no address is spared the sending process."""
        if self._is_warm:
            return
        with self._database.read() as connection:
            has_any = connection.scalar(select(addresses.c.id).limit(1)) is not None
        if has_any or self._settings.events:
            self._senders.process.warm_up()
            self._is_warm = True
