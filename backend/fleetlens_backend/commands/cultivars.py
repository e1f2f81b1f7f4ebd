"""`fleetlens cultivar`: saying which cultivars are packed green or ripe alike."""

from typing import TYPE_CHECKING

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.json_lines import AsJson, print_json

if TYPE_CHECKING:
    from fleetlens_backend.packing.cultivars import Regrading


def list_cultivars(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the cultivars in the table, and how each is graded."""
    from fleetlens_backend.packing import cultivars

    found = [each for each in cultivars.list_cultivars(store.open()) if each.listed]
    if as_json:
        print_json(
            {"cultivar": each.name, "any_maturity": each.any_maturity, "lots": each.lots} for each in found
        )
        return
    rows = ((each.name, each.grading, f"{each.lots:,}") for each in found)
    print_table(
        ("cultivar", "graded", "lots"),
        rows,
        "The table is empty: all fruit is graded by maturity and appearance.",
    )


def set_cultivar(
    name: str,
    *,
    any_maturity: bool = False,
    by: By = None,
    dry_run: DryRun = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Say how a cultivar is graded. Its lots are regraded, past ones too.

    Parameters
    ----------
    name
        As lots give it, in any letter case.
    any_maturity
        Grade it by appearance alone, as for one that is ripe when green or is packed green.
    """
    from fleetlens_backend.packing import cultivars

    database = store.open()
    _say(
        cultivars.set_cultivar(database, name, any_maturity=any_maturity, by=who(by), dry_run=dry_run),
        dry_run,
    )


def remove_cultivar(
    name: str, *, by: By = None, dry_run: DryRun = False, store: DataOptions = DEFAULT_DATA
) -> None:
    """Take a cultivar out of the table, so that its lots are graded as usual.

    Parameters
    ----------
    name
        The cultivar.
    """
    from fleetlens_backend.packing import cultivars

    _say(cultivars.remove_cultivar(store.open(), name, by=who(by), dry_run=dry_run), dry_run)


def _say(outcome: "Regrading", dry_run: bool) -> None:
    cultivar = outcome.cultivar
    print(f"{cultivar.name} {'would be' if dry_run else 'is'} graded {cultivar.grading}.")
    print(f"That regrades {outcome.words}." if cultivar.lots else "No lot names it yet.")
