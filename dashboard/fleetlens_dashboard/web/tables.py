"""Every table of the pages as CSV, whole rather than one page of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from fleetlens_backend.access.accounts import list_accounts
from fleetlens_backend.alerts import log
from fleetlens_backend.alerts.technicians import list_technicians
from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.fleet.scope import Scope, choices
from fleetlens_backend.fleet.sites import list_sites
from fleetlens_backend.fleet.times import local_text
from fleetlens_backend.learning import review, rollout
from fleetlens_backend.overview import fleet
from fleetlens_backend.overview.machine import Machine, find_machine
from fleetlens_backend.records import exporting
from fleetlens_backend.records.csv_text import csv_text
from fleetlens_backend.units.health import rejections_of
from fleetlens_backend.units.paging import ranked_units
from fleetlens_backend.units.scans import loose_scans
from fleetlens_backend.vending import incident_queries, incident_stats
from fleetlens_backend.vending.incidents import history
from fleetlens_backend.vending.rules import list_rules
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard import selections, wording
from fleetlens_dashboard.session import database, viewer_zone
from fleetlens_dashboard.web.line_tables import LINE_TABLES

Found = TypeVar("Found")

_INCIDENT = (
    "machine site route slot side product state overdue label tip_degrees home_degrees turn"
    " opened_at acknowledged_by resolved_at resolved_by resolution"
)
_COIL = (
    "slot side product state label tip_degrees confidence seen_at tray home_degrees approved_by approved_at"
)
_NOTICE = "about recipient channel state at escalation attempts error"
_UNIT = (
    "name kind health problems machine line route link heard_at last_reading_at"
    " camera_fault lcd backlog set_aside software model wanted_model"
)
_VERSION = "task name wanted running refused readings down_rate unsure_rate published_at refusals"


@dataclass(frozen=True)
class TableRequest:
    """The parameters of the page from which a table was asked for."""

    parameters: Mapping[str, str]
    now: float

    def __getitem__(self, name: str) -> str:
        return self.parameters.get(name, "").replace("\0", "")

    @property
    def scope(self) -> Scope:
        return selections.scope_of(choices(database()), self["search"], self["site"], self["route"])

    def csv(self, rows: Iterable[object], columns: str) -> str:
        """These attributes of each row, with times in the viewer's zone."""
        names, zone = columns.split(), viewer_zone(self["zone"])

        def cell(name: str, value: Any) -> object:
            if value is not None and (name == "at" or name.endswith("_at")):
                return local_text(value, zone)
            return "; ".join(value) if isinstance(value, tuple) else value

        return csv_text(names, ([cell(name, getattr(row, name)) for name in names] for row in rows))


def _visits(ask: TableRequest) -> str:
    ranked = fleet.attention(database(), ask.now, ask.scope).visits
    return ask.csv((incident for visit in ranked for incident in visit.incidents), _INCIDENT)


def _incidents(ask: TableRequest) -> str:
    kinds: dict[str, incident_queries.Which] = {"overdue": "overdue", "resolved": "resolved"}
    scope = selections.on_routes_of(ask["technician"], ask.scope) if ask["show"] == "mine" else ask.scope
    return ask.csv(
        incident_queries.list_incidents(database(), ask.now, kinds.get(ask["show"], "open"), scope), _INCIDENT
    )


def _coils(ask: TableRequest) -> str:
    return ask.csv(_machine(ask).coils, _COIL)


def _routes(_ask: TableRequest) -> str:
    rows = ((route, size, "; ".join(names)) for route, size, names in selections.route_rows())
    return csv_text(("route", "machines", "technicians"), rows)


def _machine(ask: TableRequest) -> Machine:
    return _existing(find_machine(database(), ask.now, ask["machine"], history=None), "machine")


def _incident_id(ask: TableRequest) -> int:
    found = incident_queries.find_incident(database(), ask.now, wording.whole_number(ask["incident"]))
    return _existing(found, "incident").id


def _existing(found: Found | None, thing: str) -> Found:
    if found is None:
        raise FleetlensError(f"There is no such {thing}.")
    return found


FOR_EVERYONE: dict[str, Callable[[TableRequest], str]] = {
    "visits": _visits,
    "incidents": _incidents,
    "offenders": lambda ask: ask.csv(
        incident_stats.fix_record(database(), ask.now, ask.scope, None).offenders,
        "machine site coil product incidents last_at",
    ),
    "incident-days": lambda ask: ask.csv(
        incident_stats.incidents_by_day(database(), ask.now, viewer_zone(ask["zone"]), ask.scope),
        "day opened unresolved",
    ),
    "told": lambda ask: ask.csv(log.told_about(database(), _incident_id(ask)), _NOTICE),
    "incident-history": lambda ask: ask.csv(history(database(), _incident_id(ask)), "at what by detail"),
    "machines": lambda ask: ask.csv(
        fleet.list_machines(database(), ask.now, ask.scope),
        "name site route model in_service unwatched coils seen at_risk left_risky seen_at",
    ),
    "coils": _coils,
    "machine-history": lambda ask: ask.csv(_machine(ask).history, _INCIDENT),
    **LINE_TABLES,
    "units": lambda ask: ask.csv(ranked_units(database(), ask.now, search=ask["search"]), _UNIT),
    "rejections": lambda ask: ask.csv(rejections_of(database(), ask["unit"], 10_000), "at seq reason"),
    "scans": lambda ask: ask.csv(
        loose_scans(database(), ask["unit"], None), "at side label tip_degrees confidence"
    ),
    "versions": lambda ask: ask.csv(rollout.versions(database()), _VERSION),
}

FOR_OPERATORS: dict[str, Callable[[TableRequest], str]] = {
    "accuracy": lambda ask: ask.csv(
        review.field_accuracy(database()), "task model share right reviewed waiting"
    ),
    "technicians": lambda ask: ask.csv(
        list_technicians(database()), "name routes channels quiet_hours morning timezone supervisor"
    ),
    "alerts": lambda ask: ask.csv(log.recent_notices(database(), 10_000), _NOTICE),
    "changes": lambda ask: ask.csv(list_edits(database(), limit=None), "at by kind subject action detail"),
    "routes": _routes,
    "sites": lambda _ask: csv_text(("site", "timezone"), list_sites(database()).items()),
    "rules": lambda ask: ask.csv(list_rules(database()), "model slot risky"),
    "machine-list": lambda _ask: "".join(exporting.machines(database())),
    "accounts": lambda ask: ask.csv(list_accounts(database()), "name role technician"),
}
