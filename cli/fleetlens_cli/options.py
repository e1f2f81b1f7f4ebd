"""The options that `serve` shares with the commands that run one of its parts."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter


@Parameter(name="*", group="Broker")
@dataclass(frozen=True)
class Hosting:
    """A broker of our own.

    Parameters
    ----------
    listen
        Run Mosquitto on this address, with TLS and an account for each unit. Default: loopback alone.
    broker_port
        The broker's port. Default: 1883, or 8883 with --listen.
    broker_host
        The name or address by which units reach this machine. Repeat it to put more in the certificate.
    """

    listen: str | None = None
    broker_port: int | None = None
    broker_host: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()


@Parameter(name="*", group="Dashboard")
@dataclass(frozen=True)
class Web:
    """Where the dashboard is.

    Parameters
    ----------
    port
        The dashboard's port.
    dashboard_listen
        Offer the dashboard on this address, with sign-in. Without it, the dashboard is on loopback alone.
    public_url
        The dashboard's address as people reach it. Alerts link to it, and it turns sign-in on.
    """

    port: int = 8501
    dashboard_listen: str | None = None
    public_url: str | None = None


DEFAULT_HOSTING, DEFAULT_WEB = Hosting(), Web()
