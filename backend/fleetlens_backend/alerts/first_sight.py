"""A machine's first round. Many sound coils rest Down, so what it finds is one message and no emergency."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.store.tables.units import units

LONGEST_ROUND_SECONDS = 1800
PAUSE_IN_WAITS = (
    12  # a round is over after this many times --alert-wait with no new coil; a lone scan after half
)
FEWEST_RISKY, LEAST_SHARE = 4, 1 / 3  # in working machines, nearly half of the coils rest Down

IS_FROM_FIRST_ROUND = coils.c.home_degrees.is_(None) & (
    incidents.c.raised_at
    <= func.coalesce(machines.c.first_seen_at, incidents.c.raised_at) + LONGEST_ROUND_SECONDS
)


@dataclass(frozen=True)
class FirstRound:
    seen: int
    risky: int
    is_under_way: bool  # someone is still going from coil to coil

    @property
    def is_mostly_risky(self) -> bool:
        return self.risky >= FEWEST_RISKY and self.risky > LEAST_SHARE * self.seen


def first_rounds(
    connection: Connection, machine_ids: Collection[int], wait: float, now: float
) -> dict[int, FirstRound]:
    if not machine_ids:
        return {}
    query = (
        select(
            coils.c.machine_id,
            func.count(coils.c.seen_at).label("seen"),
            func.count().filter(coils.c.risky).label("risky"),
            func.count().filter(units.c.kind == "handheld").label("by_hand"),
            func.count().filter(units.c.kind == "mounted").label("by_mounted"),
            func.min(coils.c.seen_at).label("began_at"),
            func.max(coils.c.seen_at).label("last_at"),
        )
        .select_from(coils.outerjoin(runs, runs.c.id == coils.c.run_id).outerjoin(units))
        .where(coils.c.machine_id.in_(machine_ids), coils.c.retired_at.is_(None))
        .group_by(coils.c.machine_id)
    )
    rounds = {}
    for row in connection.execute(query):
        one_by_one = row.seen and not row.by_mounted and (row.by_hand or row.last_at - row.began_at > 1)
        is_under_way = (
            one_by_one
            and abs(now - row.last_at) < wait * PAUSE_IN_WAITS / (2 if row.seen == 1 else 1)
            and now - row.began_at < LONGEST_ROUND_SECONDS
        )
        rounds[row.machine_id] = FirstRound(row.seen, row.risky, bool(is_under_way))
    return rounds


def newly_seen(connection: Connection) -> list[int]:
    """Machines whose first round has begun, and is not yet noted."""
    seen = select(coils.c.id).where(coils.c.machine_id == machines.c.id, coils.c.seen_at.is_not(None))
    query = select(machines.c.id).where(machines.c.first_seen_at.is_(None), seen.exists())
    return list(connection.scalars(query.limit(10_000)))


def note_seen(connection: Connection, machine_ids: list[int], now: float) -> None:
    connection.execute(machines.update().where(machines.c.id.in_(machine_ids)).values(first_seen_at=now))
