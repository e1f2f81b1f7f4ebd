"""Settings, for operators: each tab is a table with a form beside it."""

from fleetlens_dashboard.filters import show_tabs, tab
from fleetlens_dashboard.panels import current_viewer, still
from fleetlens_dashboard.views.settings import (
    accounts,
    changes,
    cultivars,
    importing,
    routes,
    rules,
    technicians,
)

TABS = {
    "technicians": ("Technicians", technicians.show),
    "routes": ("Routes", routes.show),
    "rules": ("Risk rules", rules.show),
    "cultivars": ("Cultivars", cultivars.show),
    "import": ("Import", importing.show),
    "accounts": ("Accounts", accounts.show),
    "changes": ("Changes", changes.show),
}


def show() -> None:
    current_viewer().must_be_operator()
    chosen = tab(*TABS)
    still("heading", title="Settings")
    show_tabs({name: title for name, (title, _) in TABS.items()}, chosen)
    TABS[chosen][1]()
