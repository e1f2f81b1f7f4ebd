"""The shape that the tabs of Settings share."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from fleetlens_dashboard.forms import fresh_key


def table_and_form() -> tuple[DeltaGenerator, DeltaGenerator]:
    table, form = st.columns([5, 3])
    return table, form


def form(title: str) -> DeltaGenerator:
    """It keeps what was typed when saving fails, and starts afresh after `saved`."""
    made = st.form(fresh_key(title))
    made.subheader(title, anchor=False)
    return made
