"""CSV in which nothing is a formula to a spreadsheet."""

import re
from collections.abc import Iterable, Sequence

# Text that a spreadsheet would run or an import would trim. Text that only looks guarded is guarded
# too, so that `unguarded` can undo it exactly.
_NEEDS_GUARD = re.compile(r"\A'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]|\A'+\d+\Z|\s\Z")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_cell(value: object) -> str:
    """One field. Text that begins like a formula gets a leading apostrophe; numbers stay numbers."""
    if not isinstance(value, str):
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if _NEEDS_GUARD.search(value):
        value = f"'{value}"
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value


def csv_line(values: Iterable[object]) -> str:
    return ",".join(map(csv_cell, values)) + "\n"


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A whole small file."""
    return csv_line(header) + "".join(map(csv_line, rows))


def unguarded(cell: str) -> str:
    """The text that a field stands for: exactly what `csv_cell` guarded, or else the field trimmed."""
    rest = cell[1:]
    if cell[:1] == "'" and (rest.isdecimal() or _NEEDS_GUARD.search(rest)):  # people type '010 too
        return rest
    return cell.strip()
