"""What a running server does for lots by itself."""

import logging

from fleetlens_backend.packing.clock_steps import pull_back
from fleetlens_backend.packing.finals import announce_finals
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_core.errors import FleetlensError

log = logging.getLogger(__name__)


def look_after_lots(database: Database, now: float) -> None:
    """Call it every second or so. It writes only when there is something to do."""
    try:
        pull_back(database)
    except DatabaseUnavailable:
        raise
    except FleetlensError as error:  # as when people were editing the same lots; the next call tries again
        log.warning("Lots that lie in the future are not yet put right: %s", error)
    announce_finals(database, now)
