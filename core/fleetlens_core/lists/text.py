"""Reading a list that was saved as text, with any common separator."""

import codecs
import csv
import io
import re
from contextlib import suppress
from itertools import islice

from fleetlens_core.errors import FleetlensError
from fleetlens_core.lists.headings import HEADER_WITHIN, Grid, Headings, best_row, find_header
from fleetlens_core.lists.sheet import MAX_ROWS, Sheet, check_size, sheet_under

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What spreadsheets save as plain "CSV" around the world.
_REGIONAL = (*(f"cp{page}" for page in (*range(1250, 1258), 932, 949)), "mac-roman", "gb18030")
_WESTERN = "Windows-1252"
# Text that is truly in one of these wins by far. Unweighted, so would one "Café" among plain names.
_ODDS = {"Windows-1251": 0.4, "Windows-1253": 0.4, "Windows-1257": 0.65, "MacRoman": 0.75}
_WORD = re.compile(r"[^\s,;|]+", re.ASCII)
_WEB_PAGE = re.compile(r"\s*(<(!doctype|\?xml|html|head|meta|style|body|div|table)\b|MIME-Version:)", re.I)


def read_text_list(content: bytes, headings: Headings, encoding: str | None = None) -> Sheet:
    """`encoding` is that of a file that is not Unicode. Errors are sentences about "it", the file."""
    check_size(content)
    text = _decode(content, encoding).removesuffix("\x1a")
    if _WEB_PAGE.match(text):
        raise FleetlensError(
            "it is a web page or XML, whatever its name; open it in a spreadsheet, and save it as CSV UTF-8"
        )
    grid = _split(text, headings)
    return sheet_under(find_header(grid, headings), grid, headings)


def _decode(content: bytes, encoding: str | None) -> str:
    """A list has too few words to tell regional encodings apart for sure, so only one is read unasked."""
    found = _likeliest(content, encoding)
    try:
        text = content.decode(found)
    except UnicodeError:
        raise FleetlensError(f"it is not text in {found} throughout; save it as CSV UTF-8") from None
    if encoding or codecs.lookup(found).name in _UNICODE or text == content.decode(_WESTERN, "replace"):
        return text
    raise RegionalEncodingError(
        found, next(word[0] for word in _WORD.finditer(text) if not word[0].isascii())
    )


def _likeliest(content: bytes, encoding: str | None) -> str:
    import chardet  # which a unit does not have

    # The library weighs only the start of what it is given, and plain lines tell it nothing.
    telling = b"".join(line for line in content.splitlines(keepends=True) if not line.isascii()) or content
    try:
        guesses = chardet.detect_all(
            telling,
            ignore_threshold=True,
            max_bytes=len(telling) + 1,
            include_encodings=[*_UNICODE, *([encoding] if encoding else _REGIONAL)],
            no_match_encoding=encoding or _WESTERN,
        )
    except (LookupError, ValueError):
        raise FleetlensError(f"{encoding!r} is not an encoding such as Windows-1250") from None
    best = max(guesses, key=lambda guess: guess["confidence"] * _ODDS.get(guess["encoding"] or "", 1))
    if best["encoding"] is None:
        raise FleetlensError("it is not text; save it as CSV UTF-8")
    return best["encoding"]


class RegionalEncodingError(FleetlensError):
    def __init__(self, encoding: str, word: str) -> None:
        self.encoding = encoding
        super().__init__(f"it seems to be in {encoding}, in which it has {word[:30]!r}; save it as CSV UTF-8")


def _split(text: str, headings: Headings) -> Grid:
    def headings_found(separator: str) -> int:
        with suppress(csv.Error):
            top = csv.reader(
                io.StringIO(text[:100_000], newline=""), delimiter=separator, skipinitialspace=True
            )
            return best_row(list(islice(top, HEADER_WITHIN)), headings)[0]
        return 0

    separator = max(",;\t|", key=headings_found)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    grid: Grid = []
    try:
        grid.extend(islice(reader, MAX_ROWS + HEADER_WITHIN + 1))
    except csv.Error as error:
        raise FleetlensError(f'row {len(grid) + 1} has a stray or unclosed " ({error})') from error
    return grid
