"""Choosing the models and settings that units should run, and seeing how far they have got."""

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from sqlalchemy import Connection, func, select

from fleetlens_backend.store import tables
from fleetlens_backend.store.database import Database, announce_change, upsert
from fleetlens_backend.store.tables.learning import model_files, rollouts
from fleetlens_backend.store.tables.readings import model_tallies
from fleetlens_backend.store.tables.units import unit_settings
from fleetlens_backend.units.health import MODEL_COLUMNS, model_status_of
from fleetlens_backend.units.targets import EVERY_UNIT, Targets, Tuning
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.status import task_of
from fleetlens_core.messages.transfer import MAX_FILE_BYTES
from fleetlens_core.names import check_name
from fleetlens_core.vocabulary import UNSURE, Task, UnitKind

RATE_DAYS = 30
SETTING_RANGES = {
    "heartbeat_seconds": (1, 3600),
    "confirm_minutes": (1, 1440),
    "picture_megabytes_a_day": (0, 500),
}

_IN_FORCE = (
    select(*rollouts.c["id", "task", "sha256"], model_files.c.name)
    .join_from(rollouts, model_files)
    .where(rollouts.c.undone_at.is_(None))
)


@dataclass(frozen=True)
class Version:
    """One model: how many units should run it, do, and will not; and its answers in the last 30 days."""

    task: Task
    name: str
    wanted: int
    running: int
    refused: int
    readings: int
    down_rate: float | None  # None for mangoes, and with no readings
    unsure_rate: float | None
    published_at: float | None  # None for one that units were installed with
    refusals: tuple[str, ...]  # each different reason


def publish(
    database: Database, content: bytes, task: Task, name: str, units: Sequence[str] | None = None
) -> int:
    """Have these units (default: all, and any that join later) run a model. Returns how many that is now."""
    if not 0 < len(content) <= MAX_FILE_BYTES:
        raise FleetlensError(f"a model file must hold between 1 byte and {MAX_FILE_BYTES // 2**20} MiB")
    sha256, name = hashlib.sha256(content).hexdigest(), check_name(name, "a model's name")
    with database.write() as connection:
        kinds = _kinds_of(connection, units)
        able = [unit for unit, kind in kinds.items() if kind and task_of(kind) == task]
        if units is not None and (others := sorted(kinds.keys() - able)):
            raise FleetlensError(f"{others[0]} does not run a {task} model: see `fleetlens unit list`")
        file = {"sha256": sha256, "name": name, "size": len(content), "content": content}
        connection.execute(upsert(connection, model_files).on_conflict_do_nothing(), file)
        named = [] if units is None else able
        connection.execute(
            rollouts.insert().values(task=task, sha256=sha256, units=named, published_at=time.time())
        )
        announce_change(connection)
    return len(able)


def fleet_model(database: Database, task: Task) -> bytes | None:
    """The model published to every unit. None while they run the one that they were installed with."""
    with database.read() as connection:
        usual = Targets.load(connection, time.time()).models.get(task, {}).get(EVERY_UNIT)
        if usual is None:
            return None
        content = select(model_files.c.content).filter_by(sha256=usual.file.sha256)
        return bytes(connection.execute(content).scalar_one())


def last_published(database: Database) -> dict[Task, str]:
    """The model that `roll_back` would withdraw, for each task that has one."""
    with database.read() as connection:
        return {row.task: row.name for row in connection.execute(_IN_FORCE.order_by(rollouts.c.id))}


def roll_back(database: Database, task: Task, name: str | None = None) -> str:
    """Withdraw the model published last, from its trial units too. Says what units go back to.

    Given that model's name, it is safe to repeat: no other is withdrawn.
    """
    with database.write() as connection:
        in_force = connection.execute(
            _IN_FORCE.where(rollouts.c.task == task).order_by(rollouts.c.id.desc())
        ).all()
        if not in_force:
            raise FleetlensError(f"no {task} model is published: units run the one they were installed with")
        if name not in (None, in_force[0].name):
            raise FleetlensError(
                f"nothing was withdrawn: the model published last is {in_force[0].name}, not {name}"
            )
        undone = [row.id for row in takewhile(lambda row: row.sha256 == in_force[0].sha256, in_force)]
        connection.execute(rollouts.update().where(rollouts.c.id.in_(undone)).values(undone_at=time.time()))
        announce_change(connection)
        remaining = Targets.load(connection, time.time()).models.get(task, {})
    usual = remaining.pop(EVERY_UNIT, None)
    back = f"Units go back to {usual.name if usual else 'the model that they were installed with'}"
    trials = ", ".join(sorted({model.name for model in remaining.values()}))
    return f"Withdrew {in_force[0].name}. {back}{f', apart from those trying {trials}' if trials else ''}."


def versions(database: Database) -> list[Version]:
    """Each model that is wanted, is running or has lately been withdrawn, newest first within its task."""
    now = time.time()
    with database.read() as connection:
        targets = Targets.load(connection, now)
        fleet = connection.execute(select(*MODEL_COLUMNS).filter_by(retired_at=None)).all()
        published: dict[tuple[Task, str], float] = {
            (task, name): at
            for task, name, at in connection.execute(
                select(rollouts.c.task, model_files.c.name, func.max(rollouts.c.published_at))
                .join_from(rollouts, model_files)
                .group_by(rollouts.c.task, model_files.c.name)
            )
        }
        answers = _answers(connection, now)
    wanted: Counter[tuple[Task, str]] = Counter()
    running: Counter[tuple[Task, str]] = Counter()
    refusals: dict[tuple[Task, str], list[str]] = defaultdict(list)
    for unit in fleet:
        if unit.model:
            task, status = task_of(unit.kind), model_status_of(unit, targets)
            running[task, unit.model] += 1
            if name := status.wanted_model or (unit.model if status.up_to_date else None):
                wanted[task, name] += 1
                if status.refusal:
                    refusals[task, name].append(status.refusal)
    current = {model.name for models in targets.models.values() for model in models.values()}
    # A model that every unit has left is still what the new one is compared with.
    earlier: set[tuple[Task, str]] = {
        (task, name) for task in ("spiral", "mango") for name in answers if name.startswith(f"{task}-")
    }
    found = []
    for key in {*wanted, *running, *earlier, *(key for key in published if key[1] in current)}:
        task, name = key
        labels = answers[name]
        total = labels.total()
        found.append(
            Version(
                task,
                name,
                wanted[key],
                running[key],
                len(refusals[key]),
                total,
                labels["Down"] / total if total and task == "spiral" else None,
                labels[UNSURE] / total if total else None,
                published.get(key),
                tuple(sorted(set(refusals[key]))),
            )
        )
    return sorted(
        found, key=lambda version: (version.task != "spiral", -(version.published_at or 0), version.name)
    )


def set_unit_settings(
    database: Database,
    units: Sequence[str] | None = None,
    *,
    heartbeat_seconds: float | None = None,
    confirm_minutes: float | None = None,
    picture_megabytes_a_day: float | None = None,
    route: str | None = None,
    reset: bool = False,
) -> None:
    """Change the settings that are given, for these units or (None) as the default for all.

    A unit's own settings outrank the default. With `reset`, what was set before is forgotten first.
    """
    route = None if route is None else check_name(route, "a route")
    given = Tuning(heartbeat_seconds, confirm_minutes, picture_megabytes_a_day, route)._asdict()
    changes = {key: value for key, value in given.items() if value is not None}
    if not changes and not reset:
        raise FleetlensError("name a setting to change")
    for key, (least, most) in SETTING_RANGES.items():
        if not least <= changes.get(key, least) <= most:
            raise FleetlensError(f"{key.replace('_', ' ')} must be from {least} to {most}")
    with database.write() as connection:
        kinds = {EVERY_UNIT: None} if units is None else _kinds_of(connection, units)
        if route and set(kinds.values()) != {"handheld"}:
            raise FleetlensError("only a handheld has a route: name the handhelds")
        if reset:
            connection.execute(unit_settings.delete().where(unit_settings.c.unit.in_(kinds)))
        if changes:
            insert = upsert(connection, unit_settings)
            connection.execute(
                insert.on_conflict_do_update(index_elements=["unit"], set_=changes),
                [{"unit": unit, **changes} for unit in kinds],
            )
        announce_change(connection)


def unit_tunings(database: Database) -> dict[str, Tuning]:
    """The settings in force for each unit that has its own, and under the empty name for the rest."""
    with database.read() as connection:
        return Targets.load(connection, time.time()).tunings


def _kinds_of(connection: Connection, names: Sequence[str] | None) -> dict[str, UnitKind | None]:
    """Of these units, all of which must be known, or of every unit."""
    units = tables.units.units
    rows = connection.execute(select(units.c.name, units.c.kind).filter_by(retired_at=None))
    kinds = {row.name: row.kind for row in rows}
    if names is None:
        return kinds
    if not names:
        raise FleetlensError("name at least one unit")
    if unknown := [name for name in names if name not in kinds]:
        raise FleetlensError(f"no unit named {unknown[0]!r} has been heard from: see `fleetlens unit list`")
    return {name: kinds[name] for name in names}


def _answers(connection: Connection, now: float) -> dict[str, Counter[str]]:
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    keys = model_tallies.c.model, model_tallies.c.label
    recent = model_tallies.c.day > now // 86_400 - RATE_DAYS
    query = select(*keys, func.sum(model_tallies.c["count"])).where(recent).group_by(*keys)
    for model, label, count in connection.execute(query):
        answers[model][label] = int(count)
    return answers
