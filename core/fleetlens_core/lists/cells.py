"""The text that a cell stands for."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from fleetlens_core.names import NOT_TEXT

# Text that a spreadsheet would run or an import would trim, which exports guard with an apostrophe.
# Text that only looks guarded is guarded too, so that `unguarded` can undo it exactly.
NEEDS_GUARD = re.compile(r"\A'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]|\A'+\d+\Z|\s\Z")

_INVISIBLE = re.compile(r"[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Joiners spell words in some scripts, and emoji. Beside ASCII, or at an end, they show as nothing.
_IDLE_JOINERS = re.compile(r"(?<![^\0-\x7f])[\u200c\u200d]+|[\u200c\u200d]+(?![^\0-\x7f])")
_ODD_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f]")
_HYPHEN = re.compile(r"[\u2010\u2011]")


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, plain spaces, nothing invisible."""
    if text.isascii():
        return text
    text = _IDLE_JOINERS.sub("", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", _HYPHEN.sub("-", _ODD_SPACE.sub(" ", text)))


def unguarded(cell: str) -> str:
    """Exactly what an export guarded, or else the cell trimmed."""
    rest = cell[1:]
    if cell[:1] == "'" and (rest.isdecimal() or NEEDS_GUARD.search(rest)):  # people type '010 too
        return rest
    return cell.strip()


def cell_text(cell: Any) -> str:
    """Raises ValueError with the end of a sentence about the cell."""
    if isinstance(cell, str):
        if cell.startswith('="') and cell.endswith('"'):  # how some programs keep 010 from becoming 10
            cell = cell[2:-1]
        text = unguarded(tidy(cell))
        if NOT_TEXT.search(text):
            text = " ".join(text.split())  # a line break within a cell
            if NOT_TEXT.search(text):
                raise ValueError("holds a control character")
        return text
    if isinstance(cell, int | float):
        if abs(cell) >= 1e15:
            raise ValueError("is a number too long for a spreadsheet to keep; format it as text")
        return str(int(cell) if cell % 1 == 0 else cell)
    raise ValueError(f"is a date, a time or an error ({getattr(cell, 'value', cell)}); type it again as text")


@lru_cache(1024)
def keyword(text: str) -> str:
    """A heading or a word such as "left", whatever its letter case, spaces, accents and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text[:100])).casefold()


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not tidy(cell).strip()
