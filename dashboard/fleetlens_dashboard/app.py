"""The Streamlit app: the frame that every page shares."""

from datetime import datetime

import streamlit as st

from fleetlens_backend.alerts.log import failures, nobody_is_told, untold
from fleetlens_backend.alerts.receivers import RECEIVER
from fleetlens_backend.overview.system import system_state
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.markup import ASSETS, style_sheets
from fleetlens_dashboard.panels import browser_zone, current_viewer, live, note, sentence, still
from fleetlens_dashboard.session import database
from fleetlens_dashboard.views import fleet, incidents, lines, machine, review, rounds, scan, settings, units

PAGES = [
    (fleet.show, "Fleet", "space_dashboard", ""),
    (rounds.show, "Today's round", "route", "round"),
    (incidents.show, "Incidents", "notifications", "incidents"),
    (scan.show, "Scan", "photo_camera", "scan"),
    (machine.show, "Machines", "kitchen", "machine"),
    (lines.show, "Mango lines", "conveyor_belt", "lines"),
    (units.show, "Units", "videocam", "units"),
    (review.show, "Review", "fact_check", "review"),
    (settings.show, "Settings", "settings", "settings"),
]
OPERATORS_ONLY = ("review", "settings")


def main() -> None:
    # A Material icon as the page's icon would be fetched from Google.
    st.set_page_config("Fleetlens", str(ASSETS / "mark.svg"), "wide", initial_sidebar_state=210)
    st.logo(str(ASSETS / "logo.svg"), size="large", icon_image=str(ASSETS / "mark.svg"))
    for sheet in style_sheets():
        st.html(sheet)
    try:
        _show_page()
    except FleetlensError as error:
        note(sentence(error), "bad")
        _retry_soon()


def _show_page() -> None:
    viewer = current_viewer("page")
    pages = [
        st.Page(show, title=title, icon=f":material/{icon}:", url_path=path or "fleet", default=not path)
        for show, title, icon, path in PAGES
        if viewer.is_operator or path not in OPERATORS_ONLY
    ]
    page = st.navigation(pages)
    st.set_page_config(f"{page.title} · Fleetlens")
    st.session_state["page_path"] = page.url_path
    if viewer.signed_in:
        with st.sidebar:
            still("account")
    show_banners()
    page.run()


def show_banners() -> None:
    live("status", load_status, every=2)


def load_status(now: float) -> dict[str, object]:
    return {
        "system": system_state(database(), now),
        "nobody_is_told": nobody_is_told(database()),
        "receiver": RECEIVER,
        "untold": untold(database()),
        "failures": failures(database()),
        "time": f"{datetime.fromtimestamp(now, browser_zone()):%H:%M:%S}",
    }


def _retry_soon() -> None:
    """A wall display must come back by itself when the database does."""
    ticks = iter([False])

    @st.fragment(run_every=5)
    def retry() -> None:
        if next(ticks, True):
            st.rerun()

    retry()
