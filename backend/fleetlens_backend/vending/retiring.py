"""Taking machines and slots out of the fleet, and putting them back. Their history stays."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incident_writes import RETIRED
from fleetlens_backend.vending.rules import Rejudged, rejudge
from fleetlens_core.names import natural
from fleetlens_core.vocabulary import coil_name

_MACHINES = Rows(machines, "id retired_at returned_at")
_COILS = Rows(coils, "id retired_at")


def retire_machines(connection: Connection, ids: Sequence[int], by: str, *, undo: bool = False) -> Rejudged:
    """Give it one of `rules.in_groups`, so that ingest does not wait long."""
    rows = [(each, None if undo else time.time(), None) for each in ids]
    # Retiring one again answers the news that it has reported.
    differs = "retired_at IS NOT NULL" if undo else "(retired_at IS NULL OR returned_at IS NOT NULL)"
    for machine_id, name in _MACHINES.update_returning(connection, rows, differs, "id name"):
        note_edit(connection, by, "machine", machine_id, "brought back" if undo else "retired", name)
    return rejudge(connection, ids, RETIRED, by)


def retire_coils(connection: Connection, ids: Sequence[int], by: str, *, undo: bool = False) -> Rejudged:
    """The same for coils, of a few thousand at most."""
    rows = [(each, None if undo else time.time()) for each in ids]
    differs = f"retired_at IS {'NOT ' * undo}NULL"
    names: dict[int, list[str]] = {}
    for machine_id, slot, side in _COILS.update_returning(connection, rows, differs, "machine_id slot side"):
        names.setdefault(machine_id, []).append(coil_name(slot, side))
    for machine_id, theirs in names.items():
        action = "slots brought back" if undo else "slots retired"
        note_edit(connection, by, "machine", machine_id, action, ", ".join(sorted(theirs, key=natural)))
    return rejudge(connection, list(names), RETIRED, by)
