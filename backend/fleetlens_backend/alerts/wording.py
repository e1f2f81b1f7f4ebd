"""The words of an alert. Each stands alone on a phone."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from fleetlens_backend.alerts.fitting import Brief, Message
from fleetlens_backend.fleet.times import age_words
from fleetlens_backend.fleet.troubles import HAPPENED, TroubleKind
from fleetlens_backend.vending.incident_queries import Incident
from fleetlens_backend.vending.rounds import MachineVisit, SiteVisit
from fleetlens_core.vocabulary import counted, turn_words

MOST_LINES, MOST_COILS_IN_ROW = 20, 6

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
    faults: Sequence[Incident],
    now: float,
    public_url: str | None,
    *,
    escalation: bool = False,
    serviced: bool = False,
) -> Message:
    """One machine's coils at risk."""
    first, alone = faults[0], len(faults) == 1
    what = f"{first.coil} is" if alone else f"{len(faults)} coils are"
    place, prefix = _place(first.machine, first.site), "Unacknowledged: " * escalation
    # Some channels drop the title, so the body names the machine too.
    rows = [place, *_at_most([_coil_line(fault, now) for fault in faults])]
    rows += ["Service mode has ended."] * serviced + ["Nobody has acknowledged this."] * escalation
    links = _machine_links(first, public_url)[alone:]
    brief = _brief(first.machine, [_coil_words(fault) for fault in faults], links, prefix)
    return _message(f"{prefix}{place}: {what} {'still ' * serviced}at risk", rows, brief)


def about_first_sight(faults: Sequence[Incident], seen: int, now: float, public_url: str | None) -> Message:
    """A machine that was found with many coils at a risky placement, where they may always have rested."""
    first, found = faults[0], f"{len(faults)} of {max(seen, len(faults))} coils"
    place, labels = _place(first.machine, first.site), " or ".join(sorted({each.label for each in faults}))
    rows = [
        f"{place} was seen for the first time, and {found} rest {labels}.",
        "If it vends well as it is, approve it: you will then hear only of a coil that moves.",
        "Or work through it:",
        *_at_most([_coil_line(fault, now) for fault in faults]),
    ]
    if not public_url:
        rows.append(f"To approve it: fleetlens machine approve {shlex.quote(first.machine)}")
    advice = f"first seen, {found} {labels}. Approve or turn them"
    brief = _brief(first.machine, [advice], _machine_links(first, public_url))
    return _message(f"{place}: first seen, {found} at risk", rows, brief)


def about_troubles(troubles: Sequence[Trouble], now: float, public_url: str | None) -> Message:
    """Troubles of one kind: of one unit or line, or of all the units that are silent."""
    first, happened = troubles[0], HAPPENED[troubles[0].kind]
    rows = _at_most([_trouble_line(trouble, now) for trouble in troubles])
    if first.kind == "silent" and len(troubles) > 1:
        title, names = f"{len(troubles)} units have gone silent", [str(each.unit) for each in troubles]
        return _message(title, rows, _brief(title, names, _links(public_url, "units")))
    if first.unit:
        name, links = f"Unit {first.unit}", _links(public_url, "units", unit=first.unit)
    elif first.line:
        name, links = _place(first.line, first.site), _links(public_url, "lines", line=first.line)
    else:
        name, links = "Fleetlens", []
    where = f" on {first.machine or first.line}" if first.unit and (first.machine or first.line) else ""
    links += _links(public_url, "lines" if first.line and not first.unit else "units")
    return _message(f"{name} {happened}", rows, _brief(name + where, [happened, first.detail], links))


def about_round(sites: Sequence[SiteVisit], routes: Sequence[str], public_url: str | None) -> Message:
    visits = [(site.site, visit) for site in sites for visit in site.machines]
    links = _links(public_url, "round", route=routes[0]) if len(routes) == 1 else []
    links += _links(public_url, "round")
    if not visits:
        return _message(
            "Today's round: nothing to visit",
            ["No coil is at risk."],
            _brief("Today's round", ["nothing to visit"], links),
        )
    coils = counted(sum(len(visit.coils) for _, visit in visits), "coil")
    title = f"Today's round: {counted(len(visits), 'machine')}, {coils}"
    rows = _at_most([_visit_line(site, visit) for site, visit in visits])
    return _message(title, rows, _brief("Today's round", [visit.machine for _, visit in visits], links))


def about_outage(error: str, is_full: bool) -> Message:
    what = "its disk is full" if is_full else "its database is failing"
    rows = [
        f"{error[0].upper()}{error[1:]}.",
        "Units keep their readings meanwhile. No other alert can be sent.",
    ]
    brief = _brief("Fleetlens", [f"{what}, so it stores nothing and sends no alerts"], [])
    return _message(f"Fleetlens cannot store readings: {what}", rows, brief)


def _visit_line(site: str | None, visit: MachineVisit) -> str:
    coils = [_coil_words(coil, with_product=True) for coil in visit.coils[:MOST_COILS_IN_ROW]]
    rest = [f"{len(visit.coils) - len(coils)} more"] * (len(visit.coils) > len(coils))
    return f"{_place(visit.machine, site)}{' (overdue)' * visit.overdue}: {'; '.join(coils + rest)}"


def _coil_words(fault: Incident, with_product: bool = False) -> str:
    """As short as on a unit's LCD."""
    product = f" ({fault.product})" if fault.product and with_product else ""
    turn = f", turn {turn_words(fault.turn, '', ('CW', 'CCW'))}" if fault.turn else ""
    return f"{fault.coil}{product} {fault.label if fault.home_degrees is None else 'moved'}{turn}"


def _coil_line(fault: Incident, now: float) -> str:
    product = f" ({fault.product})" if fault.product else ""
    taken = f" {fault.acknowledged_by} has acknowledged it." if fault.acknowledged_by else ""
    name, age = fault.coil, age_words(now - fault.opened_at)
    rest = fault.label if fault.home_degrees is None else "off its home"
    return f"Slot {name}{product}: {rest} for {age}.{_advice(fault)}{taken}"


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


def _links(public_url: str | None, page: str, **query: object) -> list[str]:
    """One, or none where the server has no address to link to."""
    if not public_url:
        return []
    return [f"{public_url.rstrip('/')}/{page}?{urlencode(query, quote_via=quote)}".rstrip("?")]


def _machine_links(fault: Incident, public_url: str | None) -> list[str]:
    """The incident's stays short in any language, while a letter of a name can take nine characters."""
    return _links(public_url, "machine", machine=fault.machine) + _links(
        public_url, "incidents", incident=fault.id
    )


def _brief(name: str, items: Sequence[str], links: Sequence[str], prefix: str = "") -> Brief:
    worded = tuple(map(_one_line, items[:MOST_LINES]))
    return Brief(_one_line(name), worded, tuple(links), len(items) - len(worded), prefix)


def _message(title: str, rows: list[str], brief: Brief) -> Message:
    return Message(_one_line(title), "\n".join(map(_one_line, [*rows, *brief.links[:1]])), brief=brief)


def _one_line(text: str) -> str:
    """A name must not start a line of its own, a mail header or a terminal's escape sequence."""
    return _UNPRINTABLE.sub(" ", text).strip()
