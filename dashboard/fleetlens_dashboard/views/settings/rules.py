"""Risk rules."""

import streamlit as st

from fleetlens_backend.fleet.scope import choices
from fleetlens_backend.vending.rules import list_rules, remove_rule, scope_words
from fleetlens_dashboard.panels import live
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.rule_form import outcome_words, rule_form
from fleetlens_dashboard.views.settings.layout import table_and_form


def show() -> None:
    table, side = table_and_form()
    with table:
        live("settings/rules", lambda _now: {"rules": list_rules(database())}, {"remove": _remove}, every=3)
    with side, st.container(border=True, key="form-card"):
        st.subheader("Set a rule", anchor=False)
        rule_form(choices(database()).models, [])


def _remove(viewer: Viewer, model: str, slot: str) -> str:
    viewer.must_be_operator()
    outcome = remove_rule(database(), model, slot)
    return f"Removed the rule for {scope_words(model, slot)}. {outcome_words(outcome)}"
