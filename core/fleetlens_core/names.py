"""Names that people type: checking them, and putting them in order."""

import re
import unicodedata

from fleetlens_core.errors import FleetlensError

MAX_NAME_LENGTH = 100
NOT_TEXT = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # control characters, and bytes that were not UTF-8


def check_name(typed: str, what: str) -> str:
    """A name that a person typed, without the spaces around it."""
    name = typed.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or NOT_TEXT.search(name):
        raise FleetlensError(f"{what} needs 1 to {MAX_NAME_LENGTH} characters, on one line")
    return name


def natural(name: str) -> tuple[str, str]:
    """A sort key that puts A2 before A10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name


def name_key(name: str) -> str:
    """The same for names that differ only in letter case, spacing or characters that cannot be seen."""
    if not name.isascii():
        name = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
        name = re.sub("[\u2010-\u2015\u2212]", "-", name)
    return " ".join(name.casefold().split())
