"""What the operator chooses about alerts and events when starting the server."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from fleetlens_backend.alerts.channels import check_address
from fleetlens_backend.alerts.posting import check_receiver, key_of
from fleetlens_core.errors import FleetlensError


@dataclass(frozen=True)
class AlertSettings:
    """Times are in seconds."""

    notify: Sequence[str] = field(default=(), repr=False)  # Apprise addresses for whatever has no owner
    wait: float = 10  # for more faults of the same machine, and for a quick fix
    public_url: str | None = None  # the base of links
    update_every: float = 300
    escalate_after: float = 3600  # 0 never escalates
    events: Sequence[str] = field(default=(), repr=False)  # where events are posted
    events_secret: str | None = field(default=None, repr=False)  # by default the one that is stored

    def __post_init__(self) -> None:
        for url in self.notify:
            check_address(url)
        for url in self.events:
            check_receiver(url)
        if self.events_secret is not None:
            key_of(self.events_secret)
        for option, seconds in (("--alert-wait", self.wait), ("--escalate-after", self.escalate_after)):
            if not 0 <= seconds < math.inf:
                raise FleetlensError(f"{option} must be a number, 0 or more.")
        if self.public_url and not self.public_url.lower().startswith(("http://", "https://")):
            raise FleetlensError("--public-url must begin with https:// or http://.")
