"""`fleetlens machine rename` and `keep`; `retire` for machines, lines and units; and `changes`."""

from typing import Annotated, Literal

from cyclopts import Parameter, validators

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_backend.commands.printing import print_outcome, print_table
from fleetlens_core.json_lines import AsJson, print_json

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


def keep_machine(name: str, /, *, by: By = None, store: DataOptions = DEFAULT_DATA) -> None:
    """Say that a name which looks like a slip for a listed one is a machine of its own.

    Parameters
    ----------
    name
        The name that a unit reported.
    """
    from fleetlens_backend.editing.lookalikes import keep_apart

    print_outcome(keep_apart(store.open(), name, who(by)), dry_run=False)


def list_changes(
    *,
    limit: Annotated[int, Parameter(validator=validators.Number(gt=0, lt=2**31))] = 50,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """List who changed what, and when, newest first.

    Parameters
    ----------
    limit
        How many.
    """
    from fleetlens_backend.fleet.edits import list_edits
    from fleetlens_backend.fleet.times import local_text, zone_named

    edits, zone = list_edits(store.open(), limit=limit), zone_named(None)
    if as_json:
        return print_json(edits)
    rows = ((local_text(e.at, zone), e.by, e.kind, e.subject, e.action, e.detail) for e in edits)
    return print_table(["When", "By", "Kind", "Of", "What", "Details"], rows, "Nothing has been changed yet.")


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
