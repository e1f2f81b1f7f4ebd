"""Where each message goes. A unit's identity is its place in the topic."""

import re
from enum import StrEnum

from fleetlens_core.errors import FleetlensError

ROOT = "fleetlens/v1"
MAX_MESSAGE_BYTES = 256 * 1024  # that the backend takes
MAX_SENT_BYTES = 120 * 1024  # that we send, since hosted brokers cut the link on a packet over 128 KiB

_UNIT_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Up(StrEnum):
    """From a unit to the backend."""

    READINGS = "readings"
    STATUS = "status"
    PICTURES = "pictures"
    FETCH = "fetch"
    SNAPSHOTS = "snapshots"


class Down(StrEnum):
    """From the backend to a unit."""

    RECEIPTS = "receipts"
    ORDERS = "orders"
    PICTURE_RECEIPTS = "picture-receipts"
    CHUNKS = "chunks"


def topic(unit: str, channel: Up | Down) -> str:
    return f"{ROOT}/{unit}/{channel}"


def split_topic(name: str) -> tuple[str, str]:
    """The unit and the channel of a topic that matched one of our subscriptions."""
    unit, _, channel = name[len(ROOT) + 1 :].partition("/")
    return unit, channel


def is_unit_name(name: str) -> bool:
    return _UNIT_NAME.fullmatch(name) is not None


def check_unit_name(name: str) -> str:
    if not is_unit_name(name):
        raise FleetlensError(f"{name!r} cannot name a unit: use up to 64 letters, digits, '-' and '_'")
    return name
