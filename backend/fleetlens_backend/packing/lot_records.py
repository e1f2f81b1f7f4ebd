"""Reading lots as they are recorded."""

from dataclasses import dataclass, field
from datetime import tzinfo

from sqlalchemy import ColumnElement, Connection, select

from fleetlens_backend.fleet.times import zone_of
from fleetlens_backend.packing.tally import Counts
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import lots

UNASSIGNED_NAME = "unassigned"
FACTS = ("grower", "block", "cultivar")

_LOTS = select(
    *lots.c["id", "line_id"],
    *lines.c["name", "site"],
    *lots.c["name", "opened_at", "closed_at", *FACTS, "former_names", "final_at", "final_counts"],
).join_from(lots, lines)


@dataclass(frozen=True, slots=True)
class Lot:
    """With no `id` it was never opened: only messages name it, or it is a line's unassigned fruit.

    Its times are then the minutes of its first and last fruit.
    """

    id: int | None
    line_id: int
    line: str
    site: str | None
    name: str
    opened_at: float
    closed_at: float | None
    grower: str | None = None
    block: str | None = None
    cultivar: str | None = None
    former_names: list[str] | None = None
    final_at: float | None = field(default=None, compare=False)  # when its pack-out was first final
    final_counts: Counts | None = field(default=None, compare=False)

    @property
    def title(self) -> str:
        return title_of(self.name)


def title_of(name: str) -> str:
    return "Unassigned" if name == UNASSIGNED_NAME else f"Lot {name}"


def read_lots(connection: Connection, *conditions: ColumnElement[bool]) -> list[Lot]:
    """The newest first."""
    query = _LOTS.where(*conditions).order_by(lots.c.opened_at.desc())
    return [Lot(*row) for row in connection.execute(query)]


def zone_of_line(connection: Connection, line_id: int | None) -> tzinfo:
    return zone_of(connection, connection.scalar(select(lines.c.site).filter_by(id=line_id)))
