"""Mosquitto and PostgreSQL on loopback, which a test may kill and start again."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil

from fleetlens_broker.address import BrokerAddress
from support.programs import eventually, free_port, is_listening, program


class Server:
    """A program that serves on `port` while inside a `with` block."""

    def __init__(self, command, port, **options):
        self.command, self.port, self.options = command, port, options

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self.options
        )
        eventually(self.is_ready)

    def is_ready(self):
        return is_listening(self.port)

    def kill(self):
        if self.process.poll() is None:
            kill_tree(self.process)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


def kill_tree(process):
    """kill -9 a process that we started, and all that it started."""
    parent = psutil.Process(process.pid)
    parent.suspend()
    children = parent.children(recursive=True)
    process.kill()
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    process.wait()


class Mosquitto(Server):
    """An open broker, as a user might already have."""

    def __init__(self, folder, *settings):
        port = free_port()
        config = Path(folder) / f"mosquitto-{port}.conf"
        config.write_text(
            "\n".join(
                [f"listener {port} 127.0.0.1", "allow_anonymous true", "set_tcp_nodelay true", *settings, ""]
            )
        )
        super().__init__([program("mosquitto"), "-c", config], port)
        self.address = BrokerAddress("127.0.0.1", port)
        self.url = str(self.address)


class Postgres(Server):
    def __init__(self, *settings, inside=None):
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
        account = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}
        self.folder = tempfile.mkdtemp(prefix="fleetlens-postgres-", dir=inside)
        if account:
            shutil.chown(self.folder, "postgres")
        initdb = [
            program("initdb"),
            "-D",
            self.folder,
            "-U",
            "fleetlens",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **account)
        port = free_port()
        flags = [
            f"--{setting}"
            for setting in ("listen_addresses=127.0.0.1", "unix_socket_directories=", *settings)
        ]
        super().__init__([program("postgres"), "-D", self.folder, "-p", str(port), *flags], port, **account)

    def is_ready(self):
        if self.process.poll() is not None:  # the killed server's children had not yet let go
            self.start()
        return not subprocess.run(
            [
                program("pg_isready"),
                "-q",
                "-h",
                "127.0.0.1",
                "-p",
                str(self.port),
                "-U",
                "fleetlens",
                "-d",
                "postgres",
            ]
        ).returncode

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def require_password(self, password):
        """Become what the postgres image makes of POSTGRES_USER and its password."""
        self._execute("CREATE DATABASE fleetlens", f"ALTER USER fleetlens PASSWORD '{password}'")
        Path(self.folder, "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        self.process.send_signal(signal.SIGHUP)

    def _url(self, name):
        return f"postgresql://fleetlens@127.0.0.1:{self.port}/{name}"

    def _execute(self, *statements):
        import psycopg

        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
