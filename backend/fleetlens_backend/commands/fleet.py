"""`fleetlens machine`, `site` and `line`."""

import shlex
import time
from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, who
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.json_lines import AsJson, print_json


def list_machines(
    *,
    site: str | None = None,
    route: str | None = None,
    retired: Annotated[bool, Parameter(negative=())] = False,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """List the machines.

    Parameters
    ----------
    site
        Only those at this site.
    route
        Only those on this route.
    retired
        List the retired ones instead.
    """
    from fleetlens_backend.editing.lookalikes import lookalikes
    from fleetlens_backend.fleet.times import age_words
    from fleetlens_backend.vending import machines

    database = store.open()
    found = machines.list_machines(database, site=site, route=route, retired=retired)
    if as_json:
        print_json(
            {"machine": each.name} | {key: value for key, value in vars(each).items() if key != "name"}
            for each in found
        )
        return
    rows = (
        (
            *(each.name, each.site, each.route, each.model, each.coils),
            each.returned_at and "reporting again"
            if retired
            else each.service_until and f"{age_words(each.service_until - time.time())} left",
        )
        for each in found
    )
    header = ("Machine", "Site", "Route", "Model", "Coils", "Note" if retired else "Service mode")
    print_table(header, rows, "No machines found. Add a list with `fleetlens import machines FILE`.")
    for each in lookalikes(database):
        print(
            f"Only a unit has named {each.reported}. If it is {each.listed}, run:"
            f" fleetlens machine rename {shlex.join((each.reported, each.listed))} --merge"
            f"\nIf not: fleetlens machine keep {shlex.quote(each.reported)}"
        )


def set_machine(
    name: str,
    *,
    site: str | None = None,
    route: str | None = None,
    model: str | None = None,
    new: bool = False,
    by: By = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Change a machine. An option left out stays as it is; an empty one is cleared.

    Parameters
    ----------
    name
        The machine.
    site
        Where it stands.
    route
        The route that looks after it.
    model
        Its make, which risk rules can name.
    new
        Add the machine if there is none of this name.
    """
    from fleetlens_backend.vending.machines import update_machine

    update_machine(store.open(), name, site=site, route=route, model=model, create=new, by=who(by))
    print(f"Saved {name}.")


def service(name: str, *, minutes: float = 60, end: bool = False, store: DataOptions = DEFAULT_DATA) -> None:
    """Hold a machine's alerts while someone works on it. What is still wrong afterwards is then sent.

    Parameters
    ----------
    name
        The machine.
    minutes
        For how long.
    end
        End service mode now.
    """
    from fleetlens_backend.vending.machines import set_service

    if set_service(store.open(), name, None if end else minutes):
        print(f"{name} is in service mode for {minutes:g} minutes.")
    else:
        print(f"{name} is out of service mode.")


def list_sites(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the sites and their time zones."""
    from fleetlens_backend.fleet import sites

    zones = sites.list_sites(store.open())
    if as_json:
        print_json({"site": name, "timezone": zone} for name, zone in zones.items())
        return
    rows = ((name, zone or "the server's") for name, zone in zones.items())
    print_table(("Site", "Time zone"), rows, "No machine or line has a site yet.")


def set_timezone(site: str, zone: str, /, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Set the time zone that a site's days follow.

    Parameters
    ----------
    site
        The site.
    zone
        Such as Asia/Manila. Empty for the server's.
    """
    from fleetlens_backend.fleet.sites import set_site_timezone

    if not set_site_timezone(store.open(), site, zone):
        print(f"No machine or line is at {site} yet.")
    print(f"{site} keeps the time of {zone or 'the server'}.")


def list_lines(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the lines and their sites."""
    from fleetlens_backend.packing import lines

    sites = lines.list_lines(store.open())
    if as_json:
        print_json({"line": name, "site": site} for name, site in sites.items())
        return
    print_table(("Line", "Site"), sites.items(), "There are no lines yet.")


def set_line(name: str, *, site: str, store: DataOptions = DEFAULT_DATA) -> None:
    """Say where a line is, adding the line if it is new.

    Parameters
    ----------
    name
        The line.
    site
        Its site, whose time zone its days follow. Empty for none.
    """
    from fleetlens_backend.packing.lines import set_line_site

    set_line_site(store.open(), name, site)
    print(f"Saved {name}.")
