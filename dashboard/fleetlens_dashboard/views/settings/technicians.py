"""Technicians, their addresses, and the messages lately sent to them."""

import streamlit as st

from fleetlens_backend.alerts import technicians
from fleetlens_backend.alerts.log import failures, recent_notices
from fleetlens_backend.fleet.scope import choices
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.forms import Edits, saved
from fleetlens_dashboard.panels import as_operator, asked, live
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.settings.layout import form, table_and_form


def show() -> None:
    table, side = table_and_form()
    known = {technician.name: technician for technician in technicians.list_technicians(database())}
    edited = known.get(asked("edit"))
    if edited is None:
        with table:
            live("settings/technicians", load, {"test": _test, "remove": _remove}, every=3)
    with table if edited else side:
        _edit(edited, {name.casefold() for name in known})


def load(_now: float) -> dict[str, object]:
    return {
        "technicians": technicians.list_technicians(database()),
        "failures": failures(database()),
        "notices": recent_notices(database(), 10),
    }


def _edit(old: technicians.Technician | None, taken: set[str]) -> None:
    shown, offered = old or technicians.Technician(""), choices(database())
    edits = Edits(f"technician {shown.name}")
    with form("Edit the technician" if old else "Add a technician"):
        name = st.text_input("Name", shown.name, disabled=old is not None)
        edits.several("routes", "Routes and lines", shown.routes, [*offered.routes, *offered.lines])
        addresses = st.text_area(
            "New addresses, one a line" if old else "Addresses, one a line",
            placeholder="Leave empty to keep the present ones"
            if old
            else "ntfys://ntfy.example.com/north-route",
            help="Apprise addresses: mail, SMS, Telegram, Slack, ntfy, webhooks and more."
            " They hold secrets, so they are never shown again in full.",
        )
        edits.text("quiet_hours", "Quiet hours", shown.quiet_hours, placeholder="22:00-06:30")
        edits.text(
            "timezone", "Time zone", shown.timezone, placeholder="The server's, or such as Asia/Manila"
        )
        edits.tick("supervisor", "Also told when nobody acknowledges", shown.supervisor)
        buttons = st.container(horizontal=True)
        save = buttons.form_submit_button("Save", type="primary")
        if old and buttons.form_submit_button("Cancel"):
            st.query_params.pop("edit", None)
            st.rerun()
        if save:
            with as_operator():
                if old is None and name.strip().casefold() in taken:
                    raise FleetlensError(f"There is already a technician named {name}: use Edit beside them.")
                technician = technicians.save_technician(
                    database(),
                    name,
                    addresses=[line.strip() for line in addresses.splitlines() if line.strip()] or None,
                    **edits.changed,
                )
                st.query_params.pop("edit", None)
                saved(f"Saved {technician.name}.")


def _test(viewer: Viewer, name: str) -> str:
    viewer.must_be_operator()
    trials = technicians.send_test(database(), name)
    if failed := [f"{trial.channel}: {trial.error}" for trial in trials if trial.error]:
        raise FleetlensError(f"The test did not arrive. {'; '.join(failed)}")
    return f"Sent a test to {name}."


def _remove(viewer: Viewer, name: str) -> str:
    viewer.must_be_operator()
    technicians.remove_technician(database(), name)
    return f"Removed {name}."
