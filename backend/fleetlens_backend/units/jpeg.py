"""Checking a picture without decoding it, since the server loads no vision library."""

import struct

from fleetlens_core.messages.topics import MAX_MESSAGE_BYTES

SMALLEST_SIDE, LARGEST_SIDE = 16, 2048

_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive: what every browser shows
_MOST_SEGMENTS = 64


def jpeg_problem(content: bytes) -> str | None:
    """Why these bytes are no picture to keep, if they are not."""
    if len(content) > MAX_MESSAGE_BYTES:
        return f"the picture is over {MAX_MESSAGE_BYTES // 1024} KiB"
    size = _size_of(content) if content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9") else None
    if size is None:
        return "the picture is not a whole JPEG"
    if min(size) < SMALLEST_SIDE or max(size) > LARGEST_SIDE:
        return (
            f"the picture is {size[0]}x{size[1]}; each side must be {SMALLEST_SIDE} to {LARGEST_SIDE} pixels"
        )
    return None


def _size_of(content: bytes) -> tuple[int, int] | None:
    offset = 2
    for _ in range(_MOST_SEGMENTS):
        if offset + 9 > len(content) or content[offset] != 0xFF:
            return None
        marker, length, _depth, height, width = struct.unpack_from(">xBHBHH", content, offset)
        if marker in _FRAME_MARKERS:
            return width, height
        # Tables, application data and comments only: a decoder reads other markers without a length.
        if not (marker in (0xC4, 0xDB, 0xDD, 0xFE) or 0xE0 <= marker <= 0xEF):
            return None
        offset += 2 + length
    return None
