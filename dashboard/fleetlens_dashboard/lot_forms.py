"""The dialogs that open, close, edit and delete a lot, and ask for a grower's report."""

from collections.abc import Callable
from datetime import date, datetime, timedelta, tzinfo
from functools import partial
from typing import Any

import streamlit as st

from fleetlens_backend.fleet.times import parse_time
from fleetlens_backend.packing import lots
from fleetlens_backend.packing.changes import Change
from fleetlens_backend.packing.line_status import Line
from fleetlens_backend.packing.lot_records import FACTS, Lot
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.forms import Edits, choose, saved
from fleetlens_dashboard.markup import link
from fleetlens_dashboard.panels import as_operator, current_viewer, note
from fleetlens_dashboard.session import database

TIME_HINT = "Such as 14:30, 2027-01-31 14:30, or 20m ago"


@st.dialog("Open a lot", on_dismiss="rerun")
def open_one(line: Line) -> None:
    with st.form("lot", border=False):
        if line.lot:
            note(f"Lot {line.lot.record.name} closes as this one opens, unless this one came before it.")
        name = st.text_input("Lot")
        grower, block, cultivar = (st.text_input(fact.title(), placeholder="Optional") for fact in FACTS)
        with st.expander("It opened earlier"):
            at = st.text_input(f"Opened at ({_zone_name(line.zone)})", placeholder=TIME_HINT)
            until = st.text_input("Closed at", placeholder="Only if it is already over")
        if st.form_submit_button("Open the lot", type="primary"):
            with as_operator():
                span = _time(at, line.zone), _time(until, line.zone, end_of_day=True)
                by = current_viewer().name
                lot = lots.open_lot(database(), line.name, name, grower, block, cultivar, *span, by=by)
                saved(f"{'Recorded' if lot.closed_at else 'Opened'} lot {lot.name}.")


@st.dialog("Close the lot at an earlier time", on_dismiss="rerun")
def close_earlier(line: Line) -> None:
    if line.lot is None:
        return note("No lot is open.")
    lot = line.lot.record
    note(f"Lot {lot.name} opened at {_typed(lot.opened_at, line.zone)}.")
    until = st.text_input(f"Closed at ({_zone_name(line.zone)})", placeholder=TIME_HINT)

    def close(dry_run: bool) -> Change:
        if (end := _time(until, line.zone, end_of_day=True)) is None:
            raise FleetlensError("Say when it closed.")
        return lots.edit_lot(
            database(), lot.line, lot.name, by=current_viewer().name, until=end, dry_run=dry_run
        )

    if _confirmed("Close the lot", close, preview=bool(until)):
        saved(f"Closed lot {lot.name}.")
    return None


@st.dialog("Edit the lot", on_dismiss="rerun")
def edit(lot: Lot, zone: tzinfo) -> None:
    edits = Edits(f"lot {lot.id}")
    edits.text("rename", "Lot", lot.name)
    for fact in FACTS:
        edits.text(fact, fact.title(), getattr(lot, fact))
    edits.text("at", f"Opened at ({_zone_name(zone)})", _typed(lot.opened_at, zone))
    edits.text("until", "Closed at", _typed(lot.closed_at, zone), placeholder="Empty while it is open")

    def change(dry_run: bool) -> Change:
        given: dict[str, Any] = dict(edits.changed)
        if "at" in given:
            given["at"] = _time(given["at"], zone)
        if "until" in given:
            given["until"] = _time(given["until"], zone, end_of_day=True)
            given["reopen"] = given["until"] is None
        return lots.edit_lot(
            database(), lot.line, lot.name, by=current_viewer().name, dry_run=dry_run, **given
        )

    if done := _confirmed("Save the lot", change, preview=bool(edits.changed)):
        st.query_params["lot"] = done.lot.name
        saved(f"Saved lot {done.lot.name}." if done.edits else "Nothing was changed.")


@st.dialog("Delete the lot", on_dismiss="rerun")
def delete(lot: Lot) -> None:
    note(f"The fruit of lot {lot.name} stays, and counts as if the lot had never been opened.", "warn")
    remove = partial(lots.delete_lot, database(), lot.line, lot.name, by=current_viewer().name)
    if _confirmed("Delete it", remove, preview=True):
        del st.query_params["lot"]
        saved(f"Deleted lot {lot.name}.")


@st.dialog("Grower's report", on_dismiss="rerun")
def ask_for_report(growers: list[str]) -> None:
    grower = choose("Grower", growers)
    since = st.date_input("Lots opened from", date.today() - timedelta(days=30), format="YYYY-MM-DD")
    until = st.date_input("Up to and including", None, format="YYYY-MM-DD")
    asked = {"grower": grower, "since": since, "until": until}
    with st.container(horizontal=True):
        st.link_button("Open the report", link("report", **asked), type="primary", disabled=not grower)
        st.link_button("As CSV", link("tables/grower-report.csv", **asked), disabled=not grower)


def _confirmed(button: str, change: Callable[..., Change], *, preview: bool) -> Change | None:
    """Say what a change will do, and make it when the button is pressed."""
    words = st.container()
    pressed = st.button(button, type="primary")
    with words, as_operator():
        if pressed:
            return change(dry_run=False)
        if preview:
            note("\n".join(["If you go on:", *(change(dry_run=True).move_sentences or ["No fruit moves."])]))
    return None


def _time(typed: str, zone: tzinfo, *, end_of_day: bool = False) -> float | None:
    typed = typed.strip().removesuffix(" ago")
    return parse_time(typed, zone, end_of_day=end_of_day) if typed else None


def _typed(at: float | None, zone: tzinfo) -> str:
    return "" if at is None else f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M:%S}"


def _zone_name(zone: tzinfo) -> str:
    return str(getattr(zone, "key", None) or datetime.now(zone).tzname())
