"""Fleet: what needs attention now."""

from functools import partial

from fleetlens_backend.alerts.log import alert_states
from fleetlens_backend.editing.lookalikes import keep_apart, lookalikes
from fleetlens_backend.editing.renaming import rename_machine
from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.overview import fleet
from fleetlens_backend.overview.retired import list_retired
from fleetlens_backend.packing.line_status import list_lines
from fleetlens_backend.units.paging import count_units, ranked_units
from fleetlens_backend.vending.machines import SEEN_DAYS
from fleetlens_dashboard.actions import RETIRING
from fleetlens_dashboard.filters import filter_parameters, machine_filters
from fleetlens_dashboard.panels import live
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.incidents import show_days

ROWS = 12
UNIT_ROWS = 6
NOTES = 3
MANY_COILS, RECOUNT_SECONDS = 20_000, 10

_counts: dict[Scope, tuple[float, fleet.Coverage]] = {}  # each with its time


def show() -> None:
    scope = machine_filters("Fleet")
    live("fleet", partial(load, scope, filter_parameters()), RETIRING | {"merge": _merge, "keep": _keep})
    if not scope.search.strip():
        show_days(scope)


def load(scope: Scope, filters: dict[str, str], now: float) -> dict[str, object]:
    attention = fleet.attention(database(), now, scope, ROWS)
    health = count_units(database(), now, scope)
    ailing = min(health["silent"] + health["degraded"], UNIT_ROWS)
    return {
        "attention": attention,
        "alerts": _worst_alerts(attention.visits),
        "lookalikes": lookalikes(database(), scope),
        "returned": list_retired(database(), "machine", "line", "unit", only_returned=True),
        "most_notes": NOTES,
        "coverage": _coverage(scope, now),
        "matches": fleet.list_machines(database(), now, scope, ROWS) if scope.search.strip() else [],
        "health": health,
        "ailing": ranked_units(database(), now, scope, limit=ailing) if ailing else [],
        "lines": list_lines(database(), now, scope=scope),
        "filters": filters,
        "filtered": not scope.is_everything,
        "seen_days": SEEN_DAYS,
    }


def _coverage(scope: Scope, now: float) -> fleet.Coverage:
    """It reads every coil and moves slowly, so all viewers of many coils share one count for a while."""
    global _counts
    _counts = {key: kept for key, kept in _counts.copy().items() if 0 <= now - kept[0] < RECOUNT_SECONDS}
    if kept := _counts.get(scope):
        return kept[1]
    if (found := fleet.coverage(database(), now, scope)).coils >= MANY_COILS:
        _counts[scope] = now, found
    return found


def _worst_alerts(visits: list[fleet.Visit]) -> dict[str, str | None]:
    """For each machine, whether an alert about it is failing, has reached nobody, or is waiting."""
    states = alert_states(database(), [incident.id for visit in visits for incident in visit.incidents])
    worst: dict[str, str | None] = {}
    for visit in visits:
        its = {states.get(incident.id) for incident in visit.incidents}
        worst[visit.machine] = next(
            (state for state in ("failing", "nobody", "waiting") if state in its), None
        )
    return worst


def _merge(viewer: Viewer, reported: str, listed: str) -> str:
    viewer.must_be_operator()
    return rename_machine(database(), reported, listed, viewer.name, merging=True)


def _keep(viewer: Viewer, reported: str) -> str:
    viewer.must_be_operator()
    return keep_apart(database(), reported, viewer.name)
