"""How each cultivar is graded."""

from functools import partial

import streamlit as st

from fleetlens_backend.packing.cultivars import list_cultivars, remove_cultivar, set_cultivar
from fleetlens_core.names import name_key
from fleetlens_dashboard.forms import choose, fresh_key, required, saved
from fleetlens_dashboard.panels import as_operator, current_viewer, live, note
from fleetlens_dashboard.session import database
from fleetlens_dashboard.views.settings.layout import table_and_form

GRADINGS = {"By appearance alone": True, "By maturity and appearance": False}


def show() -> None:
    table, side = table_and_form()
    with table:
        live("settings/cultivars", load, every=None)
    with side, st.container(border=True, key="form-card"):
        _set_one()


def load(_now: float) -> dict[str, object]:
    return {"cultivars": list_cultivars(database())}


def _set_one() -> None:
    """It is no Streamlit form, so that it can say what saving will do as the choices are made."""
    known = list_cultivars(database())
    st.subheader("Grade a cultivar", anchor=False)
    name = choose("Cultivar", [each.name for each in known], new=True)
    grading = st.radio("Graded", list(GRADINGS), None, key=fresh_key("Graded"))
    change = partial(set_cultivar, database(), by=current_viewer().name)
    if name and grading:
        with as_operator():
            note(f"Saving regrades {change(name, any_maturity=GRADINGS[grading], dry_run=True).words}.")
    if st.button("Save the cultivar", type="primary"):
        with as_operator():
            outcome = change(
                required(name, "a cultivar"), any_maturity=GRADINGS[required(grading, "how it is graded")]
            )
            saved(f"{outcome.cultivar.name} is graded {outcome.cultivar.grading}. Regraded {outcome.words}.")
    if name and any(each.listed and name_key(each.name) == name_key(name) for each in known):
        remove = partial(remove_cultivar, database(), name, by=current_viewer().name)
        with as_operator():
            if st.button(
                f"Remove it, regrading {remove(dry_run=True).words}", key=fresh_key("Remove a cultivar")
            ):
                saved(f"Removed {name}. Regraded {remove().words}.")
