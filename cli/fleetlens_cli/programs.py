"""How the brokers and the dashboard are started as programs of their own."""

import contextlib
import resource
import socket
import sys
from collections.abc import Sequence
from ipaddress import ip_network
from pathlib import Path

from fleetlens_backend.access.accounts import has_accounts
from fleetlens_backend.store.database import Database
from fleetlens_broker.address import LOOPBACK, PLAIN_PORT, TLS_PORT, BrokerAddress
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_broker.hosting.mosquitto import apparmor_advice, mosquitto_command
from fleetlens_cli.options import Web
from fleetlens_cli.ports import reachable, reserve_port, split_address
from fleetlens_cli.supervisor import Program
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.launch import DashboardSettings

# -P keeps the current folder off the import path, so a stray file there cannot stand in for a library.
_PYTHON = (sys.executable, "-P", "-m")


def embedded_broker(folder: BrokerFolder, port: int | None) -> tuple[Program, BrokerAddress]:
    """The program, and the backend's way in."""
    port = reserve_port(LOOPBACK, PLAIN_PORT if port is None else port, "--broker-port")
    address = BrokerAddress(LOOPBACK, port)
    folder.advertise([address], ours=False)
    return Program(
        "broker", [*_PYTHON, "fleetlens_broker.hosting.embedded", str(port)], LOOPBACK, port
    ), address


def secured_broker(
    folder: BrokerFolder, listen: str, port: int | None, names: Sequence[str]
) -> tuple[Program, BrokerAddress]:
    """Mosquitto, and the backend's way in. Units are told to use the first of `names`."""
    host, own_port = split_address(listen, "--listen")
    option = "--broker-port" if own_port is None else "--listen"
    port = reserve_port(
        host, next(given for given in (own_port, port, TLS_PORT) if given is not None), option
    )
    public = [split_address(name, "--broker-host") for name in names]
    public = public or [(host if reachable(host) == host else socket.gethostname(), None)]
    backend = folder.backend_address(reachable(host), port)
    command = mosquitto_command(
        folder, host, port, [*(name for name, _ in public), backend.host, "localhost"]
    )
    name, forwarded_port = public[0]
    folder.advertise([folder.secure_address(name, forwarded_port or port)], ours=True)
    _allow_many_connections()
    advice = apparmor_advice(folder)
    return Program("broker", command, host, port, reload_on=folder.accounts.path, advice=advice), backend


def dashboard(database: Database, web: Web, scanner: Path, data: Path) -> Program:
    listen, public_url = web.dashboard_listen, web.public_url
    sign_in = bool(listen or public_url)
    if sign_in and not has_accounts(database):
        raise FleetlensError(
            f"{'--dashboard-listen' if listen else '--public-url'} turns sign-in on,"
            " and there is no account yet; make one with: fleetlens account add NAME"
        )
    host, own_port = split_address(listen or LOOPBACK, "--dashboard-listen")
    port = reserve_port(host, own_port or web.port, "--dashboard-listen" if own_port else "--port")
    url = database.url.render_as_string(hide_password=False)
    settings = DashboardSettings(url, host, port, public_url, sign_in, str(scanner), str(data.absolute()))
    environment = settings.environment()
    proxies = map(_network, web.proxy or (LOOPBACK, "::1"))
    environment["FORWARDED_ALLOW_IPS"] = ",".join(proxies)  # uvicorn's own setting
    return Program("dashboard", [*_PYTHON, "fleetlens_dashboard"], host, port, environment)


def dashboard_url(program: Program) -> str:
    host = reachable(program.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{program.port}"


def _network(proxy: str) -> str:
    try:
        return str(ip_network(proxy.strip(), strict=False))
    except ValueError:
        raise FleetlensError(
            f"--proxy: {proxy!r} is not an IP address, or a network like 10.0.0.0/24"
        ) from None


def _allow_many_connections() -> None:
    """Each unit holds a socket in the broker, which inherits our limit: often only 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS claims no limit, then refuses to grant it
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
