"""The form that sets a risk rule, on a machine's page and in Settings."""

import streamlit as st

from fleetlens_backend.vending.rules import Rejudged, Rules, list_rules, scope_words, set_rule
from fleetlens_core.vocabulary import PLACEMENTS, counted
from fleetlens_dashboard.panels import as_operator, done
from fleetlens_dashboard.session import database


def rule_form(models: list[str], slots: list[str], model_at_first: str | None = None) -> None:
    with st.form("rule", border=False):
        st.caption("A rule covers every machine of a model. The closest rule decides, and applies at once.")
        options = [None, *models]
        model = st.selectbox(
            "Machine model",
            options,
            options.index(model_at_first),
            lambda name: name or "Every model",
        )
        slot = st.selectbox("Slot", slots, None, placeholder="Every slot", accept_new_options=True)
        risky = st.pills(
            "Risky when the tip is",
            PLACEMENTS,
            selection_mode="multi",
            default=sorted(Rules(list_rules(database())).risky_for(model_at_first, None)),
        )
        if st.form_submit_button("Set the rule", type="primary"):
            with as_operator():
                outcome = set_rule(database(), model, slot, risky)
                done(f"Set the rule for {scope_words(model, slot)}. {outcome_words(outcome)}")


def outcome_words(outcome: Rejudged) -> str:
    return f"That opened {counted(outcome.opened, 'incident')} and resolved {outcome.resolved:,}."
