"""Who changed what, and when."""

from fleetlens_backend.fleet.edits import list_edits
from fleetlens_dashboard.panels import live
from fleetlens_dashboard.session import database

LATEST = 100


def show() -> None:
    live("settings/changes", load, every=5)


def load(_now: float) -> dict[str, object]:
    return {"edits": list_edits(database(), limit=LATEST), "latest": LATEST}
