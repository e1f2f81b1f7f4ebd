"""Who may get in after a restore. A backup must let no unit, person or program back in that was shut out.

So an installation keeps its own accounts, and only a new one takes those of the backup.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, inspect, select
from sqlalchemy.exc import DBAPIError

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.engines import open_engine
from fleetlens_backend.store.tables.dashboard import accounts, cookie_key, sign_ins, tokens
from fleetlens_backend.store.tables.readings import runs
from fleetlens_broker.hosting.accounts import Accounts
from fleetlens_core.files import make_private_folder, write_atomically

_AUTHORITY = "broker/authority.pem"
# Without these, every unit would have to be enrolled again.
SECRETS = (
    _AUTHORITY,
    *(
        f"broker/{name}"
        for name in ("authority.key", "broker.pem", "passwords", "backend.password", "advertised.json")
    ),
)
_ACCESS_TABLES = (accounts, sign_ins, tokens, cookie_key)

Held = dict[Table, list[dict[str, Any]]]


def restore_units(saved: dict[str, bytes], folder: Path, kept: Path) -> Iterator[str]:
    broker, authority = folder / "broker", folder / _AUTHORITY
    if _AUTHORITY not in saved:
        return
    if Accounts(broker).units() or (authority.exists() and authority.read_bytes() == saved[_AUTHORITY]):
        yield "The units' accounts and the certificate authority here were left as they are."
        return
    if broker.exists():
        shutil.move(broker, kept)
    make_private_folder(broker)
    for name in saved.keys() & SECRETS:
        write_atomically(folder / name, saved[name])
    yield "The units' accounts and the certificate authority were restored."


def keep_people(present: URL, saved: Database) -> str | None:
    """Change the unpacked backup, so that the people and programs who may get in stay as they are."""
    with saved.write() as connection:
        if held := _present_access(present, _rows(connection, cookie_key)):
            for table in reversed(held):
                connection.execute(table.delete())
            for table in filter(held.get, held):
                connection.execute(table.insert(), held[table])
            return "The dashboard's accounts and the API's tokens here were left as they are."
        connection.execute(sign_ins.delete())
        names = [
            f"the {kind} {name}"
            for kind, table in (("account", accounts), ("token", tokens))
            for name in connection.scalars(select(table.c.name).order_by(table.c.name))
        ]
    return f"These were restored, so remove any that has gone since: {', '.join(names)}." if names else None


def _present_access(url: URL, saved_key: list[dict[str, Any]]) -> Held | None:
    """None for a new installation, or one too damaged to say. It is read as it is, with no upgrade."""
    if url.drivername == "sqlite" and not Path(str(url.database)).exists():
        return None
    engine = open_engine(url)
    try:
        with suppress(DBAPIError), engine.connect() as connection:
            held = {table: _rows(connection, table) for table in _ACCESS_TABLES}
            has_own = any(rows for table, rows in held.items() if table is not cookie_key)
            is_same = bool(saved_key) and held[cookie_key] == saved_key
            if has_own or is_same or connection.scalar(select(runs.c.id).limit(1)):
                return held
        return None
    finally:
        engine.dispose()


def _rows(connection: Connection, table: Table) -> list[dict[str, Any]]:
    if not inspect(connection).has_table(table.name):
        return []
    names = [column["name"] for column in inspect(connection).get_columns(table.name)]
    columns = [column for column in table.c if column.name in names]
    return [dict(row) for row in connection.execute(select(*columns)).mappings()]
