import sqlite3
from contextlib import suppress

import pytest

from fleetlens_backend.store import database as module
from fleetlens_backend.store.database import Database, DatabaseUnavailable, announce_change
from fleetlens_core.errors import FleetlensError
from support.programs import eventually


@pytest.mark.parametrize("statement", [b"SELECT 1", b"COPY units (name) FROM STDIN"])
def test_a_client_that_freezes_in_a_write_loses_its_turn(postgres, monkeypatch, statement):
    def writes():
        with suppress(DatabaseUnavailable), other.write(may_pause=True) as connection:
            announce_change(connection)
            return True

    with Database(url := postgres.new_database()) as frozen, Database(url) as other:
        monkeypatch.setattr(module, "LONGEST_PAUSE", 0.5)
        monkeypatch.setattr(module, "WAIT_SECONDS", 1)
        with pytest.raises(DatabaseUnavailable), frozen.write() as connection:
            connection.connection.dbapi_connection.pgconn.exec_(statement)
            eventually(writes)
            announce_change(connection)


def test_an_old_sqlite_is_named_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(FleetlensError, match=r"needs SQLite 3\.35"):
        Database.in_folder(tmp_path)
    assert list(tmp_path.iterdir()) == []
