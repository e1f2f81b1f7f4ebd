"""`fleetlens incident`: working on risky coils."""

import getpass
import time
from typing import TYPE_CHECKING, Literal

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import turn_advice

if TYPE_CHECKING:
    from fleetlens_backend.vending.incident_queries import Incident


def list_incidents(
    *,
    state: Literal["unresolved", "open", "acknowledged", "resolved", "all"] = "unresolved",
    machine: str | None = None,
    site: str | None = None,
    limit: int = 200,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """List incidents, the newest first.

    Parameters
    ----------
    state
        Which to list. Unresolved means open or acknowledged.
    machine
        Only this machine's.
    site
        Only this site's.
    limit
        The most to list.
    """
    from fleetlens_backend.fleet.times import age_words
    from fleetlens_backend.vending.incident_queries import STATES, newest_incidents

    if not 0 < limit < 2**31:
        raise FleetlensError("--limit must be 1 or more; `fleetlens export incidents` gives them all")
    states = tuple(
        each for each in STATES if state in (each, "all") or (state == "unresolved" and each != "resolved")
    )
    found = newest_incidents(store.open(), states, machine=machine, site=site, limit=limit + 1)
    print_table(
        ("id", "state", "site", "machine", "coil", "product", "label", "age", "next"),
        (
            (
                i.id,
                i.state,
                i.site,
                i.machine,
                i.coil,
                i.product,
                i.label,
                age_words(time.time() - i.opened_at),
                _next(i),
            )
            for i in found[:limit]
        ),
        "There are no incidents." if state == "all" else f"There are no {state} incidents.",
    )
    if len(found) > limit:
        print(f"These are the newest {limit}. Raise --limit for more.")


def show(incident: int, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Show an incident and its history.

    Parameters
    ----------
    incident
        Its id, from `fleetlens incident list`.
    """
    from fleetlens_backend.fleet.times import local_text, zone_of
    from fleetlens_backend.vending import incidents
    from fleetlens_backend.vending.incident_queries import get_incident

    database = store.open()
    found = get_incident(database, incident)
    with database.read() as connection:
        zone = zone_of(connection, found.site)
    place = ", ".join(filter(None, (found.site, found.machine, f"slot {found.coil}", found.product)))
    print(f"Incident {found.id}: {place}")
    print(": ".join(filter(None, (found.state.capitalize(), _next(found)))), end="\n\n")
    events = incidents.history(database, incident)
    print_table(
        ("when", "what", "by", "detail"),
        ((local_text(e.at, zone), e.what, e.by, e.detail) for e in events),
        "",
    )


def acknowledge(incidents: list[int], /, *, by: str | None = None, store: DataOptions = DEFAULT_DATA) -> None:
    """Take incidents in hand, so that they do not escalate.

    Parameters
    ----------
    incidents
        Their ids.
    by
        Who is taking them. Default: your login name.
    """
    from fleetlens_backend.vending.incident_queries import get_incident
    from fleetlens_backend.vending.incidents import acknowledge

    database = store.open()
    for incident in incidents:
        acknowledge(database, incident, by or getpass.getuser())
        print(f"Incident {incident} is acknowledged by {get_incident(database, incident).acknowledged_by}.")


def close(
    incidents: list[int], /, *, reason: str, by: str | None = None, store: DataOptions = DEFAULT_DATA
) -> None:
    """Close incidents without a rescan. A closed coil opens no other until a good reading has been seen.

    Parameters
    ----------
    incidents
        Their ids.
    reason
        "pusher fitted", "wrong coil" or "fine as it is".
    by
        Who is closing them. Default: your login name.
    """
    from fleetlens_backend.vending.incidents import close

    database = store.open()
    for incident in incidents:
        close(database, incident, by or getpass.getuser(), reason)
        print(f"Closed incident {incident}.")


def _next(incident: "Incident") -> str | None:
    """What to do about it, or how it ended."""
    if incident.resolution or incident.tip_degrees is None:
        return incident.resolution
    return turn_advice(incident.tip_degrees)
