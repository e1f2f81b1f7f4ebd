"""Writing each unit's settings file: its machines, their coils and the rules that judge them."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, cast

import msgspec
from sqlalchemy import ColumnElement, Connection, Text, case, func, select

from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines, name_keys
from fleetlens_backend.units.targets import Tuning
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.messages.status import CoilPlan, FleetSettings, MachinePlan
from fleetlens_core.messages.transfer import FileRef
from fleetlens_core.names import name_key, natural
from fleetlens_core.vocabulary import Placement, Side

_BETWEEN_COILS, _PUSHER = "\x1e\x1f", "pusher"
_TAUGHT = case((coils.c.pusher_fitted, _PUSHER), else_=func.coalesce(coils.c.home_degrees.cast(Text), ""))
_POSITION = func.coalesce(coils.c.position.cast(Text), "inf")  # a coil that no scan has placed comes last
_COIL = _POSITION + " " + _TAUGHT + " " + coils.c.side + " " + coils.c.slot


class PlanKey(NamedTuple):
    """All that a settings file depends on, so that units with the same key share one."""

    machine_id: int | None
    route: str | None
    tuning: Tuning


class SettingsFile(NamedTuple):
    ref: FileRef
    content: bytes


class Planner:
    """Settings files for one revision of the fleet."""

    def __init__(self, connection: Connection) -> None:
        self.files: dict[PlanKey, SettingsFile] = {}
        self._rules = Rules.load(connection)
        self._layouts: dict[tuple[str | None, str | None], list[CoilPlan]] = {}
        self._slots = functools.cache(self._slot)
        self._name_keys: dict[str, list[str]] | None = None
        self._route_names: list[str] | None = None

    def prepare(self, connection: Connection, plan_keys: Iterable[PlanKey]) -> int:
        """Add the missing ones to `files`. Returns how many machines that took."""
        missing = set(plan_keys).difference(self.files)
        machine_ids = {plan_key.machine_id for plan_key in missing if plan_key.machine_id}
        routes = self._spellings(
            connection, {plan_key.route.casefold() for plan_key in missing if plan_key.route}
        )
        plans: dict[int | str | None, list[MachinePlan]] = defaultdict(list)
        if machine_ids:
            for machine_id, plan in self._plans(connection, machines.c.id, machine_ids):
                plans[machine_id].append(plan)
        if routes:
            for route, plan in self._plans(connection, machines.c.route, routes):
                plan.earlier_names = self._earlier_names(connection, plan.name)
                plans[route.casefold()].append(plan)
        for plan_key in missing:
            own = plans[plan_key.route.casefold() if plan_key.route else plan_key.machine_id]
            self.files[plan_key] = self._write(
                sorted(own, key=lambda plan: natural(plan.name)), plan_key.tuning
            )
        return sum(map(len, plans.values()))

    def _spellings(self, connection: Connection, routes: Collection[str]) -> list[str]:
        """A route is typed once at enrolment and again in the machine list, so letter case is forgiven."""
        if routes and self._route_names is None:
            self._route_names = list(filter(None, connection.scalars(select(machines.c.route).distinct())))
        return [name for name in self._route_names or () if name.casefold() in routes]

    def _earlier_names(self, connection: Connection, name: str) -> list[str]:
        if self._name_keys is None:
            self._name_keys = defaultdict(list)
            is_its = (name_keys.c.kind == machines.name) & (name_keys.c.named_id == machines.c.id)
            for machine, key in connection.execute(select(machines.c.name, name_keys.c.key).where(is_its)):
                self._name_keys[machine].append(key)
        return sorted(key for key in self._name_keys[name] if key != name_key(name))

    def _plans(
        self, connection: Connection, key: ColumnElement[Any], values: Collection[Any]
    ) -> list[tuple[Any, MachinePlan]]:
        # One row a machine and not one a coil: machines share a few layouts, so each is parsed once.
        layout = (
            select(func.aggregate_strings(_COIL, _BETWEEN_COILS))
            .where(coils.c.machine_id == machines.c.id, coils.c.retired_at.is_(None))
            .scalar_subquery()
        )
        query = select(key, machines.c.name, machines.c.site, machines.c.model, layout)
        query = query.where(key.in_(values), machines.c.retired_at.is_(None))
        return [
            (value, MachinePlan(name, self._risky(model, ""), self._coils(model, listed), site))
            for value, name, site, model, listed in connection.execute(query)
        ]

    def _coils(self, model: str | None, layout: str | None) -> list[CoilPlan]:
        if (model, layout) not in self._layouts:
            listed = [self._coil(model, coil) for coil in layout.split(_BETWEEN_COILS)] if layout else []
            self._layouts[model, layout] = [plan for _, plan in sorted(listed, key=itemgetter(0))]
        return self._layouts[model, layout]

    def _coil(self, model: str | None, text: str) -> tuple[tuple[Any, ...], CoilPlan]:
        """Its place in the order, and its plan."""
        position, taught, side, slot = text.split(" ", 3)
        order, risky = self._slots(model, slot)
        if taught == _PUSHER:
            return (float(position), order, side), CoilPlan(slot, cast(Side, side), [])
        home = float(taught) if taught else None
        return (float(position), order, side), CoilPlan(slot, cast(Side, side), risky, home)

    def _slot(self, model: str | None, slot: str) -> tuple[object, list[Placement] | None]:
        """How it sorts, and its rule where that is not its machine's."""
        risky = self._risky(model, slot)
        return natural(slot), None if risky == self._risky(model, "") else risky

    def _risky(self, model: str | None, slot: str) -> list[Placement]:
        return cast(list[Placement], sorted(self._rules.risky_for(model, slot)))

    def _write(self, plans: Sequence[MachinePlan], tuning: Tuning) -> SettingsFile:
        settings = FleetSettings(
            risky=self._risky(None, ""),
            machines=list(plans),
            heartbeat_seconds=tuning.heartbeat_seconds,
            confirm_minutes=tuning.confirm_minutes,
            picture_megabytes_a_day=tuning.picture_megabytes_a_day,
        )
        content = msgspec.json.encode(settings)
        return SettingsFile(FileRef(hashlib.sha256(content).hexdigest(), len(content)), content)
