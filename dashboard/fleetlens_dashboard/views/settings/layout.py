"""The shape that the tabs of Settings share."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from fleetlens_dashboard.panels import done


def table_and_form() -> tuple[DeltaGenerator, DeltaGenerator]:
    table, form = st.columns([5, 3])
    return table, form


def form(title: str) -> DeltaGenerator:
    """It keeps what was typed when saving fails, and starts afresh after `saved`."""
    made = st.form(f"{title} {st.session_state.get('forms_saved', 0)}")
    made.subheader(title, anchor=False)
    return made


def saved(text: str) -> None:
    st.session_state["forms_saved"] = st.session_state.get("forms_saved", 0) + 1
    done(text)
