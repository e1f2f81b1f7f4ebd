"""What the server remembers of each unit between messages, and how heartbeats and wills change it."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, case, select

from fleetlens_backend.fleet.troubles import (
    CLONE_DETAIL,
    NewTrouble,
    TroubleKind,
    clear_troubles,
    is_standing,
    raise_troubles,
)
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import upsert
from fleetlens_backend.store.names import id_of
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.units import gaps, troubles, units
from fleetlens_backend.units import limits
from fleetlens_backend.units.allowances import Allowances, Limit
from fleetlens_backend.units.plans import SettingsFile
from fleetlens_backend.units.rejections import note_rejections
from fleetlens_core.messages.readings import Rejection
from fleetlens_core.messages.status import Farewell, Gap, Heartbeat, ModelState, Orders
from fleetlens_core.messages.transfer import FileRef
from fleetlens_core.names import NOT_TEXT
from fleetlens_core.vocabulary import UnitKind

MISSED_BEATS = 3
SHORTEST_PATIENCE = 5.0
WILL_GRACE_SECONDS = 20.0  # a cellular link drops and returns without anyone needing to know
CLONE_FORGOTTEN_SECONDS = 3600.0
RUNS_REMEMBERED = 4
REVOKING_SECONDS = 10.0  # a broker may let a revoked unit talk this long, which is no return to service


_HEARD = Rows(
    units,
    "id heard_at silent_at link kind machine_id line_id camera_fault degraded synced_until"
    " model model_sha256 refused_sha256 refusal heartbeat retired_at",
)
_GONE = Rows(units, "id link silent_at")


class Assignment(NamedTuple):
    """Where a unit says that it works."""

    kind: UnitKind
    place: str | None  # its machine, route or line

    @classmethod
    def of(cls, beat: Heartbeat) -> "Assignment":
        return cls(beat.kind, {"mounted": beat.machine, "handheld": beat.route, "line": beat.line}[beat.kind])


@dataclass(slots=True, eq=False)
class KnownUnit:
    name: str
    allowances: Allowances  # the whole fleet's
    id: int = 0  # until it has a row
    assignment: Assignment | None = None  # None until its first heartbeat
    machine_id: int | None = None
    line_id: int | None = None
    run: str = ""
    connection: str = ""
    earlier_runs: tuple[str, ...] = ()
    link: str | None = None
    heard_at: float = 0.0
    silent_at: float = 0.0
    synced_until: float | None = None
    camera_trouble: bool = False
    cloned_at: float | None = None  # when two runs last took turns
    ignored_until: float = 0.0
    merged_gaps_from: float | None = None
    settings: SettingsFile | None = None
    told: Orders | None = None  # its last, less their run and time

    def may(self, limit: Limit, amount: int = 1) -> bool:
        return self.allowances.spend(self.name, limit, amount)

    def is_as_before(self, beat: Heartbeat) -> bool:
        """Whether this heartbeat can be answered from memory."""
        return (
            (self.link, self.run, self.assignment) == ("up", beat.run, Assignment.of(beat))
            and self.camera_trouble == bool(beat.camera_fault)
            and not (beat.gaps or self.cloned_at or self.settings is None)
        )


class UnitCache:
    """Every unit. Changes to their rows gather in memory until `save`."""

    def __init__(self, connection: Connection, allowances: Allowances, now: float) -> None:
        self.units: dict[str, KnownUnit] = {}
        self._heard: dict[int, tuple[object, ...]] = {}
        self._gone: dict[int, tuple[object, ...]] = {}
        open_troubles = select(troubles.c.kind, troubles.c.unit_id).where(is_standing())
        troubled = {tuple(row) for row in connection.execute(open_troubles)}
        in_service = select(units).where(units.c.heartbeat.is_not(None), units.c.retired_at.is_(None))
        for row in connection.execute(in_service):
            beat = msgspec.json.decode(row.heartbeat, type=Heartbeat)
            self.units[row.name] = KnownUnit(
                row.name,
                allowances,
                row.id,
                Assignment.of(beat),
                row.machine_id,
                row.line_id,
                beat.run,
                beat.connection,
                link=row.link,
                heard_at=row.heard_at,
                silent_at=row.silent_at,
                synced_until=row.synced_until,
                camera_trouble=("camera", row.id) in troubled,
                cloned_at=now if ("clone", row.id) in troubled else None,
            )

    @property
    def has_unsaved(self) -> bool:
        return bool(self._heard or self._gone)

    def forget_retired(self, connection: Connection) -> None:
        retired = select(units.c.name, units.c.retired_at).where(units.c.retired_at.is_not(None))
        for name, at in connection.execute(retired):
            if (unit := self.units.get(name)) and 0 < unit.heard_at <= at + REVOKING_SECONDS:
                self.units[name] = KnownUnit(
                    name, unit.allowances, unit.id, ignored_until=at + REVOKING_SECONDS
                )

    def hear(self, unit: KnownUnit, beat: Heartbeat, wanted: FileRef | None, now: float) -> None:
        """Note a heartbeat. Unless `unit.is_as_before`, `act_on` comes first."""
        unit.run, unit.connection, unit.link, unit.heard_at = beat.run, beat.connection, "up", now
        unit.silent_at = now + max(MISSED_BEATS * beat.interval, SHORTEST_PATIENCE)
        if beat.synced_until is not None:
            unit.synced_until = min(beat.synced_until, now)
        refusing = wanted and beat.model and beat.model.refused == wanted.sha256
        degraded = bool(beat.camera_fault or beat.lcd_fault or beat.warnings or refusing or unit.cloned_at)
        self._gone.pop(unit.id, None)
        self._heard[unit.id] = (
            unit.id,
            now,
            unit.silent_at,
            "up",
            beat.kind,
            unit.machine_id,
            unit.line_id,
            _one_line(beat.camera_fault) if beat.camera_fault else None,
            degraded,
            unit.synced_until,
            *_model_columns(beat.model),
            msgspec.json.encode(msgspec.structs.replace(beat, gaps=[])).decode(),
            None,
        )

    def note_farewell(self, unit: KnownUnit, farewell: Farewell, now: float) -> None:
        if (unit.link, unit.run, unit.connection) != ("up", farewell.run, farewell.connection):
            return
        unit.link = "stopped" if farewell.clean else "lost"
        if not farewell.clean:
            unit.silent_at = min(unit.silent_at, now + WILL_GRACE_SECONDS)
        self._gone[unit.id] = (unit.id, unit.link, unit.silent_at)

    def save(self, connection: Connection) -> None:
        in_service = f"(retired_at IS NULL OR retired_at + {REVOKING_SECONDS} < given.column2)"
        _HEARD.update(connection, list(self._heard.values()), in_service)
        _GONE.update(connection, list(self._gone.values()), "retired_at IS NULL")
        self._heard.clear()
        self._gone.clear()


def enter(connection: Connection, unit: KnownUnit) -> None:
    """Give a newcomer its row."""
    unit.id = unit.id or id_of(connection, units, unit.name)


def act_on(connection: Connection, unit: KnownUnit, beat: Heartbeat, now: float) -> None:
    """Store what is new in a heartbeat: a move, a twin, a camera fault or gaps."""
    if unit.assignment is None and connection.scalar(select(units.c.retired_at).filter_by(id=unit.id)):
        raise_troubles(
            connection, [NewTrouble("returned", "It was retired, and is back in the fleet.", unit.id)], now
        )
    if (assignment := Assignment.of(beat)) != unit.assignment and allows(connection, unit, limits.MOVES, now):
        unit.assignment, unit.machine_id, unit.line_id = assignment, None, None
        if assignment.place and assignment.kind == "mounted":
            unit.machine_id = id_of(connection, machines, assignment.place)
        elif assignment.place and assignment.kind == "line":
            unit.line_id = id_of(connection, lines, assignment.place)
    _watch_for_clone(connection, unit, beat.run, now)
    if beat.camera_fault:
        if not unit.camera_trouble and allows(connection, unit, limits.CAMERA_TROUBLES, now):
            raise_troubles(connection, [NewTrouble("camera", _one_line(beat.camera_fault), unit.id)], now)
            unit.camera_trouble = True
    elif unit.camera_trouble and not unit.cloned_at:  # the twin with the good camera proves nothing
        _clear(connection, unit, "camera", now)
        unit.camera_trouble = False
    if unit.line_id and beat.gaps:
        _store_gaps(connection, unit, beat.gaps, now)


def allows(connection: Connection, unit: KnownUnit, limit: Limit, now: float, amount: int = 1) -> bool:
    """Spend from a unit's allowance, or note where operators will see it that there was none left."""
    if not (allowed := unit.may(limit, amount)):
        complain(connection, unit, over(limit), now)
    return allowed


def over(limit: Limit) -> str:
    return f"over the limit of {limit}"


def complain(connection: Connection, unit: KnownUnit, reason: str, now: float) -> None:
    if unit.may(limits.COMPLAINTS):
        note_rejections(connection, {unit.id: [Rejection(None, _one_line(reason)[:300])]}, now)


def _model_columns(model: ModelState | None) -> tuple[str | None, ...]:
    if model is None:
        return None, None, None, None
    refusal = _one_line(model.refusal or "it gave no reason") if model.refused else None
    return model.name, model.sha256, model.refused, refusal


def _watch_for_clone(connection: Connection, unit: KnownUnit, run: str, now: float) -> None:
    # A restart never goes back to an earlier run, so one that does is a second device.
    if run in unit.earlier_runs:
        if not unit.cloned_at:
            raise_troubles(connection, [NewTrouble("clone", CLONE_DETAIL, unit.id)], now)
        unit.cloned_at = now
    elif unit.cloned_at and now > unit.cloned_at + CLONE_FORGOTTEN_SECONDS:
        _clear(connection, unit, "clone", now)
        unit.cloned_at = None
    if unit.run and run != unit.run:
        others = (earlier for earlier in unit.earlier_runs if earlier != run)
        unit.earlier_runs = (unit.run, *others)[:RUNS_REMEMBERED]


def _store_gaps(connection: Connection, unit: KnownUnit, reported: list[Gap], now: float) -> None:
    spans = {gap.start: gap for gap in reported if gap.start <= min(gap.end, now + 60)}
    if not spans:
        return
    if allows(connection, unit, limits.GAPS, now, len(spans)):
        unit.merged_gaps_from = None
    else:
        # Dropping them would show an uncounted span as counted, so they become one long gap.
        start = unit.merged_gaps_from = unit.merged_gaps_from or min(spans)
        spans = {start: Gap(start, max(gap.end for gap in spans.values()), "too many gaps to list")}
    insert = upsert(connection, gaps)
    longer = case(
        (gaps.c.ended_at > insert.excluded.ended_at, gaps.c.ended_at), else_=insert.excluded.ended_at
    )
    connection.execute(
        insert.on_conflict_do_update(index_elements=gaps.primary_key, set_={"ended_at": longer}),
        [
            {
                "line_id": unit.line_id,
                "started_at": gap.start,
                "ended_at": max(gap.start, min(gap.end, now)),
                "reason": _one_line(gap.reason),
            }
            for gap in spans.values()
        ],
    )


def _clear(connection: Connection, unit: KnownUnit, kind: TroubleKind, now: float) -> None:
    clear_troubles(connection, (troubles.c.kind == kind) & (troubles.c.unit_id == unit.id), now)


def _one_line(text: str) -> str:
    return NOT_TEXT.sub(" ", text)
