"""Which machines are on which route, and the clocks of sites."""

import streamlit as st

from fleetlens_backend.fleet.sites import list_sites, set_site_timezone
from fleetlens_backend.overview.fleet import machine_sites
from fleetlens_backend.packing.lines import list_lines, set_line_site
from fleetlens_backend.vending.machines import update_machine
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import counted
from fleetlens_dashboard.forms import choose, choose_many, required, saved
from fleetlens_dashboard.panels import as_operator, current_viewer, live
from fleetlens_dashboard.selections import route_rows
from fleetlens_dashboard.session import database
from fleetlens_dashboard.views.settings.layout import form, table_and_form


def show() -> None:
    table, side = table_and_form()
    with table:
        live("settings/routes", load, every=None)
    sites = list(list_sites(database()))
    with side:
        _move_machines(sites)
        if sites:
            _set_zone(sites)
        if lines := list(list_lines(database())):
            _place_line(lines, sites)


def load(_now: float) -> dict[str, object]:
    return {
        "routes": route_rows(),
        "sites": list_sites(database()),
        "lines": list_lines(database()),
    }


def _move_machines(sites: list[str]) -> None:
    site_of = machine_sites(database())
    with form("Put machines on a route"):
        known = [route for route, _, _ in route_rows() if route]
        route = choose("Route", known, new=True)
        whole_sites = choose_many("All machines at these sites", sites)
        single = choose_many("And these machines", list(site_of))
        if st.form_submit_button("Move them", type="primary"):
            with as_operator():
                names = {*single, *(name for name, site in site_of.items() if site in whole_sites)}
                if not (route and names):
                    raise FleetlensError("Choose a route and at least one machine.")
                for name in names:
                    update_machine(database(), name, route=route, by=current_viewer().name)
                saved(f"Put {counted(len(names), 'machine')} on {route}.")


def _set_zone(sites: list[str]) -> None:
    with form("Set a site's time zone"):
        site = choose("Site", sites)
        zone = st.text_input("Time zone", placeholder="Such as Asia/Manila; empty for the server's")
        if st.form_submit_button("Set the zone"):
            with as_operator():
                set_site_timezone(database(), required(site, "a site"), zone.strip() or None)
                saved(f"Set the time zone of {site}.")


def _place_line(lines: list[str], sites: list[str]) -> None:
    with form("Say where a line is"):
        line = choose("Line", lines)
        site = choose("At site", sites, new=True)
        if st.form_submit_button("Set the site"):
            with as_operator():
                set_line_site(database(), required(line, "a line"), required(site, "a site"))
                saved(f"Saved {line}.")
