"""The day's round: where to go today, for a phone and for print."""

from datetime import datetime, tzinfo
from functools import partial

from fleetlens_backend.fleet.scope import EVERYTHING, choices
from fleetlens_backend.fleet.times import day_bounds
from fleetlens_backend.overview.fleet import work_by_route
from fleetlens_backend.vending.rounds import MachineVisit, day_round
from fleetlens_dashboard.filters import PAGE_SIZE, Pick, filtered_heading, page_of
from fleetlens_dashboard.panels import asked, browser_zone, current_viewer, live
from fleetlens_dashboard.selections import on_routes_of
from fleetlens_dashboard.session import Viewer, database

Routes = list[str | None]  # None stands for the machines with no route


def show() -> None:
    filtered_heading("Today's round", Pick("route", choices(database()).routes, "All routes"), search=False)
    if routes := routes_asked(asked("route"), asked("show"), current_viewer()):
        return live("round", partial(load, routes), every=2)
    return live("rounds", load_routes, every=5)


def load_routes(now: float) -> dict[str, object]:
    return {"routes": work_by_route(database(), now)}


def routes_asked(route: str, tab: str, viewer: Viewer) -> Routes:
    """Those that the address names, or else a technician's own."""
    if route or tab == "no-route":
        return [route or None]
    own = on_routes_of(viewer.technician, EVERYTHING).routes if viewer.technician else None
    return list(own or ())


def visits_today(routes: Routes, now: float, zone: tzinfo) -> list[tuple[str | None, MachineVisit]]:
    """Each with its site, in the order of the round."""
    morning = day_bounds(datetime.fromtimestamp(now, zone).date(), zone)[0]
    sites = day_round(database(), now, routes, morning)
    return [(site.site, visit) for site in sites for visit in site.machines]


def load(routes: Routes, now: float) -> dict[str, object]:
    visits = visits_today(routes, now, browser_zone())
    page = page_of(len(visits))
    return {
        "routes": routes,
        "everything": [visit for _, visit in visits],
        "visits": visits[page.offset : page.offset + PAGE_SIZE],
        "page": page,
    }
