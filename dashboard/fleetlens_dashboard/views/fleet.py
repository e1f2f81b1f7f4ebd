"""Fleet: what needs attention now."""

from functools import partial

from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.overview import fleet
from fleetlens_backend.packing.line_status import list_lines
from fleetlens_backend.units.paging import count_units, ranked_units
from fleetlens_backend.vending.machines import SEEN_DAYS
from fleetlens_dashboard.filters import filter_parameters, machine_filters
from fleetlens_dashboard.panels import live
from fleetlens_dashboard.session import database
from fleetlens_dashboard.views.incidents import show_days

ROWS = 12
UNIT_ROWS = 6


def show() -> None:
    scope = machine_filters("Fleet")
    live("fleet", partial(load, scope, filter_parameters()))
    if not scope.search.strip():
        show_days(scope)


def load(scope: Scope, filters: dict[str, str], now: float) -> dict[str, object]:
    health = count_units(database(), now, scope)
    ailing = min(health["silent"] + health["degraded"], UNIT_ROWS)
    return {
        "attention": fleet.attention(database(), now, scope, ROWS),
        "coverage": fleet.coverage(database(), now, scope),
        "matches": fleet.list_machines(database(), now, scope, ROWS) if scope.search.strip() else [],
        "health": health,
        "ailing": ranked_units(database(), now, scope, limit=ailing) if ailing else [],
        "lines": list_lines(database(), now, scope=scope),
        "filters": filters,
        "filtered": not scope.is_everything,
        "seen_days": SEEN_DAYS,
    }
