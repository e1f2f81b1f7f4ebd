"""Scan: from photos of a machine to its readings. A scan's id is in the address, so it outlives a reload."""

from contextlib import suppress
from functools import cache, partial
from types import NoneType

import streamlit as st

from fleetlens_backend.vending.layouts import save_layout
from fleetlens_core.errors import FleetlensError
from fleetlens_core.risk import short_advice
from fleetlens_core.scanning import calls
from fleetlens_core.scanning.layout import Layout, span_words, tray_text
from fleetlens_core.scanning.review import Review
from fleetlens_core.vocabulary import coil_name, counted, some_of
from fleetlens_dashboard.filters import machine_filters, toolbar
from fleetlens_dashboard.markup import ASSETS
from fleetlens_dashboard.panels import Action, asked, current_viewer, done, live, note, sentence, still
from fleetlens_dashboard.scanner import ask_scanner, layout_for
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.machine_lists import load_machines

REFRESH_SECONDS = 3  # only to clear a toast, since nothing else changes by itself


def show() -> None:
    with suppress(FleetlensError):  # the first photo will say so
        ask_scanner(calls.Wake(), NoneType)
    if not (machine := asked("machine")):
        scope = machine_filters("Scan")
        return live("scan_machines", partial(load_machines, scope), every=None)
    viewer, scan = current_viewer(), asked("scan")
    try:
        layout = layout_for(viewer, machine)
    except FleetlensError as error:
        return note(sentence(error), "bad")
    with toolbar():
        still("heading", title=f"Scan {layout.machine}", back=("scan", "Choose another machine"))
        if scan and _may_name(viewer, layout) and st.button("Name the slots", icon=":material/edit:"):
            _name_slots(layout.machine, scan)
    load = partial(_load, viewer, layout.machine, scan, asked("ring"))
    live("scan", load, _actions(layout.machine), every=REFRESH_SECONDS)
    uploader = st.components.v2.component("fleetlens_scan", js=_script(), isolate_styles=False)
    uploader(key="scan-uploader", data={"megabytes": calls.MOST_PHOTO_MEGABYTES})
    return None


def _load(viewer: Viewer, machine: str, scan: str, chosen: str, _now: float) -> dict[str, object]:
    review = layout = problem = None
    try:
        layout = layout_for(viewer, machine)
        review = ask_scanner(calls.Look(scan, viewer.name, layout), Review) if scan else None
    except FleetlensError as error:
        problem = sentence(error)
    rings = review.rings if review and review.saved == "no" else []
    return {
        "machine": machine,
        "layout": layout,
        "review": review if review and review.photos else None,
        "chosen": next((ring for ring in rings if f"{ring.photo}-{ring.find}" == chosen), None),
        "problem": problem,
        "MOST_PHOTOS": calls.MOST_PHOTOS,
        **{each.__name__: each for each in (coil_name, short_advice, some_of, span_words)},
    }


def _actions(machine: str) -> dict[str, Action]:
    def correct(viewer: Viewer, scan: str, correction: calls.Correction, outcome: str) -> str:
        ask_scanner(calls.Look(scan, viewer.name, layout_for(viewer, machine), correction), Review)
        return outcome

    def move(viewer: Viewer, scan: str, photo: str, find: str, name: str) -> str:
        outcome = f"That is {name}." if name else "That ring is left out."
        return correct(viewer, scan, calls.Move(int(photo), int(find), name or None), outcome)

    def accept(viewer: Viewer, scan: str, photo: str, find: str) -> str:
        return correct(viewer, scan, calls.Accept(int(photo), int(find)), "That tray is confirmed.")

    def pair(viewer: Viewer, scan: str, tray: str, coils: str) -> str:
        outcome = f"Its slots have {counted(int(coils), 'coil')} each."
        return correct(viewer, scan, calls.Pair(int(tray), coils == "2"), outcome)

    def remove(viewer: Viewer, scan: str, photo: str) -> str:
        return correct(viewer, scan, calls.Remove(int(photo)), "The photo is removed.")

    def save(viewer: Viewer, scan: str) -> str:
        layout = layout_for(viewer, machine)
        review = ask_scanner(calls.Save(scan, viewer.name, layout), Review)
        if review.new_list:
            save_layout(database(), machine, review.new_list, viewer.name)
        return "Saved." if review.saved == "yes" else "The backend has not answered yet."

    return {"move": move, "accept": accept, "pair": pair, "remove": remove, "save": save}


def _may_name(viewer: Viewer, layout: Layout) -> bool:
    return viewer.is_operator or not (layout.listed and layout.trays)


@st.dialog("Name the slots")
def _name_slots(machine: str, scan: str) -> None:
    viewer = current_viewer()
    try:
        layout = layout_for(viewer, machine)
        look = partial(calls.Look, scan, viewer.name, layout)
        with st.form("slots", border=False):
            shown = "\n".join(map(tray_text, ask_scanner(look(), Review).trays))
            label = "A line for each tray, from the top. Write a double slot as: A1 left, A1"
            typed = st.text_area(label, shown, height=260, max_chars=20_000)
            if st.form_submit_button("Use these names", type="primary"):
                ask_scanner(look(calls.Rename(typed)), Review)
                done("Saving the scan will keep these names.")
    except FleetlensError as error:
        note(sentence(error), "bad")


@cache
def _script() -> str:
    return (ASSETS / "scan.js").read_text("utf-8")
