"""Messages that carry bytes: pictures going up, and files coming down in chunks.

Each is one line of JSON, a newline, then the bytes as they are, since base64 would cost a
cellular link a third more.
"""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from fleetlens_core.messages.readings import Reading, RunId

CHUNK_BYTES = 64 * 1024
MAX_FILE_BYTES = 64 * 2**20

Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
PictureReason = Literal["risk", "unsure", "fixed", "sample"]

Header = TypeVar("Header", bound=Struct)


class PictureHeader(Struct):
    """Heads a JPEG of one coil or fruit, as seen. It repeats the reading, so either may arrive first."""

    run: RunId
    reading: Reading
    reason: PictureReason
    sample: bool = False  # drawn at random, whatever other reason it has


class PictureReceipt(Struct, omit_defaults=True):
    run: str
    seq: int
    error: str | None = None  # refused for good


class SnapshotHeader(Struct, omit_defaults=True):
    """Heads a JPEG of the camera's whole view, which is sent only when orders ask for it."""

    request: int
    error: Annotated[str, Meta(max_length=300)] | None = None  # why there is none


class FileRef(Struct, frozen=True):
    sha256: Sha256
    size: Annotated[int, Meta(ge=0, le=MAX_FILE_BYTES)]


class FilePart(Struct):
    """As a `fetch` message it asks for one chunk; as a header it names the chunk that follows."""

    sha256: Sha256
    offset: Annotated[int, Meta(ge=0, le=MAX_FILE_BYTES)]


def pack(header: Struct, body: bytes) -> bytes:
    return msgspec.json.encode(header) + b"\n" + body


def unpack(payload: bytes, kind: type[Header]) -> tuple[Header, bytes]:
    """Raises msgspec.DecodeError if the header is not a `kind`."""
    header, _, body = payload.partition(b"\n")
    return msgspec.json.decode(header, type=kind), body
