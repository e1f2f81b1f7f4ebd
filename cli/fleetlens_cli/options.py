"""The options that `serve` shares with the commands that run one of its parts."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from fleetlens_broker.address import BrokerAddress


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
        The name or address by which units reach this machine, with :PORT if that is forwarded.
        Repeat it to put more in the certificate.
    """

    listen: str | None = None
    broker_port: int | None = None
    broker_host: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()


@Parameter(name="*", group="Your own broker")
@dataclass(frozen=True)
class OwnBroker:
    """A broker that someone else runs.

    Parameters
    ----------
    broker
        Its URL: mqtt[s]://[USER:PASSWORD@]HOST:PORT. Repeat it for each node of a cluster.
    broker_ca
        Its certificate authority, if the system does not know it.
    broker_client_id
        The backend's client id, if the broker demands a certain one.
    broker_certificate
        The backend's client certificate, as a PEM file, if the broker asks for one.
    broker_key
        That certificate's key, unless the same file holds it.
    """

    broker: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    broker_ca: Path | None = None
    broker_client_id: str | None = None
    broker_certificate: Path | None = None
    broker_key: Path | None = None

    def addresses(self) -> "list[BrokerAddress]":
        from fleetlens_broker.address import parse_brokers

        return parse_brokers(
            self.broker, self.broker_ca, self.broker_client_id, self.broker_certificate, self.broker_key
        )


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
    proxy
        The IP address or network of a proxy whose X-Forwarded-For is believed. Default: loopback.
    scan_broker
        On a broker of your own that keeps accounts apart: its URL, with a unit's account for phone scans.
    """

    port: int = 8501
    dashboard_listen: str | None = None
    public_url: str | None = None
    proxy: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    scan_broker: str | None = None


DEFAULT_HOSTING, NO_OWN_BROKER, DEFAULT_WEB = Hosting(), OwnBroker(), Web()
