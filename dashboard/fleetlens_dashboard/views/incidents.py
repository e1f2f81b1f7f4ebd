"""Incidents: the lists, and the page that an alert links to."""

from functools import partial

from fleetlens_backend.alerts.log import alert_states, told_about
from fleetlens_backend.alerts.technicians import list_technicians
from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.learning.pictures import pictures_of_incident
from fleetlens_backend.vending import incident_queries, incident_stats
from fleetlens_backend.vending.incidents import history
from fleetlens_dashboard.actions import ON_INCIDENTS
from fleetlens_dashboard.filters import PAGE_SIZE, Pick, machine_filters, page_of, tab
from fleetlens_dashboard.panels import asked, asked_number, browser_zone, current_viewer, live, still
from fleetlens_dashboard.selections import on_routes_of
from fleetlens_dashboard.session import database


def show() -> None:
    if asked("incident"):
        return _show_one(asked_number("incident"))
    viewer = current_viewer()
    names = [technician.name for technician in list_technicians(database())]
    whose = next((name for name in names if name.casefold() == (viewer.technician or "").casefold()), None)
    chosen = tab(
        "mine" if whose and not viewer.is_operator else "open",
        "mine",
        "open",
        "overdue",
        "resolved",
        "record",
    )
    picks = [Pick("technician", names, "Technician")] if chosen == "mine" and not whose else []
    scope = machine_filters("Incidents", *picks)
    if picks and picks[0].chosen in names:
        whose = picks[0].chosen
    return live(
        "incidents", partial(load, scope, chosen, whose), ON_INCIDENTS, every=10 if chosen == "record" else 1
    )


def load(scope: Scope, chosen: str, whose: str | None, now: float) -> dict[str, object]:
    mine = on_routes_of(whose, scope) if whose else Scope(routes=())
    lists: dict[str, tuple[incident_queries.Which, Scope]] = {
        "mine": ("open", mine),
        "open": ("open", scope),
        "overdue": ("overdue", scope),
        "resolved": ("resolved", scope),
    }
    counts = {
        name: incident_queries.count_incidents(database(), now, *query) if query[1].routes != () else 0
        for name, query in lists.items()
        if name != "resolved" or name == chosen
    }
    values: dict[str, object] = {
        "tabs": [
            ("mine", "Mine", counts["mine"] if whose else None),
            ("open", "Open", counts["open"]),
            ("overdue", "Overdue", counts["overdue"]),
            ("resolved", "Resolved", None),
            ("record", "Trends", None),
        ],
        "show": chosen,
        "days": incident_queries.RECORD_DAYS,
    }
    if chosen == "record":
        return values | {
            "record": incident_stats.fix_record(database(), now, scope),
            "median_of": incident_stats.MEDIAN_OF,
        }
    page = page_of(counts[chosen])
    shown = incident_queries.list_incidents(database(), now, *lists[chosen], PAGE_SIZE, page.offset)
    return values | {
        "incidents": shown,
        "alerts": alert_states(database(), [incident.id for incident in shown]),
        "page": page,
        "whose": whose if chosen == "mine" else None,
        "has_routes": bool(mine.routes) or scope.routes is not None,
        "filtered": not scope.is_everything,
    }


def show_days(scope: Scope) -> None:
    live("incident_days", partial(load_days, scope), every=10)


def load_days(scope: Scope, now: float) -> dict[str, object]:
    return {"days": incident_stats.incidents_by_day(database(), now, browser_zone(), scope)}


def _show_one(incident_id: int) -> None:
    incident = incident_queries.find_incident(database(), 0, incident_id)
    if incident is None:
        return still("missing", thing="incident", page="incidents", all="the open incidents")
    about = [incident.product, incident.site, incident.route]
    still(
        "heading", title=f"{incident.machine} · {incident.coil}", about=about, back=("incidents", "Incidents")
    )
    return live("incident", partial(load_one, incident_id), ON_INCIDENTS)


def load_one(incident_id: int, now: float) -> dict[str, object]:
    before, after = pictures_of_incident(database(), incident_id)
    return {
        "incident": incident_queries.find_incident(database(), now, incident_id),
        "before": before,
        "after": after,
        "notices": told_about(database(), incident_id),
        "events": history(database(), incident_id),
    }
