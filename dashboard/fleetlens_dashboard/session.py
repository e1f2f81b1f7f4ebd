"""The database, and who is looking at it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache
from pathlib import Path

from fleetlens_backend.access import accounts
from fleetlens_backend.fleet.times import zone_named
from fleetlens_backend.store.database import Database
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.launch import DashboardSettings

TOKEN_HEADER = "x-fleetlens-sign-in"  # set by `web.access`, over whatever the browser sent


@dataclass(frozen=True)
class Viewer:
    name: str  # what an incident's history says of them
    is_operator: bool
    signed_in: bool
    technician: str | None = None

    def must_be_operator(self) -> None:
        if not self.is_operator:
            raise FleetlensError("Only an operator can do that.")


def database() -> Database:
    return _open(DashboardSettings.from_environment().database_url)


def data_folder() -> Path:
    if folder := DashboardSettings.from_environment().data:
        return Path(folder)
    raise FleetlensError("this dashboard was started without a data folder")


def viewer_of(headers: Mapping[str, str]) -> Viewer | None:
    """Looked up afresh on every refresh, so that a removed account is out within a second."""
    if not DashboardSettings.from_environment().needs_sign_in:
        return Viewer("Operator", is_operator=True, signed_in=False)
    account = accounts.signed_in_as(database(), headers.get(TOKEN_HEADER, ""))
    if account is None:
        return None
    return Viewer(account.name, account.role == "operator", True, account.technician or account.name)


def viewer_zone(name: str | None) -> tzinfo:
    """The zone that a browser names, or failing that the server's."""
    try:
        return zone_named(name)
    except FleetlensError:
        return zone_named(None)


@cache
def _open(url: str) -> Database:
    return Database(url)
