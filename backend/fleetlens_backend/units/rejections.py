"""Each unit's latest rejected readings, kept so that an operator can see what is wrong."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, func, select

from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.readings import rejections
from fleetlens_core.batching import batched
from fleetlens_core.messages.readings import Rejection

KEPT_PER_UNIT = 100

_ROWS = Rows(rejections, "unit_id at seq reason")


def note_rejections(connection: Connection, by_unit: Mapping[int, Sequence[Rejection]], now: float) -> None:
    """Add these under their units' ids, and drop the oldest beyond what is kept."""
    _ROWS.insert(
        connection,
        [
            (unit_id, now, r.seq, r.reason)
            for unit_id, noted in by_unit.items()
            for r in noted[-KEPT_PER_UNIT:]
        ],
    )
    unit_ids = list(by_unit)
    age = func.row_number().over(partition_by=rejections.c.unit_id, order_by=rejections.c.id.desc())
    for some in batched(unit_ids, 1000):
        theirs = rejections.c.unit_id.in_(some)
        aged = select(rejections.c.id, age.label("age")).where(theirs).subquery()
        surplus = select(aged.c.id).where(aged.c.age > KEPT_PER_UNIT)
        connection.execute(rejections.delete().where(rejections.c.id.in_(surplus)))
