"""`fleetlens incident`: working on risky coils."""

import time
from typing import TYPE_CHECKING, Literal

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, DryRun, who
from fleetlens_backend.commands.printing import print_outcome, print_table
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json
from fleetlens_core.risk import short_advice

if TYPE_CHECKING:
    from fleetlens_backend.vending.incident_queries import Incident


def list_incidents(
    *,
    state: Literal["unresolved", "open", "acknowledged", "resolved", "all"] = "unresolved",
    machine: str | None = None,
    site: str | None = None,
    limit: int = 200,
    as_json: AsJson = False,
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
    if as_json:
        print_json(map(_fields, found[:limit]))
        return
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


def show(incident: int, *, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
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
    found, events = get_incident(database, incident), incidents.history(database, incident)
    if as_json:
        print_json([_fields(found) | {"history": events}])
        return
    with database.read() as connection:
        zone = zone_of(connection, found.site)
    place = ", ".join(filter(None, (found.site, found.machine, f"slot {found.coil}", found.product)))
    print(f"Incident {found.id}: {place}")
    print(": ".join(filter(None, (found.state.capitalize(), _next(found)))), end="\n\n")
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
        acknowledge(database, incident, who(by))
        print(f"Incident {incident} is acknowledged by {get_incident(database, incident).acknowledged_by}.")


def close(
    incidents: list[int], /, *, reason: str, by: str | None = None, store: DataOptions = DEFAULT_DATA
) -> None:
    """Close incidents without a rescan. The reason teaches the coil; `incident reopen` undoes that.

    Parameters
    ----------
    incidents
        Their ids.
    reason
        "pusher fitted" (it is never risky), "fine as it is" (this is its home) or "wrong coil".
    by
        Who is closing them. Default: your login name.
    """
    from fleetlens_backend.vending.incidents import close

    database = store.open()
    for incident in incidents:
        taught = close(database, incident, who(by), reason)
        print(f"Closed incident {incident}. {taught}")


def reopen(
    incidents: list[int], /, *, by: By = None, dry_run: DryRun = False, store: DataOptions = DEFAULT_DATA
) -> None:
    """Undo a close or an approval, and what it taught the coil.

    Parameters
    ----------
    incidents
        Their ids.
    """
    from fleetlens_backend.vending.incidents import reopen

    database = store.open()
    for incident in incidents:
        print_outcome(reopen(database, incident, who(by), dry_run=dry_run), dry_run)


def _fields(incident: "Incident") -> dict[str, object]:
    stored = {name: value for name, value in vars(incident).items() if name not in ("machine_id", "rule")}
    return stored | {
        "home_degrees": incident.home_degrees,
        "turn": None if incident.resolution else incident.turn,
    }


def _next(incident: "Incident") -> str | None:
    """What to do about it, or how it ended."""
    if incident.resolution or incident.tip_degrees is None:
        return incident.resolution
    return short_advice(incident.turn)
