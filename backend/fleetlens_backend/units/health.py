"""How each unit is doing, in the words that operators see."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Row, case, select

from fleetlens_backend.fleet.silence import MUST_REPORT, is_overdue, is_silent
from fleetlens_backend.fleet.troubles import CLONE_DETAIL, is_standing
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.readings import rejections
from fleetlens_backend.store.tables.units import troubles, units
from fleetlens_backend.units.cache import REVOKING_SECONDS
from fleetlens_backend.units.targets import Targets
from fleetlens_core.messages.status import Heartbeat, task_of
from fleetlens_core.names import natural
from fleetlens_core.vocabulary import UnitKind

Health = Literal["up", "degraded", "silent", "asleep", "unknown"]

READINGS_ONLY_PATIENCE = 3600.0  # a device with no heartbeat shows life by its readings alone

IS_LISTED = units.c.retired_at.is_(None) | (units.c.last_reading_at > units.c.retired_at + REVOKING_SECONDS)
MODEL_COLUMNS = units.c["name", "kind", "model", "model_sha256", "refused_sha256", "refusal"]

_heartbeat = msgspec.json.Decoder(Heartbeat)


@dataclass(frozen=True)
class UnitState:
    """All after `last_reading_at` is from the latest heartbeat, so empty for a device that sends none."""

    name: str
    health: Health
    last_reading_at: float | None
    kind: UnitKind | None = None
    problems: tuple[str, ...] = ()
    link: str | None = None  # up, lost or stopped
    machine: str | None = None
    route: str | None = None
    line: str | None = None
    heard_at: float | None = None
    synced_until: float | None = None
    camera_fault: str | None = None
    lcd_fault: str | None = None
    lcd: tuple[str, ...] = ()
    backlog: int = 0
    set_aside: int = 0
    celsius: float | None = None
    free_bytes: int | None = None
    software: str | None = None
    model: str | None = None
    wanted_model: str | None = None  # None for the one that it was installed with
    up_to_date: bool = True
    refusal: str | None = None  # why it will not run the wanted model


@dataclass(frozen=True)
class Rejected:
    at: float
    seq: int | None  # None for a whole message, or a limit
    reason: str


class ModelStatus(NamedTuple):
    """How a unit stands with the model that it should run."""

    wanted_model: str | None
    up_to_date: bool
    refusal: str | None


def health_at(now: float) -> ColumnElement[str]:
    """Each unit's `Health`, for a query on the `units` table."""
    sent_lately = units.c.last_reading_at > now - READINGS_ONLY_PATIENCE
    return case(
        (units.c.heartbeat.is_(None), case((sent_lately, "up"), else_="asleep")),
        ((units.c.link == "up") & ~is_overdue(now), case((units.c.degraded, "degraded"), else_="up")),
        (is_silent(now), "silent"),
        (MUST_REPORT & is_overdue(now), "unknown"),  # the server could not have heard it
        else_="asleep",
    )


def model_status_of(unit: Row[*tuple[Any, ...]], targets: Targets) -> ModelStatus:
    """For a row that has the MODEL_COLUMNS."""
    if (wanted := targets.model_for(unit.name, task_of(unit.kind))) is None:
        return ModelStatus(None, unit.model_sha256 not in targets.ever_published, None)
    sha256 = wanted.file.sha256
    return ModelStatus(
        wanted.name, unit.model_sha256 == sha256, unit.refusal if unit.refused_sha256 == sha256 else None
    )


def list_units(
    database: Database,
    now: float | None = None,
    *,
    name: str | None = None,
    names: Collection[str] | None = None,
) -> list[UnitState]:
    """Every unit that is not retired, or only those named."""
    now = time.time() if now is None else now
    query = select(units, health_at(now).label("health")).where(IS_LISTED)
    if (chosen := names if name is None else [name]) is not None:
        query = query.where(units.c.name.in_(chosen))
    with database.read() as connection:
        targets = Targets.load(connection, now)
        cloned = set(connection.scalars(select(troubles.c.unit_id).where(is_standing("clone"))))
        states = [_state(row, targets, row.id in cloned) for row in connection.execute(query)]
    return sorted(states, key=lambda state: natural(state.name))


def rejections_of(database: Database, unit: str, limit: int = 50) -> list[Rejected]:
    """What the server refused from a unit, newest first."""
    query = select(*rejections.c["at", "seq", "reason"]).join(units).where(units.c.name == unit)
    with database.read() as connection:
        return [
            Rejected(*row) for row in connection.execute(query.order_by(rejections.c.id.desc()).limit(limit))
        ]


def _state(row: Row[*tuple[Any, ...]], targets: Targets, cloned: bool) -> UnitState:
    if row.heartbeat is None:
        return UnitState(row.name, row.health, row.last_reading_at)
    beat, status = _heartbeat.decode(row.heartbeat), model_status_of(row, targets)
    problems = (
        beat.camera_fault and f"Camera: {beat.camera_fault}",
        beat.lcd_fault and f"LCD: {beat.lcd_fault}",
        status.refusal and f"Refused {status.wanted_model}: {status.refusal}",
        CLONE_DETAIL if cloned else None,
        *beat.warnings,
    )
    return UnitState(
        row.name,
        row.health,
        row.last_reading_at,
        kind=beat.kind,
        problems=tuple(filter(None, problems)),
        link=row.link,
        machine=beat.machine,
        route=targets.tuning_for(row.name).route or beat.route,
        line=beat.line,
        heard_at=row.heard_at,
        synced_until=row.synced_until,
        camera_fault=beat.camera_fault,
        lcd_fault=beat.lcd_fault,
        lcd=tuple(beat.lcd),
        backlog=beat.backlog,
        set_aside=beat.set_aside,
        celsius=beat.celsius,
        free_bytes=beat.free_bytes,
        software=beat.software,
        model=row.model,
        wanted_model=status.wanted_model,
        up_to_date=status.up_to_date,
        refusal=status.refusal,
    )
