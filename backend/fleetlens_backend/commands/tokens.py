"""`fleetlens token`: which programs may use the API."""

import sys
from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.json_lines import AsJson, print_json


def add(
    name: str,
    *,
    read_only: Annotated[bool, Parameter(negative=())] = False,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Make a token and print it. It is shown only this once.

    Parameters
    ----------
    name
        The program that will use it. What it changes is recorded under this name.
    read_only
        Let it read, and change nothing.
    """
    from fleetlens_backend.access.tokens import add_token

    secret = add_token(store.open(), name, read_only)
    if as_json:
        return print_json([{"name": name.strip(), "read_only": read_only, "token": secret}])
    print("Send it as `Authorization: Bearer TOKEN`. It will not be shown again.", file=sys.stderr)
    return print(secret)


def list_tokens(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the tokens, without their secrets."""
    from fleetlens_backend.access import tokens
    from fleetlens_backend.fleet.times import local_text, zone_named

    found, zone = tokens.list_tokens(store.open()), zone_named(None)
    if as_json:
        return print_json(found)
    rows = (
        (each.name, "read" if each.read_only else "read and change", local_text(each.created_at, zone))
        for each in found
    )
    return print_table(
        ("Name", "May", "Made"), rows, "There are no tokens. Make one with `fleetlens token add NAME`."
    )


def remove(name: str, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Remove a token. Its next request is refused."""
    from fleetlens_backend.access.tokens import remove_token

    remove_token(store.open(), name)
    print(f"Removed {name}.")
