"""`fleetlens lot edit` and `lot delete`: putting a lot's record right."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who

if TYPE_CHECKING:
    from fleetlens_backend.packing.changes import Change


def edit_lot(
    line: str,
    name: str,
    *,
    rename: str | None = None,
    grower: str | None = None,
    block: str | None = None,
    cultivar: str | None = None,
    at: str | None = None,
    until: str | None = None,
    reopen: Annotated[bool, Parameter(negative=())] = False,
    by: By = None,
    dry_run: DryRun = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Change a lot's name, facts or times. Its fruit moves to match, and its report shows the edit.

    Parameters
    ----------
    line
        The line's name.
    name
        The lot's present name.
    rename
        Its new name.
    grower
        Whose fruit it is. "" clears it, as it does a block or a cultivar.
    block
        The part of the orchard that it came from.
    cultivar
        Its fruit is regraded to match.
    at
        When it opened: "2027-01-31 14:30" in the site's time, or an age such as 20m.
    until
        When it closed.
    reopen
        Undo its close.
    """
    from fleetlens_backend.fleet.times import parse_time
    from fleetlens_backend.packing import lots

    database = store.open()
    zone = lots.line_zone(database, line)
    change = lots.edit_lot(
        database,
        line,
        name,
        by=who(by),
        rename=rename,
        grower=grower,
        block=block,
        cultivar=cultivar,
        at=None if at is None else parse_time(at, zone),
        until=None if until is None else parse_time(until, zone, end_of_day=True),
        reopen=reopen,
        dry_run=dry_run,
    )
    if change.edits:
        _say(f"{'Would change' if dry_run else 'Changed'} the {'; the '.join(change.edits)}.", change)
    else:
        print(f"Nothing to change: lot {change.lot.name} is already so.")


def delete_lot(
    line: str, name: str, *, by: By = None, dry_run: DryRun = False, store: DataOptions = DEFAULT_DATA
) -> None:
    """Delete a lot. Its fruit stays, and counts as if the lot had never been opened.

    Parameters
    ----------
    line
        The line's name.
    name
        The lot's name.
    """
    from fleetlens_backend.packing import lots
    from fleetlens_backend.packing.wording import fact_words, span_words

    database = store.open()
    change = lots.delete_lot(database, line, name, by=who(by), dry_run=dry_run)
    lot = change.lot
    about = ", ".join([lot.name, *fact_words(lot), span_words(lot, lots.line_zone(database, line))])
    _say(f"{'Would delete' if dry_run else 'Deleted'} lot {about}.", change)


def _say(outcome: str, change: "Change") -> None:
    print(outcome, *change.move_sentences or ["No fruit moves."], sep="\n")
