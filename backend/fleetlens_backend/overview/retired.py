"""What has been taken out of the fleet, and which of it has reported since."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import case, select

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import units
from fleetlens_backend.units.health import IS_LISTED
from fleetlens_core.names import natural

Kind = Literal["machine", "line", "unit"]

_QUERIES = {
    "machine": select(*machines.c["name", "retired_at", "returned_at"]).filter_by(merged_into=None),
    "line": select(*lines.c["name", "retired_at", "returned_at"]),
    "unit": select(*units.c["name", "retired_at"], case((IS_LISTED, units.c.last_reading_at))),
}


@dataclass(frozen=True)
class Retired:
    kind: Kind
    name: str
    retired_at: float
    returned_at: float | None  # when it reported after that


def list_retired(database: Database, *kinds: Kind, only_returned: bool = False) -> list[Retired]:
    """Those that have reported since come first."""
    found = []
    with database.read() as connection:
        for kind in kinds:
            _, retired_at, returned_at = _QUERIES[kind].selected_columns
            query = _QUERIES[kind].where(retired_at.is_not(None))
            query = query.where(returned_at.is_not(None)) if only_returned else query
            found += [Retired(kind, *row) for row in connection.execute(query)]
    return sorted(found, key=lambda one: (one.returned_at is None, natural(one.name)))
