"""Upgrading from release 0.1.0, whose code comes from git history: the server first, or a unit first."""

import os
import subprocess
from pathlib import Path

import pytest

from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import write_picture
from support.command import Running, exported, fleetlens
from support.programs import eventually, free_port, program

RELEASE = "1a2c713"
PARTS = ("broker", "models", "device", "backend", "dashboard", "cli")
NEW = {}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The environment in which `fleetlens` is the old release."""
    folder = tmp_path_factory.mktemp("release")
    git = [program("git"), "-C", Path(__file__).parents[2], "archive", RELEASE, *PARTS]
    archive = subprocess.run(git, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    subprocess.run([program("tar"), "-x", "-C", folder], input=archive.stdout, check=True)
    environment = {"PYTHONPATH": os.pathsep.join(str(folder / part) for part in PARTS)}
    assert "vends" not in fleetlens("import", "--help", env=environment).stdout
    return environment


def test_each_side_can_be_upgraded_first_and_the_backup_leads_back(old, tmp_path, webhook):
    program("mosquitto")
    data = ("--data", tmp_path / "data")
    listen = (
        "--listen",
        f"127.0.0.1:{free_port()}",
        "--no-dashboard",
        "--notify",
        webhook.url,
        "--alert-wait",
        0,
    )

    def show(unit, picture, release):
        """The unit stops once the server has given a receipt for all that it saw."""
        write_picture(tmp_path / unit / "0.png", picture)
        fleetlens("unit", "run", tmp_path / f"{unit}.toml", env=release, timeout=120)

    def labels(release):
        return [row["label"] for row in exported("readings", *data, env=release)]

    with Running("serve", *data, *listen, env=old) as server:
        for unit, place in (("coil", "--machine"), ("belt", "--line")):
            fleetlens("unit", "add", unit, place, "One", *data, cwd=tmp_path, env=old)
            with (tmp_path / f"{unit}.toml").open("a") as file:
                file.write(f'camera = "{unit}"\nlcd = "none"\n')
        show("coil", paint_coil(1, 180), NEW)
        show("belt", paint_mango(1, "D"), NEW)
        eventually(lambda: webhook.posts)
        assert "stop it" in fleetlens("machine", "list", *data, check=False).stderr
        fleetlens("backup", tmp_path / "before.zip", *data, env=old)
        before = labels(old)
        assert (before[0], len(before)) == ("Down", 2)
        assert server.interrupt() == 0

    with Running("serve", *data, *listen) as server:
        assert (tmp_path / "data" / "fleetlens.db.before-upgrade-0001").exists()
        fleetlens(
            "machine", "approve", "One", *data
        )  # its plan now holds what the old unit has never heard of
        show("coil", paint_coil(1, 0), old)
        show("belt", paint_mango(1, "D"), old)
        assert labels(NEW)[:3] == [*before, "Up"]
        assert len(labels(NEW)) == 4
        assert [row["resolution"] for row in exported("incidents", *data)] == ["approved", ""]
        assert server.interrupt() == 0

    assert "newer Fleetlens" in fleetlens("machine", "list", *data, env=old, check=False).stderr
    fleetlens("restore", tmp_path / "before.zip", *data, env=old)
    assert labels(old) == before
