"""Where a broker is, and how to sign in to it."""

import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from fleetlens_core.errors import FleetlensError

LOOPBACK = "127.0.0.1"
PLAIN_PORT, TLS_PORT = 1883, 8883

_PORTS = {"mqtt": PLAIN_PORT, "mqtts": TLS_PORT}


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    authority: str | None = field(default=None, repr=False)  # PEM; without it, the system's authorities

    @classmethod
    def parse(cls, url: str, authority: str | None = None) -> Self:
        # The URL may hold a password, so the message never repeats it.
        problem = FleetlensError(
            "a broker address looks like mqtt://HOST:PORT or mqtts://USER:PASSWORD@HOST:PORT"
            " (percent-encode any / ? # in the password)"
        )
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:
            raise problem from None
        if (
            parts.scheme not in _PORTS
            or not parts.hostname
            or parts.path.strip("/")
            or parts.query
            or parts.fragment
        ):
            raise problem
        return cls(
            parts.hostname,
            port or _PORTS[parts.scheme],
            parts.scheme == "mqtts",
            unquote(parts.username) if parts.username else None,
            unquote(parts.password) if parts.password else None,
            authority,
        )

    def url(self) -> str:
        """The URL with its account, for a file that only its owner reads."""
        account = ":".join(quote(part, safe="") for part in (self.username, self.password) if part)
        return str(self).replace("//", f"//{account}@") if account else str(self)

    def __str__(self) -> str:
        """The URL without its account, safe to log."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def parse_brokers(urls: Sequence[str], authority_file: Path | None) -> list[BrokerAddress]:
    """Brokers as the command line names them."""
    authority = None
    if authority_file:
        try:
            authority = authority_file.read_text("ascii")
            ssl.create_default_context(cadata=authority)
        except (ssl.SSLError, ValueError) as error:
            raise FleetlensError(f"{authority_file} is not a PEM certificate") from error
    return [BrokerAddress.parse(url, authority) for url in urls]
