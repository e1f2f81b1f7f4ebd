"""What the operator wants each unit to run, read in a few small queries."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import Connection, select

from fleetlens_backend.packing.lot_spans import LotSpans
from fleetlens_backend.store.tables.learning import model_files, rollouts
from fleetlens_backend.store.tables.lines import lots
from fleetlens_backend.store.tables.units import unit_settings
from fleetlens_backend.units.snapshots import is_wanted, open_requests
from fleetlens_core.messages.transfer import FileRef

EVERY_UNIT = ""


class Published(NamedTuple):
    name: str
    file: FileRef
    at: float


class Tuning(NamedTuple):
    heartbeat_seconds: float | None = None
    confirm_minutes: float | None = None
    picture_megabytes_a_day: float | None = None
    route: str | None = None


@dataclass(frozen=True)
class Targets:
    """The model, tuning and lot that each unit should have."""

    models: dict[str, dict[str, Published]]  # by task, then unit
    tunings: dict[str, Tuning]  # by unit, each already filled in from EVERY_UNIT's
    lots: dict[int, LotSpans]  # by line: those not yet closed
    ever_published: frozenset[str]  # by hash
    snapshots: dict[str, int]  # open requests, by unit

    @classmethod
    def load(cls, connection: Connection, now: float) -> Self:
        hashes = frozenset(connection.scalars(select(model_files.c.sha256)))
        models, tunings = _load_models(connection), _load_tunings(connection)
        line_ids = connection.scalars(select(lots.c.line_id).distinct()).all()
        spans = LotSpans.of_lines(connection, line_ids, since=now)
        return cls(models, tunings, spans, hashes, open_requests(connection))

    def model_for(self, unit: str, task: str) -> Published | None:
        """None stands for the model that the unit was installed with."""
        models = self.models.get(task, {})
        return models.get(unit) or models.get(EVERY_UNIT)

    def tuning_for(self, unit: str) -> Tuning:
        return self.tunings.get(unit, self.tunings[EVERY_UNIT])

    def snapshot_from(self, unit: str, now: float) -> int | None:
        request = self.snapshots.get(unit)
        return request if request and is_wanted(request, now) else None

    def lot_on(self, line_id: int, now: float) -> str | None:
        spans = self.lots.get(line_id)
        return (spans and spans.lot_at(now, None)) or None

    def is_any_maturity(self, line_id: int | None, lot: str | None) -> bool:
        return line_id in self.lots and lot in self.lots[line_id].any_maturity


def _load_models(connection: Connection) -> dict[str, dict[str, Published]]:
    models: dict[str, dict[str, Published]] = defaultdict(dict)
    for row in connection.execute(
        select(rollouts, model_files.c.name, model_files.c.size)
        .join(model_files)
        .where(rollouts.c.undone_at.is_(None))
        .order_by(rollouts.c.id)
    ):
        if not row.units:
            models[row.task].clear()
        published = Published(row.name, FileRef(row.sha256, row.size), row.published_at)
        models[row.task].update(dict.fromkeys(row.units or [EVERY_UNIT], published))
    return dict(models)


def _load_tunings(connection: Connection) -> dict[str, Tuning]:
    rows = connection.execute(select(unit_settings.c.unit, *unit_settings.c[Tuning._fields]))
    own = {unit: Tuning(*values) for unit, *values in rows}
    common = own.setdefault(EVERY_UNIT, Tuning())
    return {
        unit: common._replace(**{key: value for key, value in tuning._asdict().items() if value is not None})
        for unit, tuning in own.items()
    }
