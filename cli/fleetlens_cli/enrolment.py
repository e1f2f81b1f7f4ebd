"""`unit add`, `list` and `revoke`: the server's side of putting units in the field."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, AsJson, By, DataOptions, DryRun, who
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import UnitKind, counted

NOT_HEARD = "not yet heard"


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
    from fleetlens_backend.commands.records import read_list_file
    from fleetlens_broker.address import LOOPBACK
    from fleetlens_cli.unit_files import Enroller, read_unit_list

    enroller, wrote = Enroller(store), "Would write" if dry_run else "Wrote"
    if name is not None and not file:
        unit, out = enroller.draft(name, kind, machine, route, line, address), out or Path(f"{name}.toml")
        if name in enroller.enrolled:
            raise FleetlensError(
                f"{name} is already enrolled; for a new file, first run: fleetlens unit revoke {name}"
            )
        enroller.enrol({out: unit}, dry_run)
        broker = unit.addresses()[0]
        print(f"{wrote} {out} for {broker}. Copy it to the unit, then run: fleetlens unit check {out.name}")
        units = [unit]
    elif file and not (name or kind or machine or route or line or address):
        listed = read_unit_list(enroller, read_list_file(file), str(file), sheet, encoding)
        units, out = [unit for unit in listed if unit.unit not in enroller.enrolled], out or Path()
        enroller.enrol({out / f"{unit.unit}.toml": unit for unit in units}, dry_run, folder=out)
        print(
            f"{wrote} {counted(len(units), 'file')} in {out.resolve()}. Copy each to the unit that it names."
        )
        if len(listed) > len(units):
            print(f"Left as they are: {counted(len(listed) - len(units), 'unit')} enrolled before.")
    else:
        raise FleetlensError("name one unit, or give --from FILE with the details in its columns")
    if units and units[0].addresses()[0].host == LOOPBACK:
        print(
            "That address works on this machine alone. For a Pi, first run: fleetlens serve --listen 0.0.0.0"
        )


def list_units(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the units, with their health."""
    import time
    from dataclasses import asdict

    from fleetlens_backend.commands.printing import print_json, print_table
    from fleetlens_backend.fleet.times import age_words
    from fleetlens_backend.units import health
    from fleetlens_broker.hosting.folder import BrokerFolder
    from fleetlens_cli.unit_files import never_heard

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
