"""Which placements are risky, by machine model and slot."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, select

from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.tables.coils import coils, risk_rules
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incidents import RULE_CHANGED, STILL_OPEN, open_incidents, resolve_incidents
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name
from fleetlens_core.vocabulary import DEFAULT_RISKY, PLACEMENTS, Placement, is_risky


@dataclass(frozen=True)
class Rule:
    model: str  # empty for every model
    slot: str  # empty for every slot
    risky: tuple[Placement, ...]


class Rules:
    """The rules at one moment. Models and slots match in any letter case."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._risky = {_key(rule.model, rule.slot): frozenset(rule.risky) for rule in rules}

    @classmethod
    def load(cls, connection: Connection) -> Self:
        return cls(_stored(connection))

    def risky_for(self, model: str | None, slot: str | None) -> frozenset[Placement]:
        """The closest rule decides: model and slot, then model, then slot, then the fleet's."""
        if self._risky:
            model, slot = _key(model, slot)
            for key in ((model, slot), (model, ""), ("", slot), ("", "")):
                if key in self._risky:
                    return self._risky[key]
        return DEFAULT_RISKY


@dataclass(frozen=True)
class Rejudged:
    """How many incidents a change of rule opened and resolved."""

    opened: int
    resolved: int


def list_rules(database: Database) -> list[Rule]:
    with database.read() as connection:
        return _stored(connection)


def set_rule(database: Database, model: str | None, slot: str | None, risky: Iterable[str]) -> Rejudged:
    """Add or replace a rule. With no placements, nothing that it covers is ever risky."""
    wanted = {word.strip().capitalize() for word in risky}
    if unknown := sorted(wanted.difference(PLACEMENTS)):
        raise FleetlensError(f"{unknown[0]!r} is not a placement: use {', '.join(PLACEMENTS)}")
    if len(wanted) == len(PLACEMENTS):
        raise FleetlensError("a coil must be safe somewhere: leave at least one placement out of the rule")
    model = check_name(model, "a machine model") if model and model.strip() else ""
    slot = check_name(slot, "a slot") if slot and slot.strip() else ""
    with database.write() as connection:
        _delete(connection, model, slot)
        in_order = [placement for placement in PLACEMENTS if placement in wanted]
        connection.execute(risk_rules.insert().values(model=model, slot=slot, risky=in_order))
        return rejudge(connection)


def remove_rule(database: Database, model: str | None, slot: str | None) -> Rejudged:
    with database.write() as connection:
        if not _delete(connection, model, slot):
            raise FleetlensError(
                f"there is no rule for {scope_words(model, slot)}: see `fleetlens rule list`"
            )
        return rejudge(connection)


def is_known_model(database: Database, model: str) -> bool:
    with database.read() as connection:
        known = connection.scalars(select(machines.c.model).distinct())
        return any(_key(each, None) == _key(model, None) for each in known)


def scope_words(model: str | None, slot: str | None) -> str:
    """What a rule covers."""
    machine = f"model {model}" if model else "every machine"
    return f"slot {slot} of {machine}" if slot else machine


def rejudge(connection: Connection, machine_ids: Collection[int] | None = None) -> Rejudged:
    """Judge the coils of these machines (default: all) again, opening and resolving incidents to match."""
    rules, now = Rules.load(connection), time.time()
    chosen = None if machine_ids is None else set(machine_ids)
    query = select(coils, machines.c.model).join(machines).where(coils.c.label.is_not(None))
    if chosen is not None and len(chosen) <= 1000:  # a longer list would pass the limit on parameters
        query = query.where(coils.c.machine_id.in_(chosen))
    changed = [
        coil
        for coil in connection.execute(query)
        if (chosen is None or coil.machine_id in chosen)
        and is_risky(coil.label, rules.risky_for(coil.model, coil.slot)) != coil.risky
    ]
    Rows(coils, "id risky risky_run_id").update(
        connection, [(coil.id, not coil.risky, None if coil.risky else coil.run_id) for coil in changed]
    )
    ending = ("resolved", now, None, RULE_CHANGED, None, None)
    resolved = resolve_incidents(connection, [(coil.id, ending) for coil in changed if coil.risky])
    opened = [
        ((coil.id, coil.label, coil.tip_degrees, coil.seen_at, coil.run_id, coil.seq), STILL_OPEN)
        for coil in changed
        if not coil.risky
    ]
    open_incidents(connection, opened, now)
    announce_change(connection)
    return Rejudged(len(opened), resolved)


def _key(model: str | None, slot: str | None) -> tuple[str, str]:
    return (model or "").strip().casefold(), (slot or "").strip().casefold()


def _stored(connection: Connection) -> list[Rule]:
    rows = connection.execute(select(risk_rules))
    found = [Rule(row.model, row.slot, tuple(row.risky)) for row in rows]
    return sorted(found, key=lambda rule: _key(rule.model, rule.slot))


def _delete(connection: Connection, model: str | None, slot: str | None) -> bool:
    for rule in _stored(connection):
        if _key(rule.model, rule.slot) == _key(model, slot):
            connection.execute(risk_rules.delete().filter_by(model=rule.model, slot=rule.slot))
            return True
    return False
