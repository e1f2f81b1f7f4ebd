"""Saying so when a retired machine or line reports again. It stays retired until a person decides."""

from collections.abc import Mapping

from sqlalchemy import Connection, Table

from fleetlens_backend.fleet.troubles import NewTrouble, raise_troubles
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.names import id_of
from fleetlens_backend.store.tables.units import units


def note_returns(connection: Connection, table: Table, reported_by: Mapping[int, str], now: float) -> None:
    """`reported_by` has a unit for each id that readings name. Each return is told once."""
    rows, kind = [(each, now) for each in reported_by], table.name.removesuffix("s")
    untold = "retired_at IS NOT NULL AND returned_at IS NULL"
    for place_id, name in Rows(table, "id returned_at").update_returning(connection, rows, untold, "id name"):
        detail = f"The retired {kind} {name} is reporting again. To watch it, undo its retirement."
        unit_id = id_of(connection, units, reported_by[place_id])
        raise_troubles(connection, [NewTrouble("returned", detail, unit_id)], now)
