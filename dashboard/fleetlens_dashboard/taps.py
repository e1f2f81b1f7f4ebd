"""Each tap acts at most once, however often and through whichever session the browser sends it."""

import secrets
import threading
from collections import deque

from fleetlens_core.errors import FleetlensError

# A tap's id begins with this, as its panel was drawn. No other process knows whether it has acted.
PROCESS = secrets.token_hex(8)

_answered: deque[str] = deque(maxlen=10_000)  # a browser repeats a tap for 10 s at most
_lock = threading.Lock()


def claim(tap_id: str) -> bool:
    """Whether this is the first sight of a tap."""
    with _lock:
        if tap_id in _answered:
            return False
        _answered.append(tap_id)
    if not tap_id.startswith(PROCESS):
        raise FleetlensError("The dashboard has restarted. Check what your last tap did before repeating it.")
    return True
