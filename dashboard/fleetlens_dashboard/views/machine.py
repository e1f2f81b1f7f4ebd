"""Machines: the list, and one cabinet drawn as its trays."""

from functools import partial

import streamlit as st

from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.fleet.times import age_words
from fleetlens_backend.learning.pictures import pictures_of_coil
from fleetlens_backend.overview import fleet
from fleetlens_backend.overview.machine import Machine, find_machine
from fleetlens_backend.units.health import list_units
from fleetlens_backend.vending.machines import set_service, update_machine
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.actions import ON_INCIDENTS
from fleetlens_dashboard.filters import PAGE_SIZE, filter_parameters, machine_filters, page_of, toolbar
from fleetlens_dashboard.forms import Edits, saved
from fleetlens_dashboard.markup import link
from fleetlens_dashboard.panels import as_operator, asked, current_viewer, live, still
from fleetlens_dashboard.selections import trays
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.rule_form import rule_form


def show() -> None:
    if name := asked("machine"):
        return _show_one(name)
    scope = machine_filters("Machines")
    return live("machines", partial(load, scope, link("labels", **filter_parameters())))


def load(scope: Scope, labels: str, now: float) -> dict[str, object]:
    page = page_of(fleet.count_machines(database(), scope))
    machines = fleet.list_machines(database(), now, scope, PAGE_SIZE, page.offset)
    return {"machines": machines, "page": page, "filtered": not scope.is_everything, "labels": labels}


def _show_one(name: str) -> None:
    machine = find_machine(database(), 0, name, history=0)
    if machine is None:
        return still("missing", thing="machine", page="machine", all="all machines")
    with toolbar():
        about = [machine.site, machine.route, machine.model]
        still("heading", title=name, about=about, back=("machine", "Machines"))
        if current_viewer().is_operator:
            if st.button("Risk rule", icon=":material/rule:"):
                _change_rule(machine)
            if st.button("Edit", icon=":material/edit:"):
                _edit(machine)
    actions = ON_INCIDENTS | {"service": partial(_service, name)}
    return live("machine", partial(load_one, name, (asked("slot"), asked("side") or "right")), actions)


def load_one(name: str, wanted: tuple[str, str], now: float) -> dict[str, object]:
    machine = find_machine(database(), now, name)
    if machine is None:
        raise FleetlensError("This machine is no longer in the database.")
    rows = trays(machine.coils)
    coils = [coil for row in rows for coil in row]
    chosen = min(
        coils, key=lambda coil: ((coil.slot, coil.side) != wanted, coil.state != "risky"), default=None
    )
    return {
        "machine": machine,
        "trays": rows,
        "chosen": chosen,
        "pictures": pictures_of_coil(database(), chosen.id, 3) if chosen else [],
        "units": list_units(database(), now, names=machine.units),
    }


def _service(machine: str, _viewer: Viewer, minutes: str) -> str:
    if set_service(database(), machine, int(minutes) or None):
        return f"{machine} sends no alerts for {age_words(int(minutes) * 60)}."
    return f"{machine} sends alerts again."


@st.dialog("Risk rule")
def _change_rule(machine: Machine) -> None:
    slots = list(dict.fromkeys(coil.slot for row in trays(machine.coils) for coil in row))
    rule_form([machine.model] if machine.model else [], slots, machine.model)


@st.dialog("Edit the machine", on_dismiss="rerun")
def _edit(machine: Machine) -> None:
    edits = Edits(f"machine {machine.name}")
    with st.form("machine", border=False):
        edits.text("site", "Site", machine.site)
        edits.text("route", "Route", machine.route, help="Its alerts go to this route's technicians.")
        edits.text("model", "Model", machine.model, help="Risk rules are set by model.")
        if st.form_submit_button("Save", type="primary"):
            with as_operator():
                update_machine(database(), machine.name, **edits.changed)
                saved(f"Saved {machine.name}.")
