"""Commands in a Python that lacks what Windows lacks."""

import subprocess
import sys

import pytest

WINDOWS = """
import os, signal, socket, sys
import asyncio, filelock, platformdirs, shutil, socketserver, tempfile  # these go by the platform's name
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
del os.geteuid, os.getuid, os.chown, os.fork, signal.SIGHUP, signal.SIGKILL, socket.AF_UNIX
from fleetlens_cli.main import main
main()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLENS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("USERNAME", "office")
    return lambda words: subprocess.run(
        [sys.executable, "-c", WINDOWS, *words.split()], cwd=tmp_path, capture_output=True, text=True
    )


def test_lists_and_backups_work(run, tmp_path):
    (tmp_path / "list.csv").write_text("machine\nVM-1")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "fleetlens.toml").write_text("alert-wait = 5")
    for words in (
        "import machines list.csv",
        "unit add one",
        "backup b.zip",
        "restore b.zip",
        "export machines",
    ):
        result = run(words)
        assert result.returncode == 0, result.stderr
    assert "VM-1" in result.stdout


@pytest.mark.parametrize("command", ["serve", "broker", "dashboard", "demo"])
def test_the_server_says_that_it_needs_linux(run, command):
    assert run(command).stderr == "fleetlens: this command needs Linux; on Windows, run it under WSL\n"
