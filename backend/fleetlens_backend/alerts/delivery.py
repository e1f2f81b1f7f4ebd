"""Sending what waits. Each queue has its own thread and backoff, so a dead address delays no other."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from sqlalchemy import Connection

from fleetlens_backend.alerts.channels import Outcome
from fleetlens_backend.alerts.process import SendingProcess
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_core.backoff import Backoff

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 300.0
BUSY = 0.6  # of a core, which only a backlog of readings makes this process use
MOST_THREADS = 64  # for queues that work; as many again for those that are failing

log = logging.getLogger(__name__)


class Queue(Protocol):
    """What waits for one address: its alerts, or its events."""

    @property
    def key(self) -> Hashable: ...

    @property
    def name(self) -> str: ...

    def send_some(self, senders: "Senders", failing: bool) -> Outcome | None:
        """Send and record the next of it. None ends the turn, and says nothing about the address."""


def retries() -> Backoff:
    return Backoff(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, jitter=(1, 1))


class Senders:
    """A thread for each queue that has something waiting."""

    def __init__(self, database: Database, on_idle: Callable[[], None]) -> None:
        self.process = SendingProcess()
        self._database, self._on_idle = database, on_idle
        self._busy: dict[Hashable, threading.Thread] = {}
        self._backoffs: dict[Hashable, Backoff] = {}
        self._turn = threading.Lock()  # together they take one connection, and leave the rest to ingest
        self._stopping = threading.Event()
        self._closed = False
        self._fault: Exception | None = None

    def dispatch(self, queues: Iterable[Queue]) -> None:
        """Start a sender for each that has none and is not waiting to try again."""
        if self._fault:
            raise self._fault
        busy = self._busy.copy()
        room = {
            failing: MOST_THREADS - sum((each in self._backoffs) == failing for each in busy)
            for failing in (False, True)
        }
        for queue in queues:
            backoff = self._backoffs.get(queue.key)
            if queue.key in busy or (backoff and time.monotonic() < backoff.due):
                continue
            if room[failing := backoff is not None] > 0:
                room[failing] -= 1
                thread = threading.Thread(target=self._run, args=(queue,), name="sender", daemon=True)
                self._busy[queue.key] = thread
                thread.start()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._turn, self._database.read() as connection:
            yield connection

    @contextmanager
    def giving_way(self, seconds: float) -> Iterator[None]:
        """While ingest runs flat out, make the block last at least this long."""
        started, used = time.monotonic(), time.process_time()
        yield
        taken = time.monotonic() - started
        if time.process_time() - used > BUSY * taken:
            self._stopping.wait(seconds - taken)

    def record(self, write: Callable[[Connection], object]) -> None:
        """Insist: while the database cannot be written, giving up would send the same message for ever."""
        while not self._closed:
            try:
                with self._turn, self._database.write() as connection:
                    write(connection)
                return
            except DatabaseUnavailable:
                if self._stopping.wait(FIRST_RETRY_SECONDS):
                    raise

    def close(self, seconds: float = 3) -> None:
        """Let the messages under way be recorded, so that a restart does not repeat them."""
        self._stopping.set()
        deadline = time.monotonic() + seconds
        for thread in self._busy.copy().values():
            thread.join(max(0, deadline - time.monotonic()))
        self._closed = True
        self.process.close()

    def _run(self, queue: Queue) -> None:
        try:
            self._deliver(queue)
        except DatabaseUnavailable:
            self._back_off(queue)  # the worker meets the same fault, and reports it
        except Exception as fault:
            self._fault = fault
        finally:
            del self._busy[queue.key]
            self._on_idle()

    def _deliver(self, queue: Queue) -> None:
        while not self._stopping.is_set():
            outcome = queue.send_some(self, queue.key in self._backoffs)
            if outcome is None or self._closed:
                return
            if outcome.error and not outcome.reached:
                seconds = self._back_off(queue)
                log.warning(
                    "Could not tell %s; trying again in %.0f s. %s", queue.name, seconds, outcome.error
                )
                return
            if outcome.error:  # its other recipients must not wait for the one that fails
                log.warning("Could not tell every recipient of %s. %s", queue.name, outcome.error)
            self._backoffs.pop(queue.key, None)

    def _back_off(self, queue: Queue) -> float:
        backoff, now = self._backoffs.setdefault(queue.key, retries()), time.monotonic()
        backoff.tried(now)
        return backoff.due - now
