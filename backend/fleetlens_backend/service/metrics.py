"""/metrics for Prometheus and /healthz for supervisors."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from fleetlens_backend.fleet.silence import is_silent
from fleetlens_backend.fleet.troubles import is_standing
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_backend.units.health import IS_LISTED
from fleetlens_core.errors import FleetlensError

STUCK_SECONDS = 45  # longer than any wait for the database

_COUNTERS = {
    "stored": ("readings_stored", "Readings stored"),
    "repeated": ("readings_repeated", "Readings that came again and were only confirmed"),
    "rejected": ("readings_rejected", "Readings rejected as invalid"),
    "undecodable": ("messages_undecodable", "Messages answered with an error"),
    "dropped": ("messages_dropped", "Messages left unanswered through overload or a failing database"),
    "limited": ("limits_hit", "Times that a unit was held back by a limit"),
}


class Metrics(Collector):
    """How the backend is doing. Its loop writes here, and the web server reads."""

    def __init__(self, database: Database) -> None:
        self.counts = Counter[str]()
        self.serving = False  # false on standby
        self.broker_error: str | None = "not connected yet"
        self.database_error: str | None = None
        self.waiting_bytes = 0
        self.looped_at = time.monotonic()
        self.registry = CollectorRegistry(auto_describe=False)
        self.commit_seconds = Histogram(
            "fleetlens_commit_seconds", "Time to store one group of messages", registry=self.registry
        )
        self._database = database
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def health(self) -> tuple[bool, str]:
        if self.database_error:
            return False, self.database_error
        if not self.serving:
            return True, "standby"
        if self.broker_error:
            return False, f"broker: {self.broker_error}"
        stuck = time.monotonic() - self.looped_at > STUCK_SECONDS
        return not stuck, "ingest is stuck" if stuck else "ok"

    def collect(self) -> Iterator[Metric]:
        for key, (name, words) in _COUNTERS.items():
            yield CounterMetricFamily(f"fleetlens_{name}", words, self.counts[key])
        gauges = [
            ("serving", "1 when active, 0 on standby", self.serving),
            ("broker_connected", "1 when subscribed", self.serving and not self.broker_error),
            ("database_up", "0 while the database is failing", not self.database_error),
            ("waiting_bytes", "Weight of the messages that wait for a commit", self.waiting_bytes),
            *self._fleet(),
        ]
        for name, words, value in gauges:
            yield GaugeMetricFamily(f"fleetlens_{name}", words, value)

    def _fleet(self) -> list[tuple[str, str, int]]:
        questions = [
            ("units", "Units known", IS_LISTED),
            ("units_silent", "Units that are silent", is_silent(time.time())),
            ("incidents_open", "Incidents that nobody has acknowledged", incidents.c.state == "open"),
            ("incidents_acknowledged", "Incidents in hand", incidents.c.state == "acknowledged"),
            ("troubles_open", "Silent units, dead cameras and the like", is_standing()),
        ]
        if self.database_error:
            return []
        try:
            with self._database.read() as connection:
                return [
                    (name, words, connection.scalar(select(func.count()).where(condition)) or 0)
                    for name, words, condition in questions
                ]
        except SQLAlchemyError:
            return []


@contextmanager
def publishing(metrics: Metrics, host: str, port: int) -> Iterator[int]:
    """Answer on this address while inside the block. Yields the port, which 0 leaves to the system."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    status, body = 200, generate_latest(metrics.registry)
                case "/healthz":
                    healthy, words = metrics.health()
                    status, body = 200 if healthy else 503, f"{words}\n".encode()
                case _:
                    status, body = 404, b"try /metrics or /healthz\n"
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            pass  # a client that hangs up is no news

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise FleetlensError(
            f"cannot serve metrics on {host}:{port} ({error.strerror}): choose another address with --metrics"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="metrics", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
