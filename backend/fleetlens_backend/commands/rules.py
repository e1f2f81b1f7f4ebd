"""`fleetlens rule`: which placements are risky."""

import re
from typing import TYPE_CHECKING

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_backend.commands.printing import print_outcome, print_table
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json
from fleetlens_core.vocabulary import DEFAULT_RISKY

if TYPE_CHECKING:
    from fleetlens_backend.vending.rules import Rejudged


def set_rule(
    risky: list[str],
    /,
    *,
    model: str | None = None,
    slot: str | None = None,
    by: By = None,
    dry_run: DryRun = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Say which placements are risky, and judge the coils again.

    Parameters
    ----------
    risky
        Any of Up, Right, Down and Left, or "none".
    model
        The machine model that it is for. Default: every model.
    slot
        The slot that it is for. Default: every slot.
    """
    from fleetlens_backend.vending import rules

    words = re.findall(r"[^\s,;]+", " ".join(risky).capitalize())
    if not words:
        raise FleetlensError('name the risky placements, or give "none"')
    database = store.open()
    outcome = rules.set_rule(
        database, model, slot, [] if words == ["None"] else words, by=who(by), dry_run=dry_run
    )
    print_outcome(f"Set the rule for {rules.scope_words(model, slot)}. {_words(outcome)}", dry_run)
    if model and not rules.is_known_model(database, model):
        print(f"No machine has the model {model} yet: see `fleetlens machine list`.")


def remove_rule(
    *,
    model: str | None = None,
    slot: str | None = None,
    by: By = None,
    dry_run: DryRun = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Remove a rule, and judge the coils again.

    Parameters
    ----------
    model
        The rule's machine model, if it has one.
    slot
        The rule's slot, if it has one.
    """
    from fleetlens_backend.vending import rules

    outcome = rules.remove_rule(store.open(), model, slot, by=who(by), dry_run=dry_run)
    print_outcome(f"Removed the rule for {rules.scope_words(model, slot)}. {_words(outcome)}", dry_run)


def list_rules(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the rules. The closest decides: model and slot, then model, then slot, then the fleet's."""
    from fleetlens_backend.vending import rules

    found = rules.list_rules(store.open())
    if not found or found[0].model or found[0].slot:
        found.insert(0, rules.Rule("", "", tuple(DEFAULT_RISKY)))
    if as_json:
        print_json(found)
        return
    rows = ((rule.model or "(any)", rule.slot or "(any)", ", ".join(rule.risky) or "none") for rule in found)
    print_table(("model", "slot", "risky"), rows, "")


def _words(outcome: "Rejudged") -> str:
    return f"Incidents opened: {outcome.opened}; resolved: {outcome.resolved}."
