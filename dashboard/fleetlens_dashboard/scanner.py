"""Calling the process that looks at photos, on a viewer's behalf."""

from typing import TypeVar

from fleetlens_backend.vending.layouts import layout_of
from fleetlens_core.errors import FleetlensError
from fleetlens_core.scanning.calls import Call, ask
from fleetlens_core.scanning.layout import Layout
from fleetlens_dashboard.launch import DashboardSettings
from fleetlens_dashboard.session import Viewer, database

Result = TypeVar("Result")


def ask_scanner(call: Call, kind: type[Result]) -> Result:
    return ask(DashboardSettings.from_environment().scanner, call, kind)


def layout_for(viewer: Viewer, machine: str) -> Layout:
    layout = layout_of(database(), machine)
    if layout.is_new and not viewer.is_operator:
        raise FleetlensError(f"there is no machine {layout.machine}, and only an operator can add one")
    return layout
