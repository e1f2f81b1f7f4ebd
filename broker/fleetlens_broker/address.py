"""Where a broker is, and how to sign in to it."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from fleetlens_broker.errors import FleetlensError

_PORTS = {"mqtt": 1883, "mqtts": 8883}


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

    def __str__(self) -> str:
        """The URL without its account, safe to log."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"
