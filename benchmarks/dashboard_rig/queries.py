"""What each view asks of the database in one refresh, through the functions that the pages call."""

from collections.abc import Callable
from functools import partial

from benchmarks.dashboard_rig.large_fleet import machine_name
from fleetlens_backend.fleet.scope import EVERYTHING, Scope
from fleetlens_dashboard import app
from fleetlens_dashboard.views import fleet, incidents, lines, machine, machine_lists, review, rounds, units
from fleetlens_dashboard.views.settings import routes, technicians

Load = Callable[[float], object]

VIEWS: dict[str, list[Load]] = {
    "Fleet": [partial(fleet.load, EVERYTHING, {}), partial(incidents.load_days, EVERYTHING)],
    "Fleet, one route": [
        partial(fleet.load, Scope(routes=("Route 7",)), {}),
        partial(incidents.load_days, Scope(routes=("Route 7",))),
    ],
    "Fleet, searched": [partial(fleet.load, Scope("vm-1"), {})],
    "Incidents": [partial(incidents.load, EVERYTHING, "open", "Route 7 technician")],
    "Incidents, resolved": [partial(incidents.load, EVERYTHING, "resolved", None)],
    "Incidents, trends": [partial(incidents.load, EVERYTHING, "record", None)],
    "One incident": [partial(incidents.load_one, 48_000)],
    "Machines": [partial(machine_lists.load, EVERYTHING, "")],
    "Machines to approve": [partial(machine_lists.load_unapproved, EVERYTHING)],
    "Rounds": [rounds.load_routes],
    "One round": [partial(rounds.load, ["Route 7"])],
    "One machine": [partial(machine.load_one, machine_name(2500), ("", ""))],
    "Mango lines": [lines.load],
    "One line": [partial(lines.load_one, "Line 1"), partial(lines.load_records, "Line 1")],
    "Units": [partial(units.load, "")],
    "Units, searched": [partial(units.load, "unit-1")],
    "One unit": [partial(units.load_one, "unit-7")],
    "Review": [lambda now: review.ReviewQueue("spiral").load(now), partial(review.load_versions, "spiral")],
    "Banners": [app.load_status],
    "Settings": [technicians.load, routes.load],
}
