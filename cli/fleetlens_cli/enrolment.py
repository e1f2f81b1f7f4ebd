"""`unit add`, `list` and `revoke`: the server's side of putting units in the field."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json
from fleetlens_core.vocabulary import UnitKind, counted

NOT_HEARD = "not yet heard"

_Details = tuple[UnitKind | None, str | None, str | None, str | None, list[str] | None]


def add(
    name: str | None = None,
    /,
    *,
    kind: UnitKind | None = None,
    machine: str | None = None,
    route: str | None = None,
    line: str | None = None,
    address: list[str] | None = None,
    file: Annotated[Path | None, Parameter(name="--from")] = None,
    sheet: str | None = None,
    encoding: str | None = None,
    out: Path | None = None,
    by: By = None,
    dry_run: DryRun = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Enrol a unit, or all in a list, and write the one file that each Pi needs.

    Parameters
    ----------
    name
        Letters, digits, - and _.
    kind
        Default: mounted with --machine, line with --line, and otherwise handheld.
    machine
        The machine that a mounted unit sits in.
    route
        The route whose machines a handheld lists.
    line
        The line that a line unit counts.
    address
        On a broker of your own: its URL, with this unit's account. Repeat it for each node of a cluster.
    file
        CSV or a workbook, with the column unit and optionally kind, machine, route, line and address.
    sheet
        The sheet to read, in a workbook with several lists.
    encoding
        That of a CSV file in neither Unicode nor Windows-1252, such as Windows-1250.
    out
        Where to write the file, or with --from the folder for them. Default: NAME.toml here.
    """
    if name is not None and not file:
        details = (kind, machine, route, line, address)
        _add_one(store, name, details, out or Path(f"{name}.toml"), who(by), dry_run)
    elif file and not (name or kind or machine or route or line or address):
        _add_listed(store, file, sheet, encoding, out or Path(), who(by), dry_run)
    else:
        raise FleetlensError("name one unit, or give --from FILE with the details in its columns")


def _add_one(store: DataOptions, name: str, details: _Details, out: Path, by: str, dry_run: bool) -> None:
    from fleetlens_backend.units.enrolment import Enroller, loopback_advice
    from fleetlens_cli.unit_files import refuse_to_overwrite, writing

    with store.open() as database:
        enroller = Enroller(database, store.folder)
        unit = enroller.draft(name, *details)
        if name in enroller.enrolled:
            raise FleetlensError(
                f"{name} is already enrolled; for a new file, first run: fleetlens unit revoke {name}"
            )
        refuse_to_overwrite([out])
        if not dry_run:
            with writing(lambda _: out) as write:
                enroller.enrol([unit], by, write)
    wrote = f"{'Would write' if dry_run else 'Wrote'} {out} for {unit.addresses()[0]}."
    print(f"{wrote} Copy it to the unit, then run: fleetlens unit check {out.name}")
    for advice in loopback_advice([unit]):
        print(advice)


def _add_listed(
    store: DataOptions, file: Path, sheet: str | None, encoding: str | None, out: Path, by: str, dry_run: bool
) -> None:
    from fleetlens_backend.commands.records import read_list_file
    from fleetlens_backend.records.importing import import_units
    from fleetlens_cli.unit_files import refuse_to_overwrite, writing

    def path_of(name: str) -> Path:
        return out / f"{name}.toml"

    with store.open() as database, writing(path_of, out) as write:
        listed = read_list_file(file, sheet, encoding)
        report = import_units(database, listed, dry_run, by=by, data=store.folder, keep=write)
    if dry_run:
        refuse_to_overwrite(path_of(change.name) for change in report.changes)
    print(report)
    if report.changes:
        wrote = f"{'Would write' if dry_run else 'Wrote'} {counted(len(report.changes), 'file')}"
        print(f"{wrote} in {out.resolve()}. Copy each to the unit that it names.")


def list_units(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the units, with their health."""
    import time
    from dataclasses import asdict

    from fleetlens_backend.commands.printing import print_table
    from fleetlens_backend.fleet.times import age_words
    from fleetlens_backend.units import health
    from fleetlens_backend.units.enrolment import never_heard
    from fleetlens_broker.hosting.folder import BrokerFolder

    database = store.open()
    units = health.list_units(database)
    unheard = never_heard(database, BrokerFolder(store.folder).accounts.units())
    if as_json:
        blanks = (asdict(health.UnitState(name, "unknown", None)) | {"health": NOT_HEARD} for name in unheard)
        print_json({"unit": facts.pop("name"), **facts} for facts in (*map(asdict, units), *blanks))
        return
    rows = [
        [
            unit.name,
            unit.kind or "",
            unit.machine or unit.line or unit.route or "",
            unit.health,
            age_words(time.time() - heard) if (heard := unit.heard_at or unit.last_reading_at) else "",
            str(unit.backlog),
            unit.model or "",
            "; ".join(unit.problems),
        ]
        for unit in units
    ]
    rows += [[name, "", "", NOT_HEARD, "", "", "", ""] for name in unheard]
    header = ["Unit", "Kind", "Place", "Health", "Last heard", "Held", "Model", "Problems"]
    print_table(header, rows, "No units yet. Enrol one with: fleetlens unit add NAME")


def revoke(name: str, /, *, by: By = None, store: DataOptions = DEFAULT_DATA) -> None:
    """End a unit's account at once, and stop expecting its heartbeats. Its readings stay.

    Parameters
    ----------
    name
        The unit.
    """
    from fleetlens_backend.editing.retiring import retire_revoked
    from fleetlens_broker.hosting.folder import BrokerFolder

    accounts = BrokerFolder(store.folder).accounts
    # The account goes first, so that a stolen unit is shut out even while the database is down.
    if had_account := name in accounts.units():
        accounts.revoke(name)
        print(f"Revoked {name}")
    was_known = retire_revoked(store.open(), name, who(by))
    if was_known and not had_account:
        print(f"Retired {name}. It has no account here, so only its own broker can shut it out.")
    elif not had_account:
        raise FleetlensError(f"no unit is named {name}; `fleetlens unit list` shows them")
