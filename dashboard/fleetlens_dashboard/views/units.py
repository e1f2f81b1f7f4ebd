"""Units: how each is doing, and which models they run."""

from functools import partial

from fleetlens_backend.learning import rollout
from fleetlens_backend.units.health import list_units, rejections_of
from fleetlens_backend.units.paging import count_units, ranked_units
from fleetlens_backend.units.scans import loose_scans
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import Task
from fleetlens_dashboard.filters import PAGE_SIZE, filtered_heading, page_of, tab
from fleetlens_dashboard.panels import asked, live, still
from fleetlens_dashboard.session import Viewer, database

TABS = [("units", "Units", None), ("models", "Model versions", None)]


def show() -> None:
    if name := asked("unit"):
        return _show_one(name)
    chosen = tab("units", "models")
    filtered_heading("Units", search=chosen == "units")
    if chosen == "models":
        return live("units", load_versions, {"roll_back": roll_back}, every=2)
    return live("units", partial(load, asked("search")))


def load(search: str, now: float) -> dict[str, object]:
    page = page_of(sum(count_units(database(), now, search=search).values()))
    shown = ranked_units(database(), now, search=search, limit=PAGE_SIZE, offset=page.offset)
    return {"tabs": TABS, "show": "units", "units": shown, "page": page, "filtered": bool(search)}


def load_versions(_now: float) -> dict[str, object]:
    return {"tabs": TABS, "show": "models", **versions_of("spiral", "mango")}


def versions_of(*tasks: Task) -> dict[str, object]:
    latest = rollout.last_published(database())
    return {
        "versions": [version for version in rollout.versions(database()) if version.task in tasks],
        "last_published": {task: latest[task] for task in tasks if task in latest},
    }


def roll_back(viewer: Viewer, task: str, name: str) -> str:
    viewer.must_be_operator()
    return rollout.roll_back(database(), "mango" if task == "mango" else "spiral", name)


def _show_one(name: str) -> None:
    if not list_units(database(), name=name):
        return still("missing", thing="unit", page="units", all="all units")
    still("heading", title=name, back=("units", "Units"))
    return live("unit", partial(load_one, name))


def load_one(name: str, now: float) -> dict[str, object]:
    for unit in list_units(database(), now, name=name):
        return {
            "unit": unit,
            "rejections": rejections_of(database(), name),
            "scans": loose_scans(database(), name),
        }
    raise FleetlensError("This unit has been retired.")
