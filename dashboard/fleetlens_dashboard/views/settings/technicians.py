"""Technicians, their addresses, and the messages lately sent to them."""

from functools import partial
from zoneinfo import ZoneInfo

import streamlit as st

from fleetlens_backend.alerts import technicians
from fleetlens_backend.alerts.log import failures, recent_notices
from fleetlens_backend.alerts.technicians import Technician
from fleetlens_backend.fleet.scope import choices
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.forms import Edits, saved
from fleetlens_dashboard.panels import Action, as_operator, asked, browser_zone, live
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.settings.layout import form, table_and_form

ADDRESS_EXAMPLE = "ntfys://ntfy.example.com/north-route"
ADDRESS_HELP = (
    "An Apprise address: mail, SMS, Telegram, Slack, ntfy, a webhook and more."
    " It holds secrets, so it is never shown again in full."
)


def show() -> None:
    table, side = table_and_form()
    edited = _find(asked("edit"))
    with table:
        if edited:
            actions: dict[str, Action] = {"test": _test, "remove_address": _remove_address}
            live("settings/addresses", partial(load_addresses, edited.name), actions, every=3)
            _add_address(edited.name)
        else:
            live("settings/technicians", load, {"test": _test, "remove": _remove}, every=3)
    with side:
        _edit(edited) if edited else _add()


def load(_now: float) -> dict[str, object]:
    return {
        "technicians": technicians.list_technicians(database()),
        "failures": failures(database()),
        "notices": recent_notices(database(), 10),
    }


def load_addresses(name: str, _now: float) -> dict[str, object]:
    errors = {one.channel: one.error for one in failures(database()) if one.recipient == name}
    return {"technician": _existing(name), "errors": errors}


def _add() -> None:
    with form("Add a technician"):
        name = st.text_input("Name")
        addresses = st.text_area("Addresses, one a line", placeholder=ADDRESS_EXAMPLE, help=ADDRESS_HELP)
        edits = _details(Technician(""))
        if st.form_submit_button("Save", type="primary"):
            with as_operator():
                if _find(name):
                    raise FleetlensError(f"There is already a technician named {name}: use Edit beside them.")
                new = technicians.save_technician(
                    database(), name, addresses=addresses.splitlines(), **edits.changed
                )
                saved(f"Saved {new.name}.")


def _edit(technician: Technician) -> None:
    with form("Routes and hours"):
        edits = _details(technician)
        if st.form_submit_button("Save", type="primary"):
            with as_operator():
                technicians.save_technician(database(), _existing(technician.name).name, **edits.changed)
                saved(f"Saved {technician.name}.")


def _details(stored: Technician) -> Edits:
    edits, offered = Edits(f"technician {stored.name}"), choices(database())
    edits.several("routes", "Routes and lines", stored.routes, [*offered.routes, *offered.lines])
    quiet = edits.text("quiet_hours", "Quiet hours", stored.quiet_hours, placeholder="Such as 22:00-06:30")
    morning = edits.text("morning", "Send the day's round at", stored.morning, placeholder="Such as 07:00")
    own = browser_zone()
    suggested = own.key if isinstance(own, ZoneInfo) else None
    # Hours that are already set keep the server's zone until a person changes that.
    has_hours = stored.quiet_hours or stored.morning
    zone = edits.text(
        "timezone",
        "Time zone of those hours",
        stored.timezone or (None if has_hours else suggested),
        placeholder=f"The server's; yours is {suggested}" if suggested else "The server's",
    )
    if (quiet or morning) and not has_hours:
        edits.changed["timezone"] = zone
    edits.tick("supervisor", "Also told when nobody acknowledges", stored.supervisor)
    return edits


def _add_address(name: str) -> None:
    with form("Add an address"):
        address = st.text_input("Address", placeholder=ADDRESS_EXAMPLE, help=ADDRESS_HELP, autocomplete="off")
        if st.form_submit_button("Add the address"):
            with as_operator():
                technicians.add_address(database(), name, address)
                saved(f"Added an address for {name}.")


def _find(name: str) -> Technician | None:
    known = technicians.list_technicians(database())
    return next((one for one in known if one.name.casefold() == name.strip().casefold()), None)


def _existing(name: str) -> Technician:
    if found := _find(name):
        return found
    raise FleetlensError(f"{name} has been removed.")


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


def _remove_address(viewer: Viewer, name: str, channel: str) -> str:
    viewer.must_be_operator()
    technicians.remove_address(database(), name, channel)
    return f"Removed {channel}."
