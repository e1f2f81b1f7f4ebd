"""Units: how each is doing, and which models they run."""

from functools import partial

from fleetlens_backend.learning import rollout
from fleetlens_backend.overview.retired import Retired, list_retired
from fleetlens_backend.units.health import list_units, rejections_of
from fleetlens_backend.units.paging import count_units, ranked_units
from fleetlens_backend.units.scans import loose_scans
from fleetlens_backend.units.snapshots import ask_for_snapshot, snapshot_of
from fleetlens_core.vocabulary import Task
from fleetlens_dashboard.actions import RETIRING
from fleetlens_dashboard.filters import PAGE_SIZE, filtered_heading, page_of, show_tabs, tab
from fleetlens_dashboard.panels import asked, live, still
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.machine_lists import show_retired

TABS = {"units": "Units", "models": "Model versions", "retired": "Retired"}


def show() -> None:
    if name := asked("unit"):
        return _show_one(name)
    chosen = tab(*TABS)
    filtered_heading("Units", search=chosen == "units")
    show_tabs(TABS, chosen)
    if chosen == "retired":
        return show_retired("unit")
    if chosen == "models":
        return live("versions", load_versions, {"roll_back": roll_back}, every=2)
    return live("units", partial(load, asked("search")))


def load(search: str, now: float) -> dict[str, object]:
    page = page_of(sum(count_units(database(), now, search=search).values()))
    shown = ranked_units(database(), now, search=search, limit=PAGE_SIZE, offset=page.offset)
    return {"units": shown, "page": page, "filtered": bool(search)}


def load_versions(_now: float) -> dict[str, object]:
    return versions_of("spiral", "mango")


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
    if not (list_units(database(), name=name) or _retired(name)):
        return still("missing", thing="unit", page="units", all="all units")
    still("heading", title=name, back=("units", "Units"))
    return live("unit", partial(load_one, name), RETIRING | {"ask_view": _ask_view})


def load_one(name: str, now: float) -> dict[str, object]:
    return {
        "unit": next(iter(list_units(database(), now, name=name)), None),
        "retired": _retired(name),
        "snapshot": snapshot_of(database(), name, now),
        "rejections": rejections_of(database(), name),
        "scans": loose_scans(database(), name),
    }


def _ask_view(viewer: Viewer, name: str) -> str:
    viewer.must_be_operator()
    ask_for_snapshot(database(), name, viewer.name)
    return f"Asked {name} for its view."


def _retired(name: str) -> Retired | None:
    return next((one for one in list_retired(database(), "unit") if one.name == name), None)
