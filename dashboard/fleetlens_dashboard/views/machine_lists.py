"""Machines in lists: all of them, those to approve, and the retired."""

from functools import partial

from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.overview import fleet
from fleetlens_backend.overview.machine import count_unapproved, list_unapproved
from fleetlens_backend.overview.retired import Kind, list_retired
from fleetlens_backend.vending import homes
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import counted
from fleetlens_dashboard.actions import RETIRING
from fleetlens_dashboard.filters import (
    PAGE_SIZE,
    filter_parameters,
    filtered_heading,
    machine_filters,
    page_of,
    show_tabs,
    tab,
)
from fleetlens_dashboard.markup import link
from fleetlens_dashboard.panels import live
from fleetlens_dashboard.questions import Question
from fleetlens_dashboard.session import Viewer, database

TABS = {"machines": "Machines", "approve": "To approve", "retired": "Retired"}
APPROVING = "Where each coil rests now becomes its home. From then on it is at risk only when it moves."


def show() -> None:
    chosen = tab(*TABS)
    if chosen == "retired":
        filtered_heading("Machines", search=False)
    else:
        scope = machine_filters("Machines")
    show_tabs(TABS, chosen)
    if chosen == "retired":
        show_retired("machine")
    elif chosen == "approve":
        live("unapproved", partial(load_unapproved, scope), {"approve": _approve}, every=10)
    else:
        live("machines", partial(load, scope, link("labels", **filter_parameters())))


def load(scope: Scope, labels: str, now: float) -> dict[str, object]:
    return load_machines(scope, now) | {"labels": labels}


def load_machines(scope: Scope, now: float) -> dict[str, object]:
    page = page_of(fleet.count_machines(database(), scope))
    machines = fleet.list_machines(database(), now, scope, PAGE_SIZE, page.offset)
    return {"machines": machines, "page": page, "filtered": not scope.is_everything}


def load_unapproved(scope: Scope, now: float) -> dict[str, object]:
    page = page_of(count_unapproved(database(), scope))
    return {"machines": list_unapproved(database(), now, scope, PAGE_SIZE, page.offset), "page": page}


def show_retired(kind: Kind) -> None:
    def load_retired(_now: float) -> dict[str, object]:
        retired = list_retired(database(), kind)
        page = page_of(len(retired))
        return {"kind": kind, "retired": retired[page.offset : page.offset + PAGE_SIZE], "page": page}

    live("retired", load_retired, RETIRING, every=3)


def _approve(viewer: Viewer, *names: str) -> Question:
    viewer.must_be_operator()
    if not names:
        raise FleetlensError("Tick the machines that vend well as they are.")
    edit = partial(homes.approve, database(), names, viewer.name)
    return Question(f"Approve {counted(len(names), 'machine')}?", "Approve", edit, APPROVING)
