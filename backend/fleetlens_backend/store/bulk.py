"""Many rows in a few statements, by the quickest way that each database has.

SQLAlchemy spends longer on a row than the database does, so these go straight to the driver.
Only names from our own tables enter the SQL; values are always parameters.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import Connection, Dialect, Table

from fleetlens_backend.store.binary_copy import BinaryCopy
from fleetlens_core.messages.decoding import has_escaped_control

Row = Sequence[Any]

# Both databases store it as NULL, and Python's SQLite driver binds it many times faster than None.
NULL: Any = math.nan

_SQLITE_ROWS = (512, 64, 8, 1)  # in a statement; few sizes, so that all stay in the driver's cache
_json = msgspec.json.Encoder()


class Rows:
    """Some columns of a table, named with spaces between."""

    def __init__(self, table: Table, columns: str) -> None:
        self._table = table
        self._names = columns.split()
        self.width = len(self._names)
        self._into = f"{table.name} ({', '.join(self._names)})"

    def insert(self, connection: Connection, rows: Sequence[Row]) -> None:
        if connection.dialect.name == "sqlite":
            # OR FAIL spares SQLite a journal for each statement. A failure undoes the transaction anyway.
            self._run(connection, f"INSERT OR FAIL INTO {self._into} {{rows}}", rows)
        elif rows:
            self._copy.send(_cursor(connection), self._copy.encode(rows))

    def prepare(self, dialect: Dialect, rows: list[Any]) -> list[Any]:
        """Each row as `append` takes it. It needs no transaction, so it can overlap the one before."""
        return rows if dialect.name == "sqlite" else self._copy.encode(rows)

    def append(self, connection: Connection, rows: list[Any]) -> range:
        """Insert prepared rows into a table that numbers them, and return their ids."""
        if not rows:
            return range(0)
        cursor = _cursor(connection)
        if connection.dialect.name == "sqlite":
            self.insert(connection, rows)
            return _ending_at(cursor.execute("SELECT last_insert_rowid()").fetchone()[0], len(rows))
        # Drawing ids row by row adds a quarter to a COPY. Writers take turns, so nobody draws one in between.
        draw = "SELECT setval(ids, nextval(ids) + %s) FROM pg_get_serial_sequence(%s, 'id') AS ids"
        ids = _ending_at(cursor.execute(draw, (len(rows) - 1, self._table.name)).fetchone()[0], len(rows))
        self._copy.send(cursor, rows, ids)
        return ids

    def update(self, connection: Connection, rows: Sequence[Row], where: str = "TRUE") -> int:
        """Set the other columns wherever the first one matches. Returns how many rows that changed."""
        return self._run(connection, self._update(connection, where), rows)

    def update_returning(
        self, connection: Connection, rows: Sequence[Row], where: str, wanted: str
    ) -> list[Any]:
        """The same, but returns the `wanted` columns of each changed row."""
        sql = f"{self._update(connection, where)} RETURNING {', '.join(wanted.split())}"
        return [row for cursor in self._execute(connection, sql, rows) for row in cursor.fetchall()]

    def add(self, connection: Connection, rows: Sequence[Row], **extremes: str) -> None:
        """Insert rows, or add their numbers to those there. `extremes` keeps a column at "min" or "max"."""
        table, keys = self._table.name, self._table.primary_key.columns.keys()
        on_sqlite = connection.dialect.name == "sqlite"
        words: Mapping[str, str] = {"min": "min", "max": "max"} if on_sqlite else _EXTREMES
        changes = ", ".join(
            f"{name} = {words[extremes[name]]}({table}.{name}, excluded.{name})"
            if name in extremes
            else f"{name} = {table}.{name} + excluded.{name}"
            for name in self._names
            if name not in keys
        )
        sql = f"INSERT INTO {self._into} {{rows}} ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
        self._run(connection, sql, rows)

    def find(self, connection: Connection, keys: Sequence[Row], wanted: str) -> list[Any]:
        """The rows that match a key, each as the key's columns and then the `wanted` ones."""
        match = " AND ".join(f"{name} = given.column{n}" for n, name in enumerate(self._names, 1))
        columns = ", ".join([*self._names, *wanted.split()])
        sql = f"SELECT {columns} FROM ({{rows}}) AS given CROSS JOIN {self._table.name} WHERE {match}"
        return [row for cursor in self._execute(connection, sql, keys) for row in cursor.fetchall()]

    def ensure(
        self, connection: Connection, keys: Sequence[Row], wanted: str, may_create: Callable[[Any], bool]
    ) -> list[Any]:
        """Like `find`, but first creates each missing row that `may_create` accepts."""
        missing = dict.fromkeys(keys)
        found = self.find(connection, list(missing), wanted)
        for row in found:
            del missing[row[: len(self._names)]]
        created = list(filter(may_create, missing))
        self.insert(connection, created)
        return found + self.find(connection, created, wanted)

    @cached_property
    def _copy(self) -> BinaryCopy:
        return BinaryCopy(self._table, self._names)

    def _update(self, connection: Connection, where: str) -> str:
        table, (key, *others) = self._table.name, self._names
        changes = ", ".join(f"{name} = given.column{n}" for n, name in enumerate(others, 2))
        verb, match = "UPDATE", "given.column1"
        if connection.dialect.name == "sqlite":
            verb = "UPDATE OR FAIL"
        elif self._table.c[key].primary_key and not self._table.indexes:
            # Given a plain equality, PostgreSQL reads a whole table to change a hundredth of it.
            # This form it can only look up, unless another index tempts it to compare every pair.
            match = f"ANY (ARRAY[{match}])"
        return f"{verb} {table} SET {changes} FROM ({{rows}}) AS given WHERE {key} = {match} AND {where}"

    def _run(self, connection: Connection, sql: str, rows: Sequence[Row]) -> int:
        return sum(cursor.rowcount for cursor in self._execute(connection, sql, rows))

    def _execute(self, connection: Connection, sql: str, rows: Sequence[Row]) -> Iterator[Any]:
        """Run `sql` with `{rows}` standing for a query whose columns are column1, column2 and so on."""
        if not rows:
            return
        cursor = _cursor(connection)
        if connection.dialect.name == "sqlite":
            done, one = 0, f"({','.join('?' * len(self._names))})"
            for size in _SQLITE_ROWS:
                if len(rows) - done >= size:
                    statement = sql.format(rows="VALUES " + ",".join([one] * size))
                    while len(rows) - done >= size:
                        yield cursor.execute(statement, list(chain.from_iterable(rows[done : done + size])))
                        done += size
        else:
            columns = ", ".join(
                f"unnest(%s::{self._table.c[name].type.compile(connection.dialect)}[]) AS column{n}"
                for n, name in enumerate(self._names, 1)
            )
            arrays = [_array(column) for column in zip(*rows, strict=True)]
            # A plan made while a table was small would go on scanning it, so none is kept.
            yield cursor.execute(sql.format(rows=f"SELECT {columns}"), arrays, prepare=False)


_EXTREMES = {"min": "least", "max": "greatest"}


def _array(column: Row) -> object:
    """With braces for its brackets, a JSON array is a PostgreSQL one, unless it has control characters."""
    text = _json.encode(column)
    return msgspec.json.decode(text) if has_escaped_control(text) else f"{{{text[1:-1].decode()}}}"


def _ending_at(last: int, count: int) -> range:
    return range(last - count + 1, last + 1)


def _cursor(connection: Connection) -> Any:
    return connection.connection.cursor()
