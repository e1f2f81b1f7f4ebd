"""A pack-out as one flat record, which the export, `--json`, the API and the events share."""

from dataclasses import dataclass, fields
from typing import Self

from fleetlens_backend.fleet.events import NewEvent
from fleetlens_backend.packing.pack_outs import PackOut
from fleetlens_backend.store.tables.lines import ASPECTS, BANDS


@dataclass(frozen=True, slots=True)
class LotRow:
    """A lot and its pack-out. One with no `id` is unassigned fruit, or a lot that only messages name."""

    line: str
    lot: str
    site: str | None
    grower: str | None
    block: str | None
    cultivar: str | None
    opened_at: float
    closed_at: float | None
    total: int
    A: int
    B: int
    C: int
    D: int
    E: int
    Unsure: int
    gaps: int
    provisional: bool
    id: int | None
    changed_since_final: bool
    any_maturity: bool
    mean_length_mm: float | None
    mean_width_mm: float | None
    aspects: dict[str, int]  # such as immature_first
    lengths: dict[str, int]  # by band, such as from_120, in millimetres

    @classmethod
    def of(cls, report: PackOut) -> Self:
        lot, tally = report.lot, report.tally
        return cls(
            line=lot.line,
            lot=lot.name,
            site=lot.site,
            grower=lot.grower,
            block=lot.block,
            cultivar=lot.cultivar,
            opened_at=lot.opened_at,
            closed_at=lot.closed_at,
            total=tally.total,
            **tally.counts,
            gaps=len(report.gaps),
            provisional=report.provisional,
            id=lot.id,
            changed_since_final=report.changed_since_final,
            any_maturity=report.any_maturity,
            mean_length_mm=tally.mean_length_mm,
            mean_width_mm=tally.mean_width_mm,
            aspects=tally.by_column(ASPECTS),
            lengths=tally.by_column(BANDS),
        )


def lot_fields(report: PackOut) -> dict[str, object]:
    row = LotRow.of(report)
    return {field.name: getattr(row, field.name) for field in fields(row)}


def lot_event(kind: str, report: PackOut, **more: object) -> NewEvent:
    return NewEvent(f"lot.{kind}", lot_fields(report) | more)
