"""The backend: ingest, alerts and retention, for as long as it holds the lease."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from fleetlens_backend.alerts.outage import OutageAlarm
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.worker import Alerter
from fleetlens_backend.records.retention import check_keep_days, prune_some
from fleetlens_backend.service.interrupted import watch_for_interrupted
from fleetlens_backend.service.loop import SUBSCRIPTIONS, Loop
from fleetlens_backend.service.metrics import Metrics
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_backend.store.lease import AlreadyServing, Lease, LeaseLost, serving
from fleetlens_backend.store.tables.readings import server
from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.link import Link
from fleetlens_core.errors import FleetlensError
from fleetlens_core.workers import Workers

log = logging.getLogger(__name__)

STANDBY_SECONDS = 0.5  # between tries for the lease
RENEW_SECONDS = 1.0
CHECKPOINT_EVERY = 1.0
PRUNE_EVERY = 3600.0


class Backend:
    def __init__(
        self,
        database: Database,
        brokers: Sequence[BrokerAddress],
        alerting: AlertSettings,
        *,
        keep_days: float | None = None,
    ) -> None:
        check_keep_days(keep_days)
        self.metrics = Metrics(database)
        self._database, self._brokers, self._alerting = database, brokers, alerting
        self._keep_days = keep_days
        self._has_been_ready = False

    def run(
        self,
        stop: threading.Event,
        on_ready: Callable[[], None] = lambda: None,
        on_standby: Callable[[], None] = lambda: None,
    ) -> None:
        """Serve until `stop`. Raises if a worker dies, or if another backend serves the same SQLite file.

        `on_ready` is called once, on first subscribing; `on_standby` each time that it steps back.
        """
        with _interpreter_tuned(), Workers() as alarms:
            alarm = OutageAlarm(self._database, self._alerting, lambda: self.metrics.database_error)
            alarms.start("outage", alarm.run)
            standing_by = False
            while not stop.is_set():
                alarms.check()
                try:
                    with serving(self._database, expiring=True) as lease:
                        standing_by = False
                        self._serve(lease, stop, on_ready)
                except AlreadyServing:
                    if self._database.is_sqlite:
                        raise
                    self.metrics.database_error = None
                    if not standing_by:
                        standing_by = True
                        on_standby()
                except LeaseLost as error:
                    log.warning("Stopped serving: %s", error)
                except DatabaseUnavailable as error:
                    if str(error) != self.metrics.database_error:
                        log.warning("Waiting for the database: %s", error)
                    self.metrics.database_error = str(error)
                stop.wait(STANDBY_SECONDS)

    def _serve(self, lease: Lease, stop: threading.Event, on_ready: Callable[[], None]) -> None:
        with ExitStack() as stack:
            workers = stack.enter_context(Workers())
            workers.start("lease", lambda halt: _renew(lease, halt))
            with self._database.write() as connection:
                connection.execute(server.update().values(holder=lease.holder, connected_at=None))
            alerter = Alerter(self._database, self._alerting)
            workers.start("alerts", alerter.run, alerter.wake)
            workers.start("edits", partial(watch_for_interrupted, self._database))
            if self._database.is_sqlite:
                workers.start("checkpoints", self._checkpoint)
            if self._keep_days:
                workers.start("retention", self._prune)
            link = stack.enter_context(Link(self._brokers, SUBSCRIPTIONS, keepalive=10, longest_retry=2))
            loop = Loop(self._database, link, lease.holder, self.metrics, alerter.wake)
            stack.callback(loop.close)
            self.metrics.serving = True
            stack.callback(setattr, self.metrics, "serving", False)
            while not (stop.is_set() or workers.stop.is_set()):
                loop.turn()
                if not self._has_been_ready:
                    if link.refused:
                        raise FleetlensError(f"cannot use the broker {link.error}: check --broker")
                    if link.ready:
                        self._has_been_ready = True
                        on_ready()
            if not workers.stop.is_set():
                loop.sign_off()

    def _checkpoint(self, halt: threading.Event) -> None:
        while not halt.wait(CHECKPOINT_EVERY):
            with suppress(DatabaseUnavailable):  # ingest reports it
                self._database.checkpoint()

    def _prune(self, halt: threading.Event) -> None:
        assert self._keep_days
        rest = 0.0
        while not halt.wait(rest):
            rest = 60.0
            with suppress(DatabaseUnavailable):  # ingest reports it
                rest = 0.05 if prune_some(self._database, self._keep_days) else PRUNE_EVERY


def _renew(lease: Lease, halt: threading.Event) -> None:
    while not halt.wait(RENEW_SECONDS):
        lease.renew()


@contextmanager
def _interpreter_tuned() -> Iterator[None]:
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    # Ingest makes a tuple for each reading and no cycles, so frequent collections only slow it.
    gc.set_threshold(50_000, *thresholds[1:])
    gc.freeze()  # a full collection would pause to walk through every imported module
    # A thread waits this long for the interpreter after each call to the database. The default is 5 ms.
    sys.setswitchinterval(0.0002)
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)
