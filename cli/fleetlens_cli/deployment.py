"""First-start secrets for an installation whose parts run apart, as under docker-compose.yml."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from fleetlens_backend.commands.options import DataOptions
from fleetlens_cli.settings import FILE_NAME
from fleetlens_core.files import write_atomically

if TYPE_CHECKING:
    from fleetlens_backend.store.database import Database


def init(*, postgres_at: str, broker_at: str, postgres_password: Path, data: Path | None = None) -> None:
    """Make passwords, a certificate authority and a fleetlens.toml that uses them, unless that is done.

    Parameters
    ----------
    postgres_at
        PostgreSQL's HOST:PORT. Its user and its database are both named fleetlens.
    broker_at
        The HOST:PORT at which the backend reaches `fleetlens broker`.
    postgres_password
        The file to hold the database's password. One that exists is kept.
    data
        The data folder. Default: your user data folder.
    """
    import tomlkit
    from sqlalchemy import URL

    from fleetlens_broker.address import TLS_PORT
    from fleetlens_broker.hosting.folder import BrokerFolder
    from fleetlens_cli.ports import split_address

    path = DataOptions(data).folder / FILE_NAME
    if path.exists():
        print(f"Kept {path}")
        return
    broker_host, broker_port = split_address(broker_at, "--broker-at")
    host, port = split_address(postgres_at, "--postgres-at")
    folder = BrokerFolder(path.parent)
    database = URL.create("postgresql", "fleetlens", _password_in(postgres_password), host, port, "fleetlens")
    settings = {
        "database": database.render_as_string(hide_password=False),
        "broker": [folder.backend_address(broker_host, broker_port or TLS_PORT).url()],
        "broker-ca": str(folder.authority().certificate),
    }
    write_atomically(path, tomlkit.dumps(settings).encode())
    print(f"Wrote {path}")


def make_first_account(database: "Database", password_file: Path) -> None:
    from fleetlens_backend.access import accounts

    if not accounts.has_accounts(database):
        accounts.add_account(database, "operator", _password_in(password_file))
        print(f"Sign in as operator, with the password in {password_file}", flush=True)


def _password_in(path: Path) -> str:
    if not path.exists():
        write_atomically(path, secrets.token_urlsafe(24).encode())
    return path.read_text().strip()
