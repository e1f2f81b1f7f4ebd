"""One machine: its cabinet of dials, and what can be done to it."""

from functools import partial

import streamlit as st

from fleetlens_backend.editing.renaming import rename_machine
from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.fleet.names import is_named
from fleetlens_backend.fleet.times import age_words
from fleetlens_backend.learning.pictures import pictures_of_coil
from fleetlens_backend.overview.machine import Machine, find_machine
from fleetlens_backend.units.health import list_units
from fleetlens_backend.vending import homes
from fleetlens_backend.vending.layouts import in_trays
from fleetlens_backend.vending.machines import set_service, update_machine
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import coil_name
from fleetlens_dashboard.actions import ON_INCIDENTS, RETIRING
from fleetlens_dashboard.filters import toolbar
from fleetlens_dashboard.forms import Edits, saved
from fleetlens_dashboard.panels import Action, as_operator, ask_first, asked, current_viewer, live, still
from fleetlens_dashboard.questions import Question
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views import machine_lists
from fleetlens_dashboard.views.rule_form import rule_form


def show() -> None:
    if not asked("machine"):
        return machine_lists.show()
    machine = find_machine(database(), 0, asked("machine"), history=0)
    if machine is None:
        return still("missing", thing="machine", page="machine", all="all machines")
    with toolbar():
        about = [machine.site, machine.route, machine.model]
        still("heading", title=machine.name, about=about, back=("machine", "Machines"))
        if current_viewer().is_operator:
            if st.button("Risk rule", icon=":material/rule:"):
                _change_rule(machine)
            if st.button("Edit", icon=":material/edit:"):
                _edit(machine)
            if st.button("Rename", icon=":material/merge:"):
                _rename(machine.name)
    own: dict[str, Action] = {
        "service": partial(_service, machine.name),
        "approve": partial(_approve, machine.name),
        "unapprove": partial(_approve, machine.name, undo=True),
        "pusher": partial(_pusher, machine.name),
    }
    wanted = asked("slot"), asked("side") or "right"
    return live("machine", partial(load_one, machine.name, wanted), ON_INCIDENTS | RETIRING | own)


def load_one(name: str, wanted: tuple[str, str], now: float) -> dict[str, object]:
    machine = find_machine(database(), now, name)
    if machine is None:
        raise FleetlensError("This machine is no longer in the database.")
    chosen = min(
        machine.coils,
        key=lambda coil: (
            not (is_named(coil.slot, wanted[0]) and coil.side == wanted[1]),
            coil.state != "risky",
        ),
        default=None,
    )
    return {
        "machine": machine,
        "trays": in_trays(machine.coils),
        "chosen": chosen,
        "pictures": pictures_of_coil(database(), chosen.id, 3) if chosen else [],
        "units": list_units(database(), now, names=machine.units),
        "edits": list_edits(database(), "machine", machine.id, 10),
    }


def _service(machine: str, _viewer: Viewer, minutes: str) -> str:
    if set_service(database(), machine, int(minutes) or None):
        return f"{machine} sends no alerts for {age_words(int(minutes) * 60)}."
    return f"{machine} sends alerts again."


def _approve(machine: str, viewer: Viewer, slot: str = "", side: str = "", *, undo: bool = False) -> Question:
    edit = partial(
        homes.approve, database(), [machine], viewer.name, slot=slot or None, side=side or None, undo=undo
    )
    what = f"coil {coil_name(slot, side)}" if slot else f"every coil of {machine}"
    if undo:
        advice = "Its home, and any pusher, is forgotten. The risk rule judges it again."
        return Question(f"Undo the approval of {what}?", "Undo it", edit, advice)
    return Question(f"Approve {what}?", "Approve", edit, machine_lists.APPROVING)


def _pusher(machine: str, viewer: Viewer, slot: str, side: str, change: str) -> str:
    homes.set_pusher(database(), machine, slot, side, viewer.name, fitted=change == "fitted")
    outcome = "has a pusher, so it is never at risk" if change == "fitted" else "is judged again"
    return f"{machine} {coil_name(slot, side)} {outcome}."


@st.dialog("Risk rule", on_dismiss="rerun")
def _change_rule(machine: Machine) -> None:
    slots = list(dict.fromkeys(coil.slot for coil in machine.coils))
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
                update_machine(database(), machine.name, by=current_viewer().name, **edits.changed)
                saved(f"Saved {machine.name}.")


@st.dialog("Rename or merge")
def _rename(name: str) -> None:
    with st.form("rename", border=False):
        st.caption("Give another machine's name to make the two one. The old name goes on working.")
        new = st.text_input("New name")
        if st.form_submit_button("See what will change", type="primary"):
            with as_operator():
                ask_first(_renaming(name, new, current_viewer()), "machine")


def _renaming(old: str, new: str, viewer: Viewer) -> Question:
    other = find_machine(database(), 0, new.strip(), history=0)
    merging = other is not None and other.name != old and is_named(other.name, new)
    edit = partial(rename_machine, database(), old, new, viewer.name, merging=merging)
    if merging:
        return Question(
            f"Merge {old} into {new}?", "Merge", edit, "Both histories stay. This cannot be undone."
        )
    return Question(f"Rename {old}?", "Rename", edit)
