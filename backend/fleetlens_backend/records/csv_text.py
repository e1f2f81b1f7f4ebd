"""CSV in which nothing is a formula to a spreadsheet."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fleetlens_core.lists.cells import NEEDS_GUARD

_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_cell(value: object) -> str:
    """One field. Text that begins like a formula gets a leading apostrophe; numbers stay numbers."""
    if not isinstance(value, str):
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if NEEDS_GUARD.search(value):
        value = f"'{value}"
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value


def csv_line(values: Iterable[object], cell: Callable[[Any], str] = csv_cell) -> str:
    return ",".join(map(cell, values)) + "\n"


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A whole small file."""
    return csv_line(header) + "".join(map(csv_line, rows))
