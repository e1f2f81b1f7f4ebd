"""Decoding what units send besides readings. Nothing past here need doubt a message's shape."""

from typing import NamedTuple

import msgspec

from fleetlens_backend.units.jpeg import jpeg_problem
from fleetlens_backend.units.limits import MOST_STATUS_BYTES
from fleetlens_core.messages.readings import SpiralReading
from fleetlens_core.messages.status import Farewell, Heartbeat, Status
from fleetlens_core.messages.topics import Up
from fleetlens_core.messages.transfer import FilePart, PictureHeader, SnapshotHeader, unpack
from fleetlens_core.names import NOT_TEXT

_status: msgspec.json.Decoder[Status] = msgspec.json.Decoder(Status)


class SentPicture(NamedTuple):
    header: PictureHeader
    jpeg: bytes


class SentSnapshot(NamedTuple):
    request: int
    jpeg: bytes
    error: str | None


class Unreadable(NamedTuple):
    reason: str


Decoded = Heartbeat | Farewell | FilePart | SentPicture | SentSnapshot | Unreadable


def decode_message(channel: Up, payload: bytes) -> Decoded:
    try:
        if channel == Up.PICTURES:
            return SentPicture(*unpack(payload, PictureHeader))
        if channel == Up.SNAPSHOTS:
            header, jpeg = unpack(payload, SnapshotHeader)
            return SentSnapshot(header.request, jpeg, header.error or jpeg_problem(jpeg))
        if len(payload) > MOST_STATUS_BYTES:
            return Unreadable(f"{channel}: over {MOST_STATUS_BYTES // 1024} KiB")
        if channel == Up.FETCH:
            return msgspec.json.decode(payload, type=FilePart)
        status = _status.decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return Unreadable(f"{channel}: {error}")
    if isinstance(status, Heartbeat) and _unfit(
        status.machine, status.route, status.line, status.model.name if status.model else None
    ):
        return Unreadable(f"{channel}: a name holds a control character")
    return status


def picture_problem(picture: SentPicture) -> str | None:
    """Why a picture is refused for good, if it is."""
    reading = picture.header.reading
    place = (reading.machine, reading.slot) if isinstance(reading, SpiralReading) else (reading.line,)
    if _unfit(reading.model, *place):
        return "a name holds a control character"
    return jpeg_problem(picture.jpeg)


def _unfit(*names: str | None) -> bool:
    return NOT_TEXT.search("".join(filter(None, names))) is not None
