"""`fleetlens technician` and `fleetlens notify`: who is told, and whether it works."""

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json


def add_technician(
    name: str,
    *,
    route: list[str] | None = None,
    address: list[str] | None = None,
    quiet_hours: str | None = None,
    morning: str | None = None,
    timezone: str | None = None,
    supervisor: bool | None = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Add a technician, or change one. An option left out stays as it is; an empty one is cleared.

    Parameters
    ----------
    name
        A person or a role.
    route
        A route, or a line, whose alerts they get. Repeat it for more.
    address
        An Apprise address, such as mailtos://USER:PASSWORD@HOST?to=ADDRESS. Repeat it for more.
    quiet_hours
        Such as 22:00-06:30. Alerts wait until the end.
    morning
        Such as 07:00. Send them the day's round then.
    timezone
        The zone of those hours, such as Asia/Manila. Default: the server's.
    supervisor
        Tell them of incidents that nobody acknowledges.
    """
    from fleetlens_backend.alerts.technicians import save_technician
    from fleetlens_backend.fleet.names import unknown_routes

    database = store.open()
    saved = save_technician(
        database,
        name,
        routes=route,
        addresses=address,
        quiet_hours=quiet_hours,
        timezone=timezone,
        supervisor=supervisor,
        morning=morning,
    )
    print(f"Saved {saved.name}.")
    for unknown in unknown_routes(database, saved.routes):
        print(f"No machine is on a route {unknown!r} yet, and no line has that name.")
    if saved.unreachable:
        print(saved.unreachable)


def list_technicians(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the technicians, with their addresses shortened."""
    from fleetlens_backend.alerts import technicians

    found = technicians.list_technicians(store.open())
    if as_json:
        print_json(
            {("addresses" if key == "channels" else key): value for key, value in vars(each).items()}
            for each in found
        )
        return
    rows = (
        (
            each.name,
            ", ".join(each.routes),
            ", ".join(each.channels),
            each.quiet_hours,
            each.morning,
            each.zone if each.quiet_hours or each.morning else None,
            "yes" if each.supervisor else None,
        )
        for each in found
    )
    header = ("Name", "Routes", "Addresses", "Quiet hours", "Morning", "Zone", "Supervisor")
    print_table(header, rows, "There are no technicians. Add one with `fleetlens technician add NAME`.")


def remove_technician(name: str, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Remove a technician. Alerts that still waited for them go to whoever is next."""
    from fleetlens_backend.alerts import technicians

    technicians.remove_technician(store.open(), name)
    print(f"Removed {name}.")


def send_test(
    target: str | None = None,
    /,
    *,
    notify: list[str] | None = None,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Send a test message now, even in quiet hours.

    Parameters
    ----------
    target
        A technician's name or an Apprise address. Default: every address.
    notify
        The catch-all addresses, as for `serve`. Default: those of its last start.
    """
    from fleetlens_backend.alerts import technicians

    trials = technicians.send_test(store.open(), target, notify)
    if as_json:
        print_json(trials)
    for trial in () if as_json else trials:
        print(f"{trial.recipient}, {trial.channel}: {f'failed. {trial.error}' if trial.error else 'sent'}")
    if failed := sum(trial.error is not None for trial in trials):
        raise FleetlensError(f"{failed} of {len(trials)} test messages could not be sent")


def show_log(*, limit: int = 50, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """Show who was told what, what still waits, and which addresses are failing.

    Parameters
    ----------
    limit
        How many of the newest to show.
    """
    from fleetlens_backend.alerts import log
    from fleetlens_backend.fleet.times import local_text, zone_named

    if not 0 < limit <= 1_000_000:
        raise FleetlensError("--limit must be from 1 to 1000000")
    database, zone = store.open(), zone_named(None)
    notices = log.recent_notices(database, limit)[::-1]
    if as_json:
        print_json(
            [*notices, *({"state": "address failing"} | vars(each) for each in log.failures(database))]
        )
        return
    rows = (
        (
            local_text(each.at, zone),
            f"waiting ({each.waits_for})" if each.waits_for else each.state,
            each.about + " (escalation)" * each.escalation,
            each.recipient,
            each.channel,
        )
        for each in notices
    )
    print_table(("Time", "State", "About", "To", "Address"), rows, "There have been no alerts.")
    for failure in log.failures(database):
        print(
            f"\n{failure.recipient}, {failure.channel}: failing since {local_text(failure.since, zone)},"
            f" with {failure.waiting} waiting. {failure.error}"
        )
    if log.nobody_is_told(database):
        print("\nNobody is being told. Give a technician a --route and an --address, or serve with --notify.")
        return
    for place in log.untold(database):
        which = f"{place.kind} {place.name}" if place.name else "machines with no route"
        why = "every address is failing" if place.why == "failing" else "nobody with an address has it"
        print(f"\nNo alert can leave {which}: {why}.")


def show_secret(*, store: DataOptions = DEFAULT_DATA) -> None:
    """Print the secret with which receivers can check that an event came from this server."""
    from fleetlens_backend.alerts.receivers import signing_secret

    with store.open().write() as connection:
        print(signing_secret(connection))
