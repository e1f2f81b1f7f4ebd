"""What the dashboard asks of the process that looks at photos.

Each call is one connection to a Unix socket, which no browser can reach, in a folder that no other user
can enter. The caller writes one MessagePack value and shuts its side; the answer is another.
"""

import socket
from typing import TypeVar

import msgspec
from msgspec import Struct

from fleetlens_core.errors import FleetlensError
from fleetlens_core.scanning.layout import Layout

MOST_PHOTO_MEGABYTES = 50
MOST_PHOTOS = 6  # in one scan
ANSWER_SECONDS = 60

Result = TypeVar("Result")


class Move(Struct, tag=True):
    """Say which coil a ring is. With no name it is left out."""

    photo: int
    find: int
    name: str | None


class Accept(Struct, tag=True):
    """Vouch for the names shown on the row that holds this ring."""

    photo: int
    find: int


class Pair(Struct, tag=True):
    """Say whether a proposed tray's slots have two coils each."""

    tray: int
    double: bool


class Rename(Struct, tag=True):
    trays: str  # as `Layout.parse_trays` reads them


class Remove(Struct, tag=True):
    photo: int


Correction = Move | Accept | Pair | Rename | Remove


class Wake(Struct, tag=True):
    """A photo is coming, so load the models."""


class AddPhoto(Struct, tag=True):
    """Gives the scan's id. With none, a scan begins."""

    scan: str | None
    by: str
    machine: str
    name: str
    content: bytes
    utc_offset: float  # in seconds, for a photo whose time has no zone


class Look(Struct, tag=True):
    """Gives the Review, after any correction."""

    scan: str
    by: str
    layout: Layout
    correction: Correction | None = None


class Save(Struct, tag=True):
    """Gives the Review that was stored."""

    scan: str
    by: str
    layout: Layout


class Preview(Struct, tag=True):
    """Gives a JPEG."""

    scan: str
    by: str
    photo: int


Call = Wake | AddPhoto | Look | Save | Preview


class Answer(Struct):
    error: str | None = None
    result: msgspec.Raw = msgspec.Raw(msgspec.msgpack.encode(None))


def ask(address: str | None, call: Call, kind: type[Result]) -> Result:
    if address is None:
        raise FleetlensError("this dashboard was started without its scanner")
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(address)
            link.settimeout(ANSWER_SECONDS)
            link.sendall(msgspec.msgpack.encode(call))
            link.shutdown(socket.SHUT_WR)
            with link.makefile("rb") as stream:
                answer = msgspec.msgpack.decode(stream.read(), type=Answer)
    except (OSError, msgspec.DecodeError) as error:
        raise FleetlensError("the server's scanner is not answering; try again in a moment") from error
    if answer.error:
        raise FleetlensError(answer.error)
    return msgspec.msgpack.decode(answer.result, type=kind)
