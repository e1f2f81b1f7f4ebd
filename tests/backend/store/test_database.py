import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from fleetlens_backend.store import migrate
from fleetlens_backend.store.database import SQLITE_FILE, Database, announce_change
from fleetlens_backend.store.lease import AlreadyServing, serving
from fleetlens_backend.store.tables import metadata
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.readings import server
from fleetlens_core.errors import FleetlensError
from support.intake import Sender, coil, rows
from support.programs import eventually, free_port


def test_the_migrations_build_exactly_the_tables_that_the_code_declares(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_current_database_opens_without_alembic_while_another_writes(database):
    script = (
        "import sys; from fleetlens_backend.store.database import Database;"
        "Database(sys.argv[1]); sys.exit('alembic' in sys.modules)"
    )
    with database.write():
        subprocess.run([sys.executable, "-c", script, str(database.url)], check=True)


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(FleetlensError, match="newer Fleetlens"):
        Database(database.url)


def test_another_programs_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as theirs:
        theirs.execute("CREATE TABLE readings (x)")
    with pytest.raises(FleetlensError, match="'readings' from another program"):
        Database.in_folder(tmp_path)


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """Opens a filled database with a release that has one more migration."""
    with Database.in_folder(tmp_path) as database:
        Sender(database)(coil(1))
    latest = migrate.revisions()[-1]
    monkeypatch.setattr(migrate, "MIGRATIONS", shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations"))

    def run(*steps):
        head = (
            f"import sqlalchemy as sa\nfrom alembic import op\nrevision, down_revision = '9000', '{latest}'\n"
        )
        (migrate.MIGRATIONS / "versions" / "9000_next.py").write_text(
            "\n    ".join([f"{head}def upgrade():", *steps])
        )
        return Database.in_folder(tmp_path)

    return run


def test_an_upgrade_keeps_a_copy_and_every_row_that_refers_to_a_rebuilt_table(upgrade, tmp_path):
    rebuild = (
        "with op.batch_alter_table('machines', recreate='always') as t: t.add_column(sa.Column('x', sa.Text))"
    )
    with upgrade(rebuild) as database, database.write() as connection:
        assert rows(database, coils, "label") == ["Down"]
        assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1
    (copy,) = tmp_path.glob("*.before-upgrade-*")
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT label FROM coils").fetchall() == [("Down",)]


def test_an_upgrade_that_would_orphan_rows_changes_nothing(upgrade, tmp_path):
    with pytest.raises(FleetlensError, match="left as it was"):
        upgrade("op.create_table('extra', sa.Column('x', sa.Text))", "op.execute('DELETE FROM machines')")
    with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as kept:
        assert kept.execute("SELECT count(*) FROM machines").fetchone() == (1,)
        assert not kept.execute("SELECT 1 FROM sqlite_master WHERE name = 'extra'").fetchall()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("hunter2", "looks like"),
        ("mysql://me:hunter2@127.0.0.1/x", "looks like"),
        ("postgresql://me:hunter2@127.0.0.1:port/x", "looks like"),
        ("postgresql://me:my@hunter2@127.0.0.1/x", "%40"),
        ("sqlite://", "looks like"),
        ("postgres://me:hunter2@127.0.0.1:{port}/x", "Connection refused"),
        ("postgresql://me@127.0.0.1:{port}/x?password=hunter2", "check that the server runs"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/x?colour=red", "colour"),
    ],
)
def test_a_bad_url_gets_one_clear_line_without_the_password(url, words):
    with pytest.raises(FleetlensError, match=words) as raised:
        Database(url.format(port=free_port()))
    assert "hunter2" not in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_missing_database_is_named(postgres):
    with pytest.raises(FleetlensError, match='database "nope" does not exist'):
        Database(f"postgresql://fleetlens@127.0.0.1:{postgres.port}/nope")


def test_a_missing_driver_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(FleetlensError, match=r"fleetlens\[postgres\]"):
        Database(f"postgresql://127.0.0.1:{free_port()}/x")


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / SQLITE_FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(FleetlensError, match=r"fleetlens\.db.*damaged.*fleetlens restore"):
        Database.in_folder(tmp_path)
    assert (tmp_path / SQLITE_FILE).read_bytes() == b"not a database" * 100
    with pytest.raises(FleetlensError, match="is not a folder"):
        Database.in_folder(tmp_path / SQLITE_FILE)


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_only_the_owner_can_read_any_of_its_files(tmp_path):
    with Database.in_folder(tmp_path / "odd ?#%20 name") as database, serving(database):
        Sender(database)(coil(1))
        made = list(tmp_path.rglob("*"))
        assert len(made) > 3
        assert [path for path in made if path.stat().st_mode & 0o077] == []


def test_a_writer_that_never_rests_does_not_starve_another(database):
    stop = threading.Event()

    def hog():
        with Database(database.url) as own:  # shares no memory with the other, as in another process
            while not stop.is_set():
                with own.write() as connection:
                    announce_change(connection)
                    stop.wait(0.03)

    thread = threading.Thread(target=hog)
    thread.start()
    try:
        eventually(lambda: rows(database, server, "revision")[0])
        turns = []
        for _ in range(5):
            with database.write():
                turns += rows(database, server, "revision")
    finally:
        stop.set()
        thread.join()
    assert turns[-1] - turns[0] < 30


def test_one_holder_at_a_time_has_the_lease(database):
    with Database(database.url) as other:
        with serving(database):
            assert other.is_served()
            with pytest.raises(AlreadyServing, match="already running"), serving(other):
                pass
        eventually(lambda: not other.is_served())


def test_sqlite_syncs_each_commit_whatever_its_build_would_do(tmp_path):
    with Database.in_folder(tmp_path) as database:
        database.close()
        event.listen(
            database.engine, "connect", lambda new, _: new.execute("PRAGMA synchronous=OFF"), insert=True
        )
        with database.write() as connection:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL
