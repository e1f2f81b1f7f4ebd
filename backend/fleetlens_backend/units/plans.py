"""Writing each unit's settings file: its machines, their coils and the rules that judge them."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, cast

import msgspec
from sqlalchemy import ColumnElement, Connection, Text, case, func, select

from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.units.targets import Tuning
from fleetlens_backend.vending.rules import Rules
from fleetlens_core.messages.status import CoilPlan, FleetSettings, MachinePlan
from fleetlens_core.messages.transfer import FileRef
from fleetlens_core.names import natural
from fleetlens_core.vocabulary import Placement, Side

_BETWEEN_COILS, _PUSHER = "\x1e\x1f", "pusher"
_TAUGHT = case((coils.c.pusher_fitted, _PUSHER), else_=func.coalesce(coils.c.home_degrees.cast(Text), ""))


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

    def _plans(
        self, connection: Connection, key: ColumnElement[Any], values: Collection[Any]
    ) -> list[tuple[Any, MachinePlan]]:
        # One row a machine and not one a coil: machines share a few layouts, so each is parsed once.
        layout = (
            select(func.aggregate_strings(_TAUGHT + " " + coils.c.side + " " + coils.c.slot, _BETWEEN_COILS))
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
            usual, plans = self._risky(model, ""), []
            for coil in layout.split(_BETWEEN_COILS) if layout else ():
                taught, side, slot = coil.split(" ", 2)
                risky = [] if taught == _PUSHER else self._risky(model, slot)
                home = None if taught in ("", _PUSHER) else float(taught)
                plans.append(CoilPlan(slot, cast(Side, side), None if risky == usual else risky, home))
            self._layouts[model, layout] = sorted(plans, key=lambda plan: (natural(plan.slot), plan.side))
        return self._layouts[model, layout]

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
