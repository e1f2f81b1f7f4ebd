"""What has been done to a lot's record, as its report must show."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from fleetlens_backend.packing.pack_outs import PackOut
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.logs import edits
from fleetlens_core.names import name_key


@dataclass(frozen=True)
class Amendment:
    at: float
    by: str
    detail: str


def amendments_of(database: Database, reports: Sequence[PackOut]) -> list[list[Amendment]]:
    """For each lot, oldest first: its edits, and the changes to its cultivar's grading since it closed."""
    own: dict[int | None, list[Amendment]] = {report.lot.id: [] for report in reports}
    ids = [lot_id for lot_id in own if lot_id]
    described = select(*edits.c["at", "made_by", "detail"]).order_by(edits.c.id)
    of_lots = described.add_columns(edits.c.subject_id).where(
        edits.c.kind == "lot", edits.c.subject_id.between(min(ids, default=0), max(ids, default=0))
    )
    of_cultivars = described.add_columns(edits.c.replaced).filter_by(kind="cultivar", action="regraded")
    with database.read() as connection:
        for *edit, lot_id in connection.execute(of_lots):
            own.setdefault(lot_id, []).append(Amendment(*edit))
        regradings = [(key, Amendment(*edit)) for *edit, key in connection.execute(of_cultivars)]
    found = []
    for report in reports:
        lot, key = report.lot, report.tally.regradable and name_key(report.lot.cultivar or "")
        since = [edit for of, edit in regradings if of == key and lot.closed_at and edit.at > lot.closed_at]
        found.append(sorted([*own[lot.id], *since], key=lambda edit: edit.at))
    return found
