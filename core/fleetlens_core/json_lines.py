"""`--json`, which every command that lists or reports takes."""

import sys
from collections.abc import Iterable
from typing import Annotated

from cyclopts import Parameter

AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON Lines.")]


def print_json(items: Iterable[object]) -> None:
    """One object, from a dataclass or a dict, for each item."""
    import msgspec

    sys.stdout.write(msgspec.json.Encoder(enc_hook=str).encode_lines(items).decode())
