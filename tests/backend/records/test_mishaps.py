"""A full disk, a command that is stopped or run as root, and a restore after someone has left."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fleetlens_backend.access import accounts, tokens
from fleetlens_backend.records.backup import backup, restore
from fleetlens_backend.records.retention import prune
from fleetlens_backend.store.database import SQLITE_FILE, Database, DiskFull
from fleetlens_backend.store.space import set_room_aside
from fleetlens_broker.hosting.folder import BrokerFolder
from support.alerting import mango, report
from support.command import fleetlens
from support.programs import eventually, program

PASSWORD = "correct horse"


def add_old_readings(database, count):
    with database.write() as connection:
        connection.exec_driver_sql(
            "WITH RECURSIVE n(seq) AS (SELECT 2 UNION ALL SELECT seq + 1 FROM n LIMIT ?)"
            " INSERT INTO readings (run_id, seq, at, label, confidence, line_id, model)"
            " SELECT 1, seq, 1e9, 'A', 1, 1, hex(randomblob(200)) FROM n",
            (count,),
        )


def fill_the_disk_and_prune(folder):
    with Database.in_folder(folder) as database:
        report(database, mango())
        set_room_aside(database.url)
        with pytest.raises(DiskFull, match="fleetlens prune"):
            for _ in range(200):
                add_old_readings(database, 1000)
                database.checkpoint()
    with pytest.raises(OSError, match="No space"):
        (folder / "other").write_bytes(bytes(2**26))
    print(fleetlens("prune", "--keep-days", 1, "--data", folder).stdout)
    assert (folder / SQLITE_FILE).stat().st_size < 2**20
    assert (folder / f"{SQLITE_FILE}.reserve").exists()
    with Database.in_folder(folder) as database:
        report(database, mango())


def test_prune_runs_on_a_full_disk_and_gives_space_back(tmp_path):
    private = [program("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=32m small "$0"'
    if subprocess.run([*private, mount, tmp_path], capture_output=True).returncode:
        pytest.skip("this system lets no process mount a small disk of its own")
    command = [*private, f'{mount} && "$1" "$2" "$0"', tmp_path, sys.executable, __file__]
    tests = {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | tests)
    assert result.returncode == 0, result.stderr
    assert "MB back to the disk" in result.stdout


def test_prune_shrinks_a_file_that_was_made_only_to_grow(tmp_path):
    with Database.in_folder(tmp_path) as database:
        with database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA auto_vacuum=NONE")
            connection.exec_driver_sql("VACUUM")
        report(database, mango())
        add_old_readings(database, 6000)
        assert prune(database, 1).freed_bytes > 2e6


def test_a_backup_that_is_terminated_leaves_nothing_behind(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    Database.in_folder(data).close()
    out.mkdir()
    stall = (
        "import time, zipfile; zipfile.ZipFile.write = lambda *_: time.sleep(60);"
        "from fleetlens_cli.main import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", stall, "backup", out, "--data", data]) as process:
        eventually(lambda: list(out.glob("*/backup.zip")))
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert list(out.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can leave files in another's folder")
def test_commands_run_as_root_leave_the_data_folder_to_its_owner(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    os.chown(data, 999, 998)
    folder = BrokerFolder(data)
    folder.advertise([folder.secure_address("127.0.0.1", 1)], ours=True)
    fleetlens("unit", "add", "one", "--machine", "VM-1", "--data", data, cwd=tmp_path)
    with Database.in_folder(data) as database:
        backup(database, data, data / "backup.zip")
    restore(data / "backup.zip", data)
    assert [path for path in data.rglob("*") if (path.stat().st_uid, path.stat().st_gid) != (999, 998)] == []


@pytest.mark.parametrize("staying", [[], ["office"]])
def test_a_restore_lets_no_removed_account_or_old_password_back_in(database, tmp_path, staying):
    folder, file, url = tmp_path / "data", tmp_path / "backup.zip", database.url.render_as_string(False)
    for name in ("leaver", *staying):
        accounts.add_account(database, name, PASSWORD)
    tokens.add_token(database, "old-erp", read_only=True)
    cookie = accounts.sign_in(database, "leaver", PASSWORD)
    backup(database, folder, file)
    accounts.remove_account(database, "leaver")
    tokens.remove_token(database, "old-erp")
    for name in staying:
        accounts.set_password(database, name, "a newer one")
    database.close()
    restore(file, folder, url)
    assert [account.name for account in accounts.list_accounts(database)] == staying
    assert tokens.list_tokens(database) == []
    assert accounts.signed_in_as(database, cookie) is None
    assert accounts.sign_in(database, "office", PASSWORD) is None

    assert "leaver" in "".join(restore(file, tmp_path / "new").notes)
    with Database.in_folder(tmp_path / "new") as new:
        assert accounts.signed_in_as(new, cookie) is None
        assert accounts.sign_in(new, "leaver", PASSWORD)


if __name__ == "__main__":
    fill_the_disk_and_prune(Path(sys.argv[1]))
