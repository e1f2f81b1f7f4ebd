"""Telling the operator that the database cannot be written, without writing to it."""

import logging
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from fleetlens_backend.alerts import channels
from fleetlens_backend.alerts.delivery import retries
from fleetlens_backend.alerts.fitting import Message
from fleetlens_backend.alerts.recipients import Directory
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.wording import about_outage
from fleetlens_backend.store.database import Database, DatabaseUnavailable

LOOK_SECONDS = 0.2
PATIENCE_SECONDS = 60.0  # a restart of PostgreSQL is no news; a full disk is told at once
OVER_AFTER_SECONDS = 45.0  # on a full disk small writes go on succeeding, so one success ends nothing
REMIND_SECONDS = 6 * 3600.0
NEWS_AGAIN_SECONDS = 900.0  # after this long without a failure, the next is told at once
ADDRESSES_EVERY = 10.0

_FULL = re.compile(r"is full|no space left|disk i/o error|quota exceeded|file too large", re.I)

log = logging.getLogger(__name__)


class OutageAlarm:
    """Keeps the addresses in memory, as the database may not be readable either. Ignores quiet hours."""

    def __init__(self, database: Database, settings: AlertSettings, error: Callable[[], str | None]) -> None:
        self._database, self._settings, self._error = database, settings, error
        self._urls = list(settings.notify)
        self._told_at: dict[str, float] = {}
        self._reached: dict[str, frozenset[str]] = {}
        self._retries = retries()

    def run(self, stop: threading.Event) -> None:
        began = failed_at = read_at = -float("inf")
        while not stop.wait(LOOK_SECONDS):
            now, error = time.monotonic(), self._error()
            begins = error is not None and now > failed_at + OVER_AFTER_SECONDS
            if begins or now > read_at + ADDRESSES_EVERY:
                read_at = now
                self._read_addresses()
            if error is None:
                continue
            if now > failed_at + NEWS_AGAIN_SECONDS:
                self._told_at.clear()
            began, failed_at = now if begins else began, now
            is_full = bool(_FULL.search(error))
            if (is_full or now > began + PATIENCE_SECONDS) and now >= self._retries.due:
                self._tell(about_outage(error, is_full), now, stop)

    def _read_addresses(self) -> None:
        with suppress(DatabaseUnavailable), self._database.read() as connection:
            self._urls = Directory(connection).operator_urls(self._settings.notify)

    def _tell(self, message: Message, now: float, stop: threading.Event) -> None:
        def send(url: str) -> None:
            outcome = channels.send(url, message, self._reached.get(url, frozenset()))
            self._reached[url] = outcome.reached
            if outcome.error and not outcome.may_have_arrived:
                log.warning("Could not tell %s of that. %s", channels.channel_name(url), outcome.error)
            else:
                self._told_at[url] = now

        untold = {url for url in self._urls if now > self._told_at.get(url, -float("inf")) + REMIND_SECONDS}
        if untold:
            threads = [threading.Thread(target=send, args=(url,), daemon=True) for url in untold]
            for thread in threads:
                thread.start()
            while any(thread.is_alive() for thread in threads) and not stop.wait(LOOK_SECONDS):
                pass  # an address that hangs must not keep the server from stopping
            self._retries.tried(time.monotonic())
        else:
            self._retries.reset()
