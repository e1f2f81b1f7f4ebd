"""Every table, by subject. Times are Unix seconds."""

from fleetlens_backend.store.tables import (
    alerts,
    coils,
    dashboard,
    fleet,
    learning,
    lines,
    logs,
    readings,
    units,
    vends,
)
from fleetlens_backend.store.tables.base import metadata

__all__ = [
    "alerts",
    "coils",
    "dashboard",
    "fleet",
    "learning",
    "lines",
    "logs",
    "metadata",
    "readings",
    "units",
    "vends",
]
