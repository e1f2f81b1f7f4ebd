"""Wording for a screen of two rows of 16 characters."""

from collections.abc import Iterable, Sequence

from fleetlens_core.vocabulary import UNSURE, CoilLabel
from fleetlens_device.hardware.lcd import WIDTH, printable
from fleetlens_device.outbox_file import DiskError
from fleetlens_models.spiral.classifier import CoilAnswer

PAGE_SECONDS = 3.0


def spread(left: str, right: str) -> str:
    """Two texts at the two ends of a row. The left one gives way."""
    room = WIDTH - len(right)
    return printable(left)[: room - 1].ljust(room) + right


def pages(words: Iterable[str]) -> list[str]:
    """Rows that hold the words in order, with none split."""
    rows: list[str] = []
    for word in words:
        if rows and len(rows[-1]) + 1 + len(word) <= WIDTH:
            rows[-1] += f" {word}"
        else:
            rows.append(word)
    return rows


def in_turn(rows: Sequence[str], seconds: float) -> str:
    """The row whose turn it is, so long after the first appeared."""
    return rows[int(seconds / PAGE_SECONDS) % len(rows)]


def coil_code(slot: str, side: str) -> str:
    return f"{slot}-L" if side == "left" else slot


def sync_row(held: int, *, online: bool, refused: bool = False) -> str:
    if online:
        return f"Sending {held}" if held else "All synced"
    count = str(held) if held < 1000 else f"{held // 1000}k" if held < 10**5 else "99k+"
    word = "REFUSED" if refused else "OFFLINE"
    return f"{word} {count:>3} held" if len(count) < 4 else f"{word} {count}"


def verdict_row(code: str, label: CoilLabel, answer: CoilAnswer, *, risky: bool) -> str:
    if label == UNSURE:
        return f"UNSURE  {(answer.reason or '').lower()}"
    word, verdict = label.upper(), "RISK" if risky else "OK"
    room = WIDTH - len(word) - len(verdict) - 2
    return spread(f"{printable(code)[-room:]} {word}".lstrip(), verdict)


def advice_row(code: str, advice: str) -> str:
    """Such as "B4 Turn 140 CW". A long code takes the place of the verb."""
    return spread(code, advice if len(code) + len(advice) < WIDTH else advice.removeprefix("Turn "))


def not_saved(error: DiskError) -> tuple[str, str]:
    return "NOT SAVED", "Disk full" if error.full else "Disk error"
