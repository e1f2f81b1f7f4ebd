"""`unit add`, `list` and `revoke`: the server's side of putting units in the field."""

from dataclasses import replace
from pathlib import Path

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions, who
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import UnitKind


def add(
    name: str,
    /,
    *,
    kind: UnitKind | None = None,
    machine: str | None = None,
    route: str | None = None,
    line: str | None = None,
    address: list[str] | None = None,
    out: Path | None = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Enrol a unit, and write the one file that its Pi needs.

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
    out
        Where to write the file. Default: NAME.toml.
    """
    import msgspec
    import tomlkit

    from fleetlens_backend.fleet.names import register
    from fleetlens_broker.address import LOOPBACK, PLAIN_PORT, BrokerAddress
    from fleetlens_broker.hosting.folder import Advertised, BrokerFolder
    from fleetlens_broker.unit_file import Enrolment
    from fleetlens_core.files import write_atomically

    folder = BrokerFolder(store.folder)
    advertised = folder.advertised() or Advertised([BrokerAddress(LOOPBACK, PLAIN_PORT)], ours=False)
    first = advertised.brokers[0]
    fields = {
        "unit": name,
        "kind": kind or ("mounted" if machine else "line" if line else "handheld"),
        "brokers": address or [str(broker) for broker in advertised.brokers],
        "authority": first.authority,
        "machine": machine,
        "route": route,
        "line": line,
    }
    try:
        enrolment = msgspec.convert(fields, Enrolment)
    except msgspec.ValidationError as error:
        raise FleetlensError(str(error).replace("`$.", "`--")) from error
    brokers = enrolment.addresses()
    out = out or Path(f"{name}.toml")
    if name in folder.accounts.units():
        raise FleetlensError(
            f"{name} is already enrolled; for a new file, first run: fleetlens unit revoke {name}"
        )
    if out.exists():
        raise FleetlensError(f"{out} already exists; move it, or name another file with --out")
    # Messages match names exactly, so "line 1" here must not part a unit from the lots of "Line 1".
    enrolment.machine = machine and register(store.open(), "machine", machine)
    enrolment.line = line and register(store.open(), "line", line)
    out.touch(0o600)  # fail here, before there is an account whose password nobody holds
    if advertised.ours and not address:
        enrolment.brokers = [replace(first, username=name, password=folder.accounts.issue(name)).url()]
    table = msgspec.to_builtins(enrolment)
    if enrolment.authority:
        table["authority"] = tomlkit.string(enrolment.authority, multiline=True)
    write_atomically(out, tomlkit.dumps(table).encode())
    print(f"Wrote {out} for {brokers[0]}. Copy it to the unit, then run: fleetlens unit check {out.name}")
    if brokers[0].host == LOOPBACK:
        print(
            "That address works on this machine alone. For a Pi, first run: fleetlens serve --listen 0.0.0.0"
        )


def list_units(*, store: DataOptions = DEFAULT_DATA) -> None:
    """List the units, with their health."""
    import time

    from fleetlens_backend.commands.printing import print_table
    from fleetlens_backend.fleet.times import age_words
    from fleetlens_backend.units import health
    from fleetlens_broker.hosting.folder import BrokerFolder

    units = health.list_units(store.open())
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
    unheard = set(BrokerFolder(store.folder).accounts.units()) - {unit.name for unit in units}
    rows += [[name, "", "", "not yet heard", "", "", "", ""] for name in sorted(unheard)]
    header = ["Unit", "Kind", "Place", "Health", "Last heard", "Held", "Model", "Problems"]
    print_table(header, rows, "No units yet. Enrol one with: fleetlens unit add NAME")


def revoke(name: str, /, *, store: DataOptions = DEFAULT_DATA) -> None:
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
    was_known = retire_revoked(store.open(), name, who(None))
    if was_known and not had_account:
        print(f"Retired {name}. It has no account here, so only its own broker can shut it out.")
    elif not had_account:
        raise FleetlensError(f"no unit is named {name}; `fleetlens unit list` shows them")
