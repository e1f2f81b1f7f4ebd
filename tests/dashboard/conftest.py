import sqlite3
from contextlib import closing

import pytest

from fleetlens_backend.store.database import Database
from fleetlens_dashboard.launch import SETTINGS_VARIABLE, DashboardSettings
from support.browser import chromium, dashboard
from support.small_fleet import SmallFleet


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """The database of pages that are run without a browser."""
    database = Database.in_folder(tmp_path)
    monkeypatch.setenv(
        SETTINGS_VARIABLE,
        DashboardSettings(str(database.url), data=str(tmp_path)).environment()[SETTINGS_VARIABLE],
    )
    return database


@pytest.fixture
def small(empty):
    return SmallFleet(empty).database


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def _process(tmp_path_factory):
    with Database.in_folder(tmp_path_factory.mktemp("served")) as database, dashboard(database) as process:
        yield database, process.url


@pytest.fixture
def served(_process, tmp_path):
    """A fresh SmallFleet, with the `url` of a dashboard that the module's tests share."""
    database, url = _process
    with (
        Database.in_folder(tmp_path / "blank") as blank,
        closing(sqlite3.connect(blank.url.database)) as source,
        closing(sqlite3.connect(database.url.database)) as target,
    ):
        source.backup(target)
    fleet = SmallFleet(database)
    fleet.url = url
    return fleet
