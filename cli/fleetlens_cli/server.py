"""Putting a broker, the backend and the dashboard together, for `serve` and `demo`."""

import threading
from collections.abc import Sequence

from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.commands.options import DataOptions
from fleetlens_backend.records.retention import check_keep_days
from fleetlens_backend.service.backend import Backend
from fleetlens_backend.service.metrics import publishing
from fleetlens_backend.store.space import set_room_aside
from fleetlens_broker.address import LOOPBACK, BrokerAddress
from fleetlens_broker.hosting.accounts import BACKEND
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_cli import programs
from fleetlens_cli.options import Hosting, Web
from fleetlens_cli.ports import reserve_port, split_address
from fleetlens_cli.scanner import Scanner
from fleetlens_cli.supervisor import Program, Supervisor
from fleetlens_core.errors import FleetlensError

METRICS_PORT = 9464


class Server:
    """Checks every option and port as it is made, so that a mistake starts nothing."""

    def __init__(
        self,
        store: DataOptions,
        alerting: AlertSettings,
        brokers: Sequence[BrokerAddress],
        hosting: Hosting,
        web: Web | None,
        keep_days: float | None = None,
        metrics: str | None = None,
    ) -> None:
        if brokers and hosting.listen:
            raise FleetlensError("--listen runs a broker and --broker names another; give one of them")
        check_keep_days(keep_days, whole_day=True)
        self.database = store.open()
        self._scanner = Scanner(store.folder, web.scan_broker if web else None)
        self._dashboard = web and programs.dashboard(self.database, web, self._scanner.socket, store.folder)
        self._broker: Program | None = None
        if self.database.is_sqlite and self.database.is_served():
            raise FleetlensError(
                f"a server is already running on {store.folder}; stop it, or choose another with --data"
            )
        self.brokers = self._choose_brokers(BrokerFolder(store.folder), brokers, hosting)
        set_room_aside(self.database.url)
        self._metrics = metrics
        self._backend = Backend(self.database, self.brokers, alerting, keep_days=keep_days)

    def start(self, supervisor: Supervisor) -> bool:
        """Return once the backend is subscribed and the dashboard answers. False if stopped first."""
        self._metrics = self._publish_metrics(supervisor)
        if self._broker:
            supervisor.launch(self._broker)
        if self._dashboard:
            supervisor.launch(self._dashboard)
            self._scanner.launch(supervisor, self.brokers)
        subscribed = threading.Event()
        if not supervisor.await_programs():
            return False
        supervisor.workers.start(
            "backend", lambda stop: self._backend.run(stop, subscribed.set, _say_standby)
        )
        return supervisor.run_until(subscribed.is_set)

    def __str__(self) -> str:
        dashboard = [f"dashboard {programs.dashboard_url(self._dashboard)}"] if self._dashboard else []
        brokers = [f"broker {broker}" for broker in self.brokers]
        return "  ".join([*dashboard, *brokers, f"metrics {self._metrics}"])

    def _publish_metrics(self, supervisor: Supervisor) -> str:
        given = self._metrics or LOOPBACK
        host, port = split_address(f"{LOOPBACK}:{given}" if given.isdecimal() else given, "--metrics")
        try:
            port = reserve_port(host, METRICS_PORT if port is None else port, "--metrics")
            port = supervisor.hold(publishing(self._backend.metrics, host, port))
        except FleetlensError:
            if self._metrics:
                raise
            port = supervisor.hold(publishing(self._backend.metrics, host, 0))  # nobody asked for that port
        return f"{host}:{port}"

    def _choose_brokers(
        self, folder: BrokerFolder, named: Sequence[BrokerAddress], hosting: Hosting
    ) -> Sequence[BrokerAddress]:
        if named:
            if named[0].username != BACKEND:  # `fleetlens broker` advertises itself
                folder.advertise(named, ours=False)
            return named
        if hosting.listen:
            self._broker, address = programs.secured_broker(
                folder, hosting.listen, hosting.broker_port, hosting.broker_host
            )
        else:
            self._broker, address = programs.embedded_broker(folder, hosting.broker_port)
        return [address]


def _say_standby() -> None:
    print("Standby: another backend is serving this database. This one takes over if it stops.", flush=True)
