"""Turning any bytes into the readings that they hold, and the reasons for those that they do not."""

import json
import re
from typing import Any, NamedTuple

import msgspec

from fleetlens_core.messages.readings import (
    Batch,
    MangoReading,
    Reading,
    Rejection,
    RunId,
    Seq,
    SpiralReading,
)
from fleetlens_core.messages.topics import MAX_MESSAGE_BYTES
from fleetlens_core.names import MAX_NAME_LENGTH, NOT_TEXT

MAX_READINGS = 5000  # more than fit in a message, unless they are broken

_decode = msgspec.json.Decoder(Batch).decode
_BACKSLASH = ord("\\")  # bytes find a number faster than other bytes
_ESCAPED_CONTROL = re.compile(rb"\\(?:u00[01]|[bfnrt])")
_RUN_IN_FRONT = re.compile(rb'\s*\{\s*"run"\s*:\s*"([ !#-\[\]-~]{1,64})"')
_FIELD = re.compile(r"`\$\.(\w+)`$")
_MISSING = re.compile(r"missing required field `(\w+)`")
_KINDS: dict[str, type[Reading]] = {"spiral": SpiralReading, "mango": MangoReading}
_NAMES = ("machine", "slot", "line", "lot", "model", "by")
_EXPECTED = {
    "seq": "a whole number from 1 to 2^53",
    "at": "a Unix time in seconds",
    "confidence": "a number from 0 to 1",
    "tip_degrees": "an angle from 0 to 360",
    "time_unsure": "true or false",
    "side": "'left' or 'right'",
    "maturity": "'immature', 'partial' or 'mature'",
    "appearance": "'first', 'second' or 'third'",
    **dict.fromkeys(("length_mm", "width_mm"), "a length above 0 and up to 1000 mm"),
    "kind": "'spiral' or 'mango'",
    **dict.fromkeys(_NAMES, f"text of 1 to {MAX_NAME_LENGTH} printable characters"),
}


class Flawed(NamedTuple):
    """A message with something wrong in it. With an `error`, nothing could be read."""

    run: str | None
    readings: list[Reading]
    rejected: list[Rejection]
    error: str | None = None


def decode_readings(payload: bytes) -> Batch | Flawed:
    """Never raises, whatever the bytes."""
    if len(payload) > MAX_MESSAGE_BYTES:
        return _refuse(payload, f"the message is over {MAX_MESSAGE_BYTES // 1024} KiB: send smaller batches")
    if not has_escaped_control(payload):
        try:
            batch = _decode(payload)
            if batch.run.isascii() and batch.run.isprintable():
                return batch
        except (ValueError, RecursionError):
            pass
    return _decode_one_by_one(payload)


def has_escaped_control(json_text: bytes) -> bool:
    """False only if no string in valid JSON holds a control character. It is nearly free without escapes."""
    return _BACKSLASH in json_text and _ESCAPED_CONTROL.search(json_text) is not None


def _decode_one_by_one(payload: bytes) -> Flawed:
    # The standard parser takes NaN, 1e999 and broken text, so each spoils only the reading that holds it.
    try:
        text = payload.decode("utf-8-sig", "surrogateescape")
        message = json.loads(text, parse_int=_whole_number, strict=False)
    except RecursionError:
        return _refuse(payload, "the message is nested too deeply")
    except ValueError as error:
        return _refuse(payload, f"the message is not JSON ({error})")
    if not isinstance(message, dict):
        return _refuse(payload, "the message is not an object with `run` and `readings`")
    if (run := _valid(message.get("run"), RunId)) is None:
        return _refuse(b"", _complaint(message, "run", "text of 1 to 64 ASCII characters"))
    items = message.get("readings")
    if not isinstance(items, list):
        return Flawed(run, [], [], _complaint(message, "readings", "a list"))
    if len(items) > MAX_READINGS:
        return Flawed(run, [], [], f"readings: there are over {MAX_READINGS}, so send smaller batches")
    flawed = Flawed(run, [], [])
    for item in items:
        if not isinstance(item, dict):
            flawed.rejected.append(Rejection(None, f"{_shown(item)} is not a reading"))
        elif isinstance(result := _reading_or_reason(item), str):
            flawed.rejected.append(Rejection(_valid(item.get("seq"), Seq), result))
        else:
            flawed.readings.append(result)
    return flawed


def _reading_or_reason(item: dict[str, Any]) -> Reading | str:
    kind = item.get("kind")
    if not isinstance(kind, str) or kind not in _KINDS:
        return _complaint(item, "kind", _EXPECTED["kind"])
    known = {field: item[field] for field in _KINDS[kind].__struct_fields__ if field in item}
    expected = _EXPECTED | {"label": "a placement" if kind == "spiral" else "a grade"}
    for field, value in known.items():
        if isinstance(value, str) and NOT_TEXT.search(value):
            return _complaint(item, field, expected[field])
    try:
        return msgspec.convert(known, _KINDS[kind])
    except msgspec.ValidationError as error:
        found = _FIELD.search(str(error)) or _MISSING.search(str(error))
        return _complaint(item, found[1], expected[found[1]]) if found else str(error)


def _complaint(item: dict[str, Any], field: str, expected: str) -> str:
    return f"{field}: {_shown(item[field])} is not {expected}" if field in item else f"{field}: missing"


def _shown(value: object) -> str:
    """A value in few characters, all of them printable."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    if isinstance(value, str):
        return repr(value if len(value) <= 40 else value[:40] + "...")
    return json.dumps(value)


def _valid(value: object, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except ValueError:
        return None


def _whole_number(digits: str) -> float:
    return int(digits) if len(digits) < 19 else float(digits)  # `int` refuses thousands of digits


def _refuse(payload: bytes, error: str) -> Flawed:
    """Name the run where it is plain to see, so that the sender can tell which message was meant."""
    found = _RUN_IN_FRONT.match(payload, 0, 200)
    return Flawed(found[1].decode() if found else None, [], [], error)
