"""`fleetlens technician` and `fleetlens notify`: who is told, and whether it works."""

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.errors import FleetlensError


def add_technician(
    name: str,
    *,
    route: list[str] | None = None,
    address: list[str] | None = None,
    quiet_hours: str | None = None,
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
    timezone
        The zone of the quiet hours, such as Asia/Manila. Default: the server's.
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
    )
    print(f"Saved {saved.name}.")
    for unknown in unknown_routes(database, saved.routes):
        print(f"No machine is on a route {unknown!r} yet, and no line has that name.")
    if not saved.channels:
        print("They have no --address, so they will be told nothing.")
    elif not (saved.routes or saved.supervisor):
        print("They have no --route and are no --supervisor, so they will be told nothing.")


def list_technicians(*, store: DataOptions = DEFAULT_DATA) -> None:
    """List the technicians, with their addresses shortened."""
    from fleetlens_backend.alerts import technicians

    rows = (
        (
            each.name,
            ", ".join(each.routes),
            ", ".join(each.channels),
            each.quiet_hours and f"{each.quiet_hours} {each.timezone or 'server time'}",
            "yes" if each.supervisor else None,
        )
        for each in technicians.list_technicians(store.open())
    )
    header = ("Name", "Routes", "Addresses", "Quiet hours", "Supervisor")
    print_table(header, rows, "There are no technicians. Add one with `fleetlens technician add NAME`.")


def remove_technician(name: str, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Remove a technician. Alerts that still waited for them go to whoever is next."""
    from fleetlens_backend.alerts import technicians

    technicians.remove_technician(store.open(), name)
    print(f"Removed {name}.")


def send_test(
    target: str | None = None, /, *, notify: list[str] | None = None, store: DataOptions = DEFAULT_DATA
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
    for trial in trials:
        print(f"{trial.recipient}, {trial.channel}: {f'failed. {trial.error}' if trial.error else 'sent'}")
    if failed := sum(trial.error is not None for trial in trials):
        raise FleetlensError(f"{failed} of {len(trials)} test messages could not be sent")


def show_log(*, limit: int = 50, store: DataOptions = DEFAULT_DATA) -> None:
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
    rows = (
        (
            local_text(each.at, zone),
            each.state,
            each.about + " (escalation)" * each.escalation,
            each.recipient,
            each.channel,
        )
        for each in reversed(log.recent_notices(database, limit))
    )
    print_table(("Time", "State", "About", "To", "Address"), rows, "There have been no alerts.")
    for failure in log.failures(database):
        print(
            f"\n{failure.recipient}, {failure.channel}: failing since {local_text(failure.since, zone)},"
            f" with {failure.waiting} waiting. {failure.error}"
        )
    if log.nobody_is_told(database):
        print("\nNobody is being told. Give a technician a --route and an --address, or serve with --notify.")
