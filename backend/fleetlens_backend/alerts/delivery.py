"""Sending what waits. Each address has its own thread and its own backoff, so a dead one delays no other."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fleetlens_backend.alerts import channels
from fleetlens_backend.alerts.digests import Digest, backlogs, next_digests, record
from fleetlens_backend.alerts.recipients import LOG, Address, Directory
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_core.backoff import Backoff

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 300.0
MOST_THREADS = 64  # for addresses that work; as many again for those that are failing
# A crash repeats whatever was being sent, so an address gets one message at a time unless it is swamped.
SWAMPED, AT_ONCE_WHEN_SWAMPED = 100, 16
AT_ONCE_IN_LOG = 200

log = logging.getLogger(__name__)


class Senders:
    """A thread for each address that has something waiting."""

    def __init__(self, database: Database, public_url: str | None, on_idle: Callable[[], None]) -> None:
        self._database, self._public_url, self._on_idle = database, public_url, on_idle
        self._busy: dict[int, threading.Thread] = {}
        self._backoffs: dict[int, Backoff] = {}
        self._turn = threading.Lock()  # together they take one connection, and leave the rest to ingest
        self._stopping = threading.Event()
        self._fault: Exception | None = None

    def dispatch(self, now: float) -> None:
        """Start a sender for each address that has something waiting and may be disturbed."""
        if self._fault:
            raise self._fault
        busy = self._busy.copy()
        with self._database.read() as connection:
            waiting = {
                address_id: count
                for address_id, count in backlogs(connection, now).items()
                if address_id not in busy and self._is_due(address_id, now)
            }
            if not waiting:
                return
            directory = Directory(connection)
        room = {
            failing: MOST_THREADS - sum((each in self._backoffs) == failing for each in busy)
            for failing in (False, True)
        }
        for address_id, count in waiting.items():
            address, failing = directory.by_id[address_id], address_id in self._backoffs
            if room[failing] > 0 and not address.is_quiet(now):
                room[failing] -= 1
                thread = threading.Thread(target=self._run, args=(address, count), name="sender", daemon=True)
                self._busy[address_id] = thread
                thread.start()

    def close(self, seconds: float = 3) -> None:
        """Let the messages under way be recorded, so that a restart does not repeat them."""
        self._stopping.set()
        deadline = time.monotonic() + seconds
        for thread in self._busy.copy().values():
            thread.join(max(0, deadline - time.monotonic()))

    def _run(self, address: Address, backlog: int) -> None:
        try:
            at_once = AT_ONCE_WHEN_SWAMPED if backlog > SWAMPED else 1
            self._deliver(address, AT_ONCE_IN_LOG if address is LOG else at_once)
        except DatabaseUnavailable:
            self._back_off(address)  # the worker meets the same fault, and reports it
        except Exception as fault:
            self._fault = fault
        finally:
            del self._busy[address.id]
            self._on_idle()

    def _deliver(self, address: Address, at_once: int) -> None:
        # Returning now and then lets `dispatch` see a changed address or a grown backlog.
        shift_ends = time.monotonic() + (0.25 if at_once == 1 else 30)
        with ThreadPoolExecutor(at_once, "sender") as pool:
            while not self._stopping.is_set() and time.monotonic() < shift_ends:
                most = 1 if address.id in self._backoffs else at_once
                with self._turn, self._database.read() as connection:
                    digests = next_digests(connection, address.id, most, self._public_url, time.time())
                if not digests:
                    return
                in_turn = len(digests) == 1 or address is LOG
                errors = list((map if in_turn else pool.map)(partial(_send, address), digests))
                self._record(address, list(zip(digests, errors, strict=True)))
                if error := next(filter(None, errors), None):
                    seconds = self._back_off(address)
                    who = f"{address.recipient} at {address.channel}"
                    log.warning("Could not tell %s; trying again in %.0f s. %s", who, seconds, error)
                    return
                if any(digest.message for digest in digests):
                    self._backoffs.pop(address.id, None)

    def _record(self, address: Address, outcomes: list[tuple[Digest, str | None]]) -> None:
        """Insist: while the database cannot be written, giving up would send the same message for ever."""
        while True:
            try:
                with self._turn, self._database.write() as connection:
                    return record(connection, address.id, outcomes, time.time())
            except DatabaseUnavailable:
                if self._stopping.wait(FIRST_RETRY_SECONDS):
                    raise

    def _is_due(self, address_id: int, now: float) -> bool:
        return (backoff := self._backoffs.get(address_id)) is None or now >= backoff.due

    def _back_off(self, address: Address) -> float:
        fresh, now = Backoff(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, jitter=(1, 1)), time.time()
        backoff = self._backoffs.setdefault(address.id, fresh)
        backoff.tried(now)
        return backoff.due - now


def _send(address: Address, digest: Digest) -> str | None:
    if digest.message is None:
        return None
    if address is LOG:
        log.warning("Alert: %s. %s", digest.message.title, digest.message.body.replace("\n", " | "))
        return None
    return channels.send(address.url, digest.message)
