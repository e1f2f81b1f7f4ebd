"""Settings, for operators: each tab is a table with a form beside it."""

from fleetlens_dashboard.filters import tab
from fleetlens_dashboard.panels import current_viewer, still
from fleetlens_dashboard.views.settings import accounts, importing, routes, rules, technicians

TABS = {
    "technicians": ("Technicians", technicians.show),
    "routes": ("Routes", routes.show),
    "rules": ("Risk rules", rules.show),
    "import": ("Import", importing.show),
    "accounts": ("Accounts", accounts.show),
}


def show() -> None:
    current_viewer().must_be_operator()
    chosen = tab(*TABS)
    still("heading", title="Settings")
    still("settings/tabs", tabs=[(name, title, None) for name, (title, _) in TABS.items()], show=chosen)
    TABS[chosen][1]()
