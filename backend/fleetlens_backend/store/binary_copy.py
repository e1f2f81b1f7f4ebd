"""PostgreSQL's COPY in its binary format, which it stores in two thirds of the time of text.

psycopg can write that too, but one value at a time, which takes longer than PostgreSQL saves.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice, repeat
from struct import Struct, calcsize, pack
from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table

from fleetlens_core.batching import batched

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_NO_VALUE = b"\xff" * 4
_CODES: dict[type, str] = {Boolean: "?", Integer: "i", BigInteger: "q", Double: "d"}
_ROWS_AT_ONCE = 1024  # so that they stay in the processor's cache


class BinaryCopy:
    """Into some columns of a table. Numbers that cannot be NULL go first, packed in one call a row."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._table, columns = table, [table.c[name] for name in names]
        self._numbers = {
            n: _code(each) for n, each in enumerate(columns) if _code(each) and not each.nullable
        }
        self._others = {n: _encoder(each) for n, each in enumerate(columns) if n not in self._numbers}
        self._names = [names[n] for n in (*self._numbers, *self._others)]
        self._pack = Struct("!" + "".join(f"i{code}" for code in self._numbers.values())).pack

    def encode(self, rows: Sequence[Sequence[Any]]) -> list[bytes]:
        known = {n: _Fields(encode) for n, encode in self._others.items()}
        encoded: list[bytes] = []
        for some in batched(rows, _ROWS_AT_ONCE):
            columns = list(zip(*some, strict=True))
            fields = [map(each.__getitem__, columns[n]) for n, each in known.items()]
            if sized := [(repeat(_size(code)), columns[n]) for n, code in self._numbers.items()]:
                fields.insert(0, map(self._pack, *chain.from_iterable(sized)))
            encoded += map(b"".join, zip(*fields, strict=True))
        return encoded

    def send(self, cursor: Any, encoded: Sequence[bytes], ids: range | None = None) -> None:
        names = ["id", *self._names] if ids else self._names
        starts: Iterable[bytes] = repeat(pack("!h", len(names)))
        if ids:
            code = _code(self._table.c.id)
            starts = map(Struct(f"!hi{code}").pack, repeat(len(names)), repeat(_size(code)), ids)
        listed = ", ".join(f'"{name}"' for name in names)
        with cursor.copy(f"COPY {self._table.name} ({listed}) FROM STDIN (FORMAT binary)") as copy:
            copy.write(_HEADER)
            for some in batched(encoded, _ROWS_AT_ONCE):
                copy.write(b"".join(chain.from_iterable(zip(islice(starts, len(some)), some, strict=True))))
            copy.write(_TRAILER)


class _Fields(dict[Any, bytes]):
    """Each value that a column has had, encoded. Most columns repeat a few."""

    def __init__(self, encode: Callable[[Any], bytes]) -> None:
        self._encode = encode

    def __missing__(self, value: Any) -> bytes:
        field = self[value] = _NO_VALUE if value is None or value != value else self._encode(value)
        return field


def _code(column: Column[Any]) -> str:
    return _CODES.get(type(column.type), "")


def _size(code: str) -> int:
    return calcsize(f"!{code}")


def _encoder(column: Column[Any]) -> Callable[[Any], bytes]:
    if code := _code(column):
        return partial(Struct(f"!i{code}").pack, _size(code))
    return _with_length if isinstance(column.type, LargeBinary) else lambda text: _with_length(text.encode())


def _with_length(content: bytes) -> bytes:
    return len(content).to_bytes(4) + content
