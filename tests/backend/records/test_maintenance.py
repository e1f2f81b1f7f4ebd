import time

import pytest
from sqlalchemy import select

from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.ingest.intake import Intake
from fleetlens_backend.records import retention
from fleetlens_backend.records.backup import backup, restore
from fleetlens_backend.records.copying import move
from fleetlens_backend.store.database import SQLITE_FILE, Database
from fleetlens_backend.store.lease import serving
from fleetlens_backend.store.tables import metadata
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_core.errors import FleetlensError
from support.alerting import coil, mango, payload, report, told
from support.command import exported, fleetlens


def add_picture(database, seq, **columns):
    facts = {"task": "spiral", "label": "Down", "reason": "risky", "sample": False, "jpeg": b"\xff\0\\\n"}
    with database.write() as connection:
        connection.execute(pictures.insert().values({"run_id": 1, "seq": seq, "at": 1e9} | facts | columns))


def fill(database):
    save_technician(database, "North", routes=["N\\1"], addresses=["json://127.0.0.1:1/"], supervisor=True)
    report(database, coil('V"M', model="null"), mango(lot='a,"\\é'), run="first")
    add_picture(database, 1)
    told(database)


def contents(database):
    with database.read() as connection:
        return {
            name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
        }


def url_of(database):
    return database.url.render_as_string(hide_password=False)


def test_a_backup_made_while_serving_restores_and_keeps_what_it_replaces(database, tmp_path):
    folder, file = tmp_path / "data", tmp_path / "backup.zip"
    fill(database)
    saved = contents(database)
    with serving(database):
        backup(database, folder, file)
        with pytest.raises(FleetlensError, match="stop it first"):
            restore(file, folder, url_of(database))
    assert file.stat().st_mode & 0o777 == 0o600
    report(database, coil("VM-later"))
    replaced = contents(database)
    database.close()

    kept = restore(file, folder, url_of(database)).kept
    restored = contents(database)
    assert restored["events"].pop().type == "server.restored"
    assert restored == saved
    report(database, coil("VM-after"))  # new rows get ids of their own
    assert kept.stat().st_mode & 0o777 == 0o700
    if not database.is_sqlite:
        restore(kept / "backup.zip", kept)
    with Database.in_folder(kept) as old:
        assert contents(old) | {"events": contents(old)["events"][:2]} == replaced


@pytest.fixture
def saved(tmp_path):
    """A backup of the installation in `old`."""
    broker = BrokerFolder(tmp_path / "old")
    broker.authority()
    broker.accounts.issue("unit-1")
    (tmp_path / "old" / "fleetlens.toml").write_text("alert-wait = 5\n")
    with Database.in_folder(tmp_path / "old") as database:
        fill(database)
        backup(database, tmp_path / "old", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_new_server_gets_the_accounts_of_the_units_and_the_settings(saved, tmp_path):
    assert restore(saved, tmp_path / "new").kept is None
    assert BrokerFolder(tmp_path / "new").accounts.units() == ["unit-1"]
    for name in ("broker/authority.key", "fleetlens.toml"):
        assert (tmp_path / "new" / name).read_bytes() == (tmp_path / "old" / name).read_bytes()
        assert (tmp_path / "new" / name).stat().st_mode & 0o077 == 0


def test_restoring_replaces_a_damaged_database_and_lets_no_revoked_unit_back(saved, tmp_path):
    accounts = BrokerFolder(tmp_path / "old").accounts
    accounts.revoke("unit-1")
    (tmp_path / "old" / SQLITE_FILE).write_bytes(b"damaged" * 1000)
    kept = restore(saved, tmp_path / "old").kept
    assert (kept / SQLITE_FILE).read_bytes().startswith(b"damaged")
    assert accounts.units() == []
    with Database.in_folder(tmp_path / "old") as database:
        assert len(contents(database)["readings"]) == 2


@pytest.mark.parametrize(
    "spoil", [lambda b: b[:-100], lambda b: b[:9000] + b"flipped" + b[9007:], lambda b: b""]
)
def test_a_damaged_backup_changes_nothing(saved, tmp_path, spoil):
    before = (tmp_path / "old" / SQLITE_FILE).read_bytes()
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(FleetlensError, match="nothing was changed"):
        restore(saved, tmp_path / "old")
    assert (tmp_path / "old" / SQLITE_FILE).read_bytes() == before


def test_one_command_moves_an_installation_to_postgresql(tmp_path, postgres):
    url = postgres.new_database()
    with Database.in_folder(tmp_path) as old, Database(url) as new:
        fill(old)
        with serving(old), pytest.raises(FleetlensError, match="stop it first"):
            move(old, new)
        fleetlens("move", url, "--data", tmp_path)
        assert contents(new) == contents(old)
        with pytest.raises(FleetlensError, match="already holds records"):
            move(old, new)
        assert Intake(new).take({"unit-1": [payload([coil()], run="first")]}).counts["repeated"] == 1
        report(new, coil("VM-after"))
    assert len(exported("incidents", "--data", tmp_path)) == 2


def test_retention_prunes_raw_records_and_keeps_what_was_learnt_from_them(database, monkeypatch):
    monkeypatch.setattr(retention, "READINGS_AT_ONCE", 2)
    old = time.time() - 10 * 86_400
    no_clock = mango(at=5, time_unsure=True)
    report(database, coil(at=old), mango(), *(mango(at=old) for _ in range(4)), mango(), no_clock, run="r")
    for seq, columns in enumerate([{}, {"verdict": "Up"}, {"coil_id": 1}, {"at": time.time()}], 1):
        add_picture(database, seq, **columns)
    before = contents(database)
    assert [retention.prune_some(database, 7) for _ in range(4)] == [True, True, True, False]
    after = contents(database)
    assert [row.seq for row in after["readings"]] == [2, 7, 8]
    assert [row.seq for row in after["pictures"]] == [2, 3, 4]
    assert [name for name in before if before[name] != after[name]] == ["pictures", "readings"]
