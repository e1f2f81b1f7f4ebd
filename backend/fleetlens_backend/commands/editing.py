"""`fleetlens machine rename`, and `retire` for machines, lines and units."""

from typing import Annotated, Literal

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_backend.commands.printing import print_outcome

Undo = Annotated[bool, Parameter(negative=(), help="Bring them back.")]


def rename_machine(
    old: str,
    new: str,
    /,
    *,
    merge: Annotated[bool, Parameter(negative=())] = False,
    by: By = None,
    dry_run: DryRun = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Rename a machine. Units and labels that have the old name go on working.

    Parameters
    ----------
    old
        Its name now.
    new
        Its new name.
    merge
        If a machine has that name, make the two one, with both histories. This cannot be undone.
    """
    from fleetlens_backend.editing import renaming

    print_outcome(
        renaming.rename_machine(store.open(), old, new, who(by), merging=merge, dry_run=dry_run), dry_run
    )


def _retiring(kind: Literal["machine", "line", "unit"], summary: str) -> object:
    def command(
        names: list[str],
        /,
        *,
        undo: Undo = False,
        by: By = None,
        dry_run: DryRun = False,
        store: DataOptions = DEFAULT_DATA,
    ) -> None:
        from fleetlens_backend.editing.retiring import retire

        print_outcome(retire(store.open(), kind, names, who(by), undo=undo, dry_run=dry_run), dry_run)

    command.__doc__ = f"{summary} Their history stays, and you are told if one reports again."
    return command


retire_machine = _retiring("machine", "Take machines and their units out of the views, counts and alerts.")
retire_line = _retiring("line", "Take lines and their units out of the views, counts and alerts.")
retire_unit = _retiring(
    "unit", "Stop listing units and waiting for them. To shut one out, use `unit revoke`."
)
