"""What a running server does for lots by itself."""

from fleetlens_backend.packing.clock_steps import pull_back
from fleetlens_backend.packing.finals import announce_finals
from fleetlens_backend.store.database import Database


def look_after_lots(database: Database, now: float) -> None:
    """Call it every second or so. It writes only when there is something to do."""
    pull_back(database)
    announce_finals(database, now)
