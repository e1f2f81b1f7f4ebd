"""`serve`, and the commands that run one of its parts alone."""

from pathlib import Path

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_cli.options import DEFAULT_HOSTING, DEFAULT_WEB, NO_OWN_BROKER, Hosting, OwnBroker, Web


def serve(
    *,
    notify: list[str] | None = None,
    alert_wait: float = 10,
    escalate_after: float = 60,
    events: list[str] | None = None,
    events_secret: str | None = None,
    dashboard: bool = True,
    keep_days: float | None = None,
    metrics: str | None = None,
    hosting: Hosting = DEFAULT_HOSTING,
    own: OwnBroker = NO_OWN_BROKER,
    web: Web = DEFAULT_WEB,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Run the broker, the backend and the dashboard until Ctrl-C.

    Parameters
    ----------
    notify
        An Apprise address for alerts that no technician owns. Repeat it for more.
    alert_wait
        Seconds to gather a machine's incidents into one message.
    escalate_after
        Minutes before an incident that nobody has acknowledged escalates; 0 for never.
    events
        A URL to post each event to, as signed JSON. Repeat it for more.
    events_secret
        The whsec_ secret that signs them. Default: a random one, which `notify secret` shows.
    dashboard
        Run the dashboard too.
    keep_days
        Delete raw readings and pictures after this many days. Default: keep everything.
    metrics
        HOST:PORT for /metrics and /healthz. Default: 127.0.0.1:9464, or any free port if that is taken.
    """
    from fleetlens_backend.alerts.settings import AlertSettings
    from fleetlens_cli.server import Server
    from fleetlens_cli.supervisor import Supervisor

    alerting = AlertSettings(
        notify=notify or (),
        wait=alert_wait,
        public_url=web.public_url,
        escalate_after=60 * escalate_after,
        events=events or (),
        events_secret=events_secret,
    )
    server = Server(
        store,
        alerting,
        own.addresses(),
        hosting,
        web if dashboard else None,
        keep_days,
        metrics,
    )
    with Supervisor() as supervisor:
        if server.start(supervisor):
            print(f"Ready: {server}", flush=True)
            supervisor.run()


def broker(*, hosting: Hosting = DEFAULT_HOSTING, store: DataOptions = DEFAULT_DATA) -> None:
    """Run Mosquitto alone, with TLS and an account for each unit."""
    from fleetlens_broker.address import LOOPBACK
    from fleetlens_broker.hosting.folder import BrokerFolder
    from fleetlens_cli.programs import secured_broker
    from fleetlens_cli.supervisor import run_alone

    folder = BrokerFolder(store.folder)
    program, address = secured_broker(
        folder, hosting.listen or LOOPBACK, hosting.broker_port, hosting.broker_host
    )
    run_alone(program, f"broker {address}")


def dashboard(
    *,
    first_password: Path | None = None,
    own: OwnBroker = NO_OWN_BROKER,
    web: Web = DEFAULT_WEB,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Run the dashboard alone, on the database of a backend that runs elsewhere.

    Parameters
    ----------
    first_password
        If there is no account yet, make one named operator, and write its random password to this file.
    """
    from fleetlens_cli import programs
    from fleetlens_cli.deployment import make_first_account
    from fleetlens_cli.scanner import Scanner
    from fleetlens_cli.supervisor import Supervisor

    database = store.open()
    if first_password:
        make_first_account(database, first_password)
    scanner, brokers = Scanner(store.folder, web.scan_broker), own.addresses()
    program = programs.dashboard(database, web, scanner.socket, store.folder)
    database.close()
    with Supervisor() as supervisor:
        supervisor.launch(program)
        scanner.launch(supervisor, brokers)
        if supervisor.await_programs():
            print(f"Ready: dashboard {programs.dashboard_url(program)}", flush=True)
            supervisor.run()
