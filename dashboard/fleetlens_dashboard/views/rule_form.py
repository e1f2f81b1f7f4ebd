"""The form that sets a risk rule, on a machine's page and in Settings."""

import streamlit as st

from fleetlens_backend.rules import Rejudged, scope_words, set_rule
from fleetlens_broker.vocabulary import DEFAULT_RISKY, PLACEMENTS
from fleetlens_dashboard.panels import as_operator, done
from fleetlens_dashboard.session import database
from fleetlens_dashboard.wording import counted


def rule_form(models: list[str], slots: list[str], model: str | None = None) -> None:
    with st.form("rule", border=False):
        st.caption("A rule covers every machine of a model. The closest rule decides, and applies at once.")
        index = models.index(model) if model else None
        model = st.selectbox(
            "Machine model",
            [None, *models],
            0 if index is None else index + 1,
            lambda name: name or "Every model",
        )
        slot = st.selectbox("Slot", slots, None, placeholder="Every slot", accept_new_options=True)
        risky = st.pills(
            "Risky when the tip is", PLACEMENTS, selection_mode="multi", default=sorted(DEFAULT_RISKY)
        )
        if st.form_submit_button("Set the rule", type="primary"):
            with as_operator():
                outcome = set_rule(database(), model, slot, risky)
                done(f"Set the rule for {scope_words(model, slot)}. {outcome_words(outcome)}")


def outcome_words(outcome: Rejudged) -> str:
    return f"That opened {counted(outcome.opened, 'incident')} and resolved {outcome.resolved:,}."
