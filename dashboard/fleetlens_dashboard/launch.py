"""What a supervisor hands to the dashboard's process. Light to import."""

import ipaddress
import json
import os
from dataclasses import asdict, dataclass, field
from typing import Self

SETTINGS_VARIABLE = "FLEETLENS_DASHBOARD_PROCESS"


@dataclass(frozen=True)
class DashboardSettings:
    database_url: str = field(repr=False)  # it may hold a password
    host: str = "127.0.0.1"
    port: int = 8501
    public_url: str | None = None
    sign_in: bool = False
    scanner: str | None = None  # the Unix socket of the process that looks at photos
    data: str | None = None  # the data folder, which holds the units' accounts
    supervisor: int = field(default_factory=os.getpid)  # the dashboard stops when this process is gone

    @property
    def needs_sign_in(self) -> bool:
        """Whatever was asked for, nothing beyond this computer is served without it."""
        return self.sign_in or self.public_url is not None or not is_loopback(self.host)

    def environment(self) -> dict[str, str]:
        """The whole environment for `python -m fleetlens_dashboard`. A command line would be public."""
        return {**os.environ, SETTINGS_VARIABLE: json.dumps(asdict(self))}

    @classmethod
    def from_environment(cls) -> Self:
        return cls(**json.loads(os.environ[SETTINGS_VARIABLE]))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
