"""The thread that watches, queues and dispatches alerts."""

import logging
import threading
import time
from collections.abc import Callable

from sqlalchemy import Connection, select

from fleetlens_backend.alerts import channels
from fleetlens_backend.alerts.delivery import Senders
from fleetlens_backend.alerts.queueing import find_due, queue
from fleetlens_backend.alerts.recipients import set_addresses
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.watch import Changes, SilenceWatch, look_at_grades, look_at_scans
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_backend.store.tables.alerts import addresses

POLL_SECONDS = 0.5
REST_SECONDS = 0.02  # between rounds, however often it is woken
STALL_SECONDS = 15  # after a longer gap between rounds, heartbeats may have been missed too
SILENCE_EVERY, GRADES_EVERY = 1.0, 20.0

log = logging.getLogger(__name__)


class Alerter:
    """Run one for each database, in the backend that holds the lease."""

    def __init__(self, database: Database, settings: AlertSettings) -> None:
        self._database, self._settings = database, settings
        self._woken = threading.Event()
        self._senders = Senders(database, settings.public_url, self._woken.set)
        self._silence = SilenceWatch(settings.reconnect_grace, time.time())
        self._last_round = self._silence_at = self._grades_at = 0.0
        self._has_addresses = False  # whether those from --notify are in the database
        self._is_warm = False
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
                    self._silence.start_over(time.time())
                # However long the queue, most of the processor stays with ingest.
                stop.wait(min(POLL_SECONDS, max(REST_SECONDS, 4 * (time.thread_time() - started))))
                if not stop.is_set():
                    self._woken.wait(POLL_SECONDS)
        finally:
            self._senders.close()

    def _round(self, now: float) -> None:
        if not self._has_addresses:
            with self._database.write() as connection:
                set_addresses(connection, None, self._settings.notify, now)
            self._has_addresses = True
        if abs(now - self._last_round) > STALL_SECONDS:
            self._silence.start_over(now)
        self._last_round = now
        if abs(now - self._silence_at) >= SILENCE_EVERY:
            self._silence_at = now
            self._watch(self._silence.look, now)
            self._warm_up_if_needed()

        # Looking first keeps an idle alerter out of the writers' queue.
        with self._database.read() as connection:
            anything_due = bool(find_due(connection, self._settings, now))
        if anything_due:
            with self._database.write() as connection:
                queue(connection, find_due(connection, self._settings, now), now)
        self._senders.dispatch(now)

        if abs(now - self._grades_at) >= GRADES_EVERY:
            self._grades_at = now
            self._watch(look_at_grades, now)
            self._watch(look_at_scans, now)

    def _watch(self, look: Callable[[Connection, float], Changes], now: float) -> None:
        with self._database.read() as connection:
            changes = look(connection, now)
        if changes:
            with self._database.write() as connection:
                changes.apply(connection, now)

    def _warm_up_if_needed(self) -> None:
        """A server with no address is spared Apprise's 40 MB."""
        if self._is_warm:
            return
        with self._database.read() as connection:
            has_any = connection.scalar(select(addresses.c.id).limit(1)) is not None
        if has_any or self._settings.notify:
            channels.warm_up()
            self._is_warm = True
