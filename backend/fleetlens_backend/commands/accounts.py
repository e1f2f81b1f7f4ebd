"""`fleetlens account`: who may sign in to the dashboard."""

import getpass
import sys
from typing import Literal

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json


def add(
    name: str,
    *,
    role: Literal["operator", "technician"] = "operator",
    technician: str | None = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Add an account. Asks for its password, or reads one line from standard input.

    Parameters
    ----------
    name
        The name to sign in with.
    role
        An operator may do everything. A technician sees the fleet and works on incidents.
    technician
        The technician whose routes are this account's "Mine". Default: the one with the same name.
    """
    from fleetlens_backend.access.accounts import add_account

    account = add_account(store.open(), name, _ask_password(), role, technician)
    print(f"Added the {account.role} account {account.name}.")


def list_accounts(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the accounts and their roles."""
    from fleetlens_backend.access import accounts

    found = accounts.list_accounts(store.open())
    if as_json:
        print_json(found)
        return
    if not found:
        print("There are no accounts. Add one with `fleetlens account add NAME`.")
    for account in found:
        print(f"{account.role:<12}{account.name}")


def remove(name: str, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Remove an account and sign it out everywhere."""
    from fleetlens_backend.access.accounts import remove_account

    remove_account(store.open(), name)
    print(f"Removed {name}.")


def password(name: str, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Change an account's password and sign it out everywhere."""
    from fleetlens_backend.access.accounts import set_password

    set_password(store.open(), name, _ask_password())
    print(f"Changed the password of {name}.")


def _ask_password() -> str:
    """Never an option, which other users of the computer could read in the process list."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    typed = getpass.getpass("Password: ")
    if typed != getpass.getpass("Again: "):
        raise FleetlensError("The two passwords differ. Nothing was changed.")
    return typed
