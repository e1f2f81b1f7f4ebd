"""Risk rules, and the evidence for them."""

import streamlit as st

from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.fleet.scope import choices
from fleetlens_backend.vending.evidence import Evidence, weigh_evidence
from fleetlens_backend.vending.failed_vends import count_stored
from fleetlens_backend.vending.rules import list_rules, remove_rule, scope_words
from fleetlens_dashboard.panels import live, still
from fleetlens_dashboard.questions import Question
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.rule_form import rule_form
from fleetlens_dashboard.views.settings.layout import table_and_form


def show() -> None:
    table, side = table_and_form()
    with table:
        live("settings/rules", lambda _now: {"rules": list_rules(database())}, {"remove": _remove}, every=3)
    with side, st.container(border=True, key="form-card"):
        st.subheader("Set a rule", anchor=False)
        rule_form(choices(database()).models, [])
    with table:  # last, since it can take seconds
        changes = str(database()), count_stored(database()), list_edits(database(), limit=1)
        still("settings/evidence", evidence=_weighed(repr(changes)))


@st.cache_resource(ttl=600, max_entries=1, show_spinner="Comparing vends with readings")
def _weighed(changes: str) -> Evidence:
    """It goes through every reading, so it is kept until `changes` differs."""
    return weigh_evidence(database())


def _remove(viewer: Viewer, model: str, slot: str) -> Question:
    viewer.must_be_operator()

    def edit(dry_run: bool) -> str:
        outcome = remove_rule(database(), model, slot, by=viewer.name, dry_run=dry_run)
        effect = f"incidents opened: {outcome.opened:,}, resolved: {outcome.resolved:,}"
        return f"No rule for {scope_words(model, slot)}; {effect}."

    return Question("Remove this rule?", "Remove it", edit)
