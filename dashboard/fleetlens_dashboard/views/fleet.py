"""Fleet: what needs attention now."""

from collections import Counter
from functools import partial

from fleetlens_backend.units.listing import UnitState
from fleetlens_backend.views import fleet
from fleetlens_backend.views.lines import list_lines
from fleetlens_backend.views.scope import Scope
from fleetlens_dashboard.filters import filter_parameters, machine_filters, toolbar
from fleetlens_dashboard.panels import live, still
from fleetlens_dashboard.selections import matching_units
from fleetlens_dashboard.session import database
from fleetlens_dashboard.views.incidents import show_days

ROWS = 12


def show() -> None:
    with toolbar():
        still("heading", title="Fleet")
        scope = machine_filters()
    live("fleet", partial(load, scope, filter_parameters()))
    if not scope.search.strip():
        show_days(scope)


def load(scope: Scope, filters: dict[str, str], now: float) -> dict[str, object]:
    lines = [line for line in list_lines(database(), now) if _covers(scope, line.name, line.site)]
    units = matching_units(now)
    if not scope.is_everything:
        machines, names = fleet.machine_sites(database(), scope), {line.name for line in lines}
        units = [
            unit for unit in units if unit.machine in machines or unit.line in names or _walks(unit, scope)
        ]
    return {
        "attention": fleet.attention(database(), now, scope, ROWS),
        "coverage": fleet.coverage(database(), now, scope),
        "matches": fleet.list_machines(database(), now, scope, ROWS) if scope.search.strip() else [],
        "health": dict.fromkeys(("up", "degraded", "silent", "asleep"), 0) | Counter(u.health for u in units),
        "ailing": [unit for unit in units if unit.health in ("silent", "degraded")],
        "lines": lines,
        "filters": filters,
        "filtered": not scope.is_everything,
        "seen_days": fleet.SEEN_DAYS,
    }


def _covers(scope: Scope, line: str, site: str | None) -> bool:
    named = all(word in f"{line} {site or ''}".casefold() for word in scope.search.casefold().split())
    return named and scope.routes is None and scope.site in (None, site)


def _walks(unit: UnitState, scope: Scope) -> bool:
    """Whether a handheld belongs to the chosen route."""
    return unit.route in (scope.routes or ())
