"""Pictures of a few fruit of each grade, for a grower to see what the grades mean."""

import math
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from fleetlens_backend.packing.pack_outs import PackOut
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_core.grades import graded

OF_EACH_GRADE = 4

# An answer that a person has called wrong is no example of its grade.
_IN_LOT = select(*pictures.c["id", "label", "maturity", "appearance"]).where(
    pictures.c.line_id == bindparam("line"),
    pictures.c.at >= bindparam("start"),
    pictures.c.at < bindparam("end"),
    (pictures.c.verdict == pictures.c.label)
    | (pictures.c.verdict.is_(None) & pictures.c.marked_at.is_(None)),
)


def sample_pictures(connection: Connection, reports: Sequence[PackOut]) -> dict[str, list[bytes]]:
    """JPEGs by grade, spread evenly over the lots' time. Only an opened lot's time is all its own."""
    ids = defaultdict(list)
    for report in reports:
        lot = report.lot
        span = {"line": lot.line_id, "start": lot.opened_at, "end": lot.closed_at or math.inf}
        for picture_id, *answer in (
            connection.execute(_IN_LOT.order_by(pictures.c.at), span) if lot.id else ()
        ):
            ids[graded(*answer, any_maturity=report.any_maturity)].append(picture_id)
    found: dict[str, list[bytes]] = {}
    for grade, its_ids in ids.items():
        chosen = {its_ids[len(its_ids) * step // OF_EACH_GRADE] for step in range(OF_EACH_GRADE)}
        query = select(pictures.c.jpeg).where(pictures.c.id.in_(chosen)).order_by(pictures.c.id)
        found[grade] = list(connection.scalars(query))
    return found
