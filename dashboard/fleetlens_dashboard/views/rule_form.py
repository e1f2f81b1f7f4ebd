"""The form that sets a risk rule, on a machine's page and in Settings."""

import streamlit as st

from fleetlens_backend.vending.rules import Rules, list_rules, scope_words, set_rule
from fleetlens_core.vocabulary import PLACEMENTS, counted
from fleetlens_dashboard.forms import choose, fresh_key, saved
from fleetlens_dashboard.panels import as_operator, current_viewer, note
from fleetlens_dashboard.session import database

EVERY_MODEL = ""


def rule_form(models: list[str], slots: list[str], model_at_first: str | None = None) -> None:
    st.caption("A rule covers every machine of a model. The closest rule decides, and applies at once.")
    options = [EVERY_MODEL, *models]
    model = st.selectbox(
        "Machine model",
        options,
        options.index(model_at_first) if model_at_first else None,
        lambda name: name or "Every model",
        key=fresh_key("rule's model"),
        placeholder="Choose",
    )
    slot = choose("Slot", slots, "Every slot", new=True)
    if model is None:
        return
    # Each scope has widgets of its own, so that what was chosen for one never carries over to another.
    scope = fresh_key(f"rule {model!r} {slot!r}")
    in_force = Rules(list_rules(database())).risky_for(model, slot)
    risky = st.pills(
        "Risky when the tip is", PLACEMENTS, selection_mode="multi", default=sorted(in_force), key=scope
    )
    with as_operator():
        preview = set_rule(database(), model, slot, risky, dry_run=True)
        effect = f"Saving will open {counted(preview.opened, 'incident')} and resolve {preview.resolved:,}."
        off = f"With no placement, {scope_words(model, slot)} alerts only for coils that have a home. "
        note(effect if risky else off + effect, "info" if risky else "warn")
        sure = bool(risky) or st.checkbox("Yes, turn these alerts off", key=f"{scope} off")
        if st.button("Set the rule", type="primary", disabled=not sure, key=f"{scope} set") and sure:
            outcome = set_rule(database(), model, slot, risky, by=current_viewer().name)
            effect = f"That opened {counted(outcome.opened, 'incident')} and resolved {outcome.resolved:,}."
            saved(f"Set the rule for {scope_words(model, slot)}. {effect}")
