"""Views, pages, the API and commands on a large fleet and on ten times that."""

import logging
import os
import shlex
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.dashboard_rig import large_fleet
from benchmarks.dashboard_rig.queries import VIEWS, Load
from benchmarks.figures import Figure, median_seconds
from fleetlens_backend.store.database import Database
from fleetlens_dashboard.launch import DashboardSettings
from support.api import Client
from support.browser import dashboard
from support.command import fleetlens

MOST_GROWTH = 15  # ten times the work, with room for sorting and for caches that no longer hold it

PAGES = [
    "tables/visits.csv", "tables/incidents.csv", "tables/offenders.csv", "tables/machines.csv",
    "tables/units.csv", "tables/routes.csv", "sheet?route=Route 7", "labels?route=Route 7",
]  # fmt: skip
REQUESTS = [
    "incidents?state=open", "incidents?route=Route 7", "machines?site=Site 7", "machines/VM-2500",
    "machines/VM-2500/coils", "coils?route=Route 7", "units?health=silent", "units/unit-7", "lines", "lots",
]  # fmt: skip
# Each is run once, as some change the fleet.
COMMANDS = [
    "incident list", "incident show ID", "incident ack ID", "incident close ID --reason 'wrong coil'",
    "machine list", "machine approve VM-2500", "machine set VM-2501 --route North", "machine service VM-2502",
    "machine rename VM-2503 VM-2504 --merge", "machine retire VM-2505", "rule set Down Left --slot A1",
    "unit list", "unit retire unit-9", "line list", "lot list", "lot open 'Line 1' L-new", "site list",
    "lot report L-7 --line 'Line 1'", "technician list", "model status", "review list spiral", "notify log",
    "changes", "export coils", "export machines", "export incidents", "export lots",
]  # fmt: skip

Seconds = dict[str, float]


def measure() -> list[Figure]:
    logging.disable(logging.WARNING)  # Streamlit warns that the queries run outside a page
    usual, tenfold = _time_everything(1), _time_everything(10)
    return [_compare(interface, usual[interface], tenfold[interface]) for interface in usual]


def _time_everything(scale: int) -> dict[str, Seconds]:
    with tempfile.TemporaryDirectory() as folder, Database.in_folder(Path(folder)) as database:
        large_fleet.fill(database, time.time(), scale)
        database.checkpoint()
        os.environ.update(DashboardSettings(str(database.url)).environment())
        views = median_seconds({name: partial(_refresh, loads) for name, loads in VIEWS.items()}, 3)
        with dashboard(database) as process, Client(process.url) as api, Client(process.url) as site:
            site.base = process.url
            pages, requests = _fetch(site, PAGES), _fetch(api, REQUESTS)
        an_open_one = str(large_fleet.RESOLVED * scale + 1)
        commands = {
            f"`{line}`": partial(fleetlens, *shlex.split(line.replace("ID", an_open_one)), "--data", folder)
            for line in COMMANDS
        }
        return {
            "views": views,
            "downloads and pages to print": pages,
            "API requests": requests,
            "commands": median_seconds(commands, 1),
        }


def _refresh(loads: list[Load]) -> None:
    for load in loads:
        load(time.time())


def _fetch(client: Client, paths: list[str]) -> Seconds:
    return median_seconds(
        {f"`/{path}`": lambda path=path: client.get(f"/{path}").raise_for_status() for path in paths}, 3
    )


def _compare(interface: str, usual: Seconds, tenfold: Seconds) -> Figure:
    growth = {name: tenfold[name] / usual[name] for name in usual}
    for name in usual:
        print(f"  {name}: {usual[name]:.3f} s, then {tenfold[name]:.3f} s", file=sys.stderr)
    slowest, steepest = max(tenfold, key=tenfold.__getitem__), max(growth, key=growth.__getitem__)
    middle = statistics.median(tenfold.values())
    return Figure(
        f"{len(usual)} {interface}",
        f"the middle one {middle:.2f} s; the slowest {tenfold[slowest]:.2f} s ({slowest});"
        f" at most {growth[steepest]:.0f} times as long ({steepest})",
        f"under {MOST_GROWTH} times",
        growth[steepest] < MOST_GROWTH,
    )
