"""Choosing and ordering what a page and its CSV both show."""

from dataclasses import replace

from fleetlens_backend.alerts.technicians import list_technicians
from fleetlens_backend.fleet.names import is_named
from fleetlens_backend.fleet.scope import Choices, Scope, route_sizes
from fleetlens_core.names import natural
from fleetlens_dashboard.session import database


def as_offered(name: str, options: list[str]) -> str | None:
    """A name from an address, in any letter case. An unknown one stays, so that it matches nothing."""
    if not name or name in options:
        return name or None
    return next((option for option in options if is_named(option, name)), name)


def scope_of(offered: Choices, search: str, site: str, route: str) -> Scope:
    on_route = as_offered(route, offered.routes)
    return Scope(search, as_offered(site, offered.sites), (on_route,) if on_route else None)


def on_routes_of(technician: str, scope: Scope) -> Scope:
    """The part of a scope that a technician answers for. As for alerts, letter case does not count."""
    theirs = {
        route.casefold()
        for found in list_technicians(database())
        if found.name.casefold() == technician.casefold()
        for route in found.routes
    }
    routes = route_sizes(database()) if scope.routes is None else scope.routes
    return replace(scope, routes=tuple(route for route in routes if route and route.casefold() in theirs))


def route_rows() -> list[tuple[str | None, int, list[str]]]:
    """Each route, how many machines it has and its technicians; last, the machines with no route."""
    technicians, sizes = list_technicians(database()), route_sizes(database())
    return [
        (
            route,
            sizes[route],
            [
                one.name if one.channels else f"{one.name} (no address)"
                for one in technicians
                if (route or "").casefold() in map(str.casefold, one.routes)
            ],
        )
        for route in sorted(sizes, key=lambda route: (route is None, natural(route or "")))
    ]
