"""`fleetlens machine approve`."""

from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_backend.commands.printing import print_outcome, print_table
from fleetlens_core.vocabulary import Side

MOST_SHOWN = 200


def approve(
    *names: str,
    slot: str | None = None,
    side: Side | None = None,
    model: str | None = None,
    undo: Annotated[bool, Parameter(negative=())] = False,
    by: By = None,
    dry_run: DryRun = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Record where each coil rests now as its home. It is then risky only when over 45 degrees from there.

    Parameters
    ----------
    names
        The machines.
    slot
        Only this slot.
    side
        Only this coil of a pair.
    model
        Only machines of this model; with no names, all of them.
    undo
        Forget the homes, and any pushers, so that the coils go by the rule again.
    """
    from fleetlens_backend.vending import homes

    outcome = homes.approve(
        store.open(), names, who(by), slot=slot, side=side, model=model, undo=undo, dry_run=dry_run
    )
    print_outcome(outcome, dry_run)
    if outcome.skipped:
        print_table(("Machine", "Coil", "Not approved, because"), outcome.skipped[:MOST_SHOWN], "")
    if len(outcome.skipped) > MOST_SHOWN:
        print(f"And {len(outcome.skipped) - MOST_SHOWN:,} more; `fleetlens export coils` has them all.")
