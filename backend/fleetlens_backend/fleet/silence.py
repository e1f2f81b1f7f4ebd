"""Whether a unit is silent. Lists, metrics, alerts and the dashboard all ask here."""

from sqlalchemy import ColumnElement, Table, and_, func, or_, select

from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import troubles, units

QUIET_SECONDS = 8.0  # a running backend reports every second
RECONNECT_SECONDS = 120.0  # for units to come back after the server or the broker was away

# Handhelds are pocketed and lines shut down for the night; only a mounted unit must always be there.
_IS_ON_DUTY = (units.c.kind == "mounted") | (
    (units.c.kind == "line") & units.c.link.is_distinct_from("stopped")
)


def _is_retired(table: Table, place_id: ColumnElement[int]) -> ColumnElement[bool]:
    place = table.alias()
    return func.coalesce(place_id, 0).in_(select(place.c.id).where(place.c.retired_at.is_not(None)))


MUST_REPORT = _IS_ON_DUTY & ~_is_retired(machines, units.c.machine_id) & ~_is_retired(lines, units.c.line_id)


def is_backend_alive(now: float) -> ColumnElement[bool]:
    """The condition on `server`. A report from the future is from before the clock was put right."""
    return server.c.alive_at.between(now - QUIET_SECONDS, now + QUIET_SECONDS)


def is_overdue(now: float) -> ColumnElement[bool]:
    """Its link has broken, or its heartbeats have not been seen. That may be the server's fault."""
    return or_(units.c.link == "lost", units.c.silent_at <= now, units.c.heard_at > now + QUIET_SECONDS)


def is_silent(now: float) -> ColumnElement[bool]:
    """Overdue while the server could have heard it, or known to be silent from before. Never NULL."""
    listening_since = (
        select(server.c.connected_at).where(is_backend_alive(now)).correlate(None).scalar_subquery()
    )
    patience = units.c.silent_at - units.c.heard_at
    had_its_chance = or_(
        units.c.heard_at.between(listening_since, now + QUIET_SECONDS),
        and_(listening_since + RECONNECT_SECONDS <= now, listening_since + patience <= now),
    )
    known = troubles.alias()
    told_of = select(known.c.id).where(
        known.c.unit_id == units.c.id,
        known.c.kind == "silent",
        known.c.cleared_at.is_(None),
        known.c.alerted_at >= units.c.heard_at,
    )
    silent = and_(MUST_REPORT, is_overdue(now), had_its_chance | told_of.correlate(units).exists())
    return func.coalesce(silent, False)
