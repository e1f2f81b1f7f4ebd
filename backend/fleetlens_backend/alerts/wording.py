"""The words of an alert. Each stands alone on a phone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from fleetlens_backend.alerts.channels import Message
from fleetlens_backend.fleet.times import age_words
from fleetlens_backend.fleet.troubles import HAPPENED, TroubleKind
from fleetlens_backend.vending.incident_queries import Incident
from fleetlens_core.vocabulary import (
    turn_words,
)

MOST_LINES = 20

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


@dataclass(frozen=True)
class Trouble:
    kind: TroubleKind
    detail: str
    unit: str | None
    machine: str | None
    line: str | None
    site: str | None
    since: float


def about_coils(
    faults: Sequence[Incident], now: float, public_url: str | None, *, escalation: bool = False
) -> Message:
    """One machine's coils at risk."""
    first, alone = faults[0], len(faults) == 1
    what = f"{first.coil} is" if alone else f"{len(faults)} coils are"
    place = _place(first.machine, first.site)
    # Some channels drop the title, so the body names the machine too.
    rows = [place, *_at_most([_coil_line(fault, now) for fault in faults])]
    if escalation:
        rows.append("Nobody has acknowledged this.")
    page = ("incidents", {"incident": first.id}) if alone else ("machine", {"machine": first.machine})
    return _message(f"{'Unacknowledged: ' * escalation}{place}: {what} at risk", rows, public_url, *page)


def about_troubles(troubles: Sequence[Trouble], now: float, public_url: str | None) -> Message:
    """Troubles of one kind: of one unit or line, or of all the units that are silent."""
    first = troubles[0]
    rows = _at_most([_trouble_line(trouble, now) for trouble in troubles])
    happened = HAPPENED[first.kind]
    if first.kind == "silent" and len(troubles) > 1:
        return _message(f"{len(troubles)} units have gone silent", rows, public_url, "units", {})
    if first.unit:
        return _message(f"Unit {first.unit} {happened}", rows, public_url, "units", {"unit": first.unit})
    if first.line:
        title = f"{_place(first.line, first.site)} {happened}"
        return _message(title, rows, public_url, "lines", {"line": first.line})
    return _message(f"Fleetlens {happened}", rows, public_url, "units", {})


def _coil_line(fault: Incident, now: float) -> str:
    product = f" ({fault.product})" if fault.product else ""
    taken = f" {fault.acknowledged_by} has acknowledged it." if fault.acknowledged_by else ""
    name, age = fault.coil, age_words(now - fault.opened_at)
    return f"Slot {name}{product}: {fault.label} for {age}.{_advice(fault)}{taken}"


def _advice(fault: Incident) -> str:
    if not (turn := fault.turn):
        return ""
    return f" Turn it {'about ' * (fault.tip_degrees is None)}{turn_words(turn)}."


def _trouble_line(trouble: Trouble, now: float) -> str:
    age, post = age_words(now - trouble.since), trouble.machine or trouble.line
    names = [name for name in (trouble.unit, post and _place(post, trouble.site)) if name]
    what = f"last heard {age} ago." if trouble.kind == "silent" else f"{trouble.detail} ({age} ago)"
    return f"{' on '.join(names)}: {what}" if names else what


def _place(name: str, site: str | None) -> str:
    return f"{name} at {site}" if site else name


def _at_most(rows: list[str]) -> list[str]:
    return rows if len(rows) <= MOST_LINES else [*rows[:MOST_LINES], f"And {len(rows) - MOST_LINES} more."]


def _message(
    title: str, rows: list[str], public_url: str | None, page: str, query: dict[str, object]
) -> Message:
    if public_url:
        rows = [*rows, f"{public_url.rstrip('/')}/{page}?{urlencode(query, quote_via=quote)}".rstrip("?")]
    return Message(_one_line(title), "\n".join(map(_one_line, rows)))


def _one_line(text: str) -> str:
    """A name must not start a line of its own, a mail header or a terminal's escape sequence."""
    return _UNPRINTABLE.sub(" ", text).strip()
