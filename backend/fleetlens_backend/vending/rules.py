"""Which placements are risky, by machine model and slot."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, Row, select, text

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.unfinished import begin_work, end_work
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.tables.coils import IS_UNRESOLVED, coils, incidents, risk_rules
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.incident_writes import RULE_CHANGED, open_incidents, resolve_incidents
from fleetlens_core.batching import batched
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name
from fleetlens_core.risk import NEVER_RISKY, CoilRule
from fleetlens_core.vocabulary import DEFAULT_RISKY, PLACEMENTS, Placement

MACHINES_AT_ONCE = 50  # in one transaction, which ingest waits behind

IS_RETIRED = coils.c.retired_at.is_not(None) | machines.c.retired_at.is_not(None)
# Each coil, with all that `Rules.of` needs.
JUDGED = select(coils, machines.c.name.label("machine"), machines.c.model, IS_RETIRED.label("retired")).join(
    machines
)
_SEEN = JUDGED.with_only_columns(
    *coils.c["id", "machine_id", "label", "tip_degrees", "risky", "seen_at", "run_id", "seq"],
    *(machines.c.model, coils.c.slot, coils.c.home_degrees, coils.c.pusher_fitted | IS_RETIRED),
).where(coils.c.label.is_not(None))


@dataclass(frozen=True)
class Rule:
    model: str  # empty for every model
    slot: str  # empty for every slot
    risky: tuple[Placement, ...]


class Rules:
    """The rules at one moment. Models and slots match in any letter case."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._risky = {_key(rule.model, rule.slot): frozenset(rule.risky) for rule in rules}
        self._usual: dict[tuple[str | None, str | None], CoilRule] = {}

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

    def for_coil(
        self, model: str | None, slot: str | None, home: float | None = None, exempt: bool = False
    ) -> CoilRule:
        """`exempt` is a coil that has a pusher, or is retired."""
        if exempt:
            return NEVER_RISKY
        if (usual := self._usual.get((model, slot))) is None:
            usual = self._usual[model, slot] = CoilRule(self.risky_for(model, slot))
        return usual if home is None else CoilRule(usual.risky, home)

    def of(self, coil: Row[*tuple[Any, ...]]) -> CoilRule:
        """For a row of JUDGED."""
        return self.for_coil(coil.model, coil.slot, coil.home_degrees, coil.pusher_fitted or coil.retired)


@dataclass(frozen=True)
class Rejudged:
    """How many incidents a change of rule opened and resolved."""

    opened: int
    resolved: int


def list_rules(database: Database) -> list[Rule]:
    with database.read() as connection:
        return _stored(connection)


def set_rule(
    database: Database,
    model: str | None,
    slot: str | None,
    risky: Iterable[str],
    *,
    by: str = "Operator",
    dry_run: bool = False,
) -> Rejudged:
    """Add or replace a rule. With no placements, nothing that it covers is ever risky."""
    wanted = {word.strip().capitalize() for word in risky}
    if unknown := sorted(wanted.difference(PLACEMENTS)):
        raise FleetlensError(f"{unknown[0]!r} is not a placement: use {', '.join(PLACEMENTS)}")
    if len(wanted) == len(PLACEMENTS):
        raise FleetlensError("a coil must be safe somewhere: leave at least one placement out of the rule")
    model = check_name(model, "a machine model") if model and model.strip() else ""
    slot = check_name(slot, "a slot") if slot and slot.strip() else ""
    in_order = tuple(placement for placement in PLACEMENTS if placement in wanted)
    return _replace(database, model, slot, in_order, by, dry_run)


def remove_rule(
    database: Database, model: str | None, slot: str | None, *, by: str = "Operator", dry_run: bool = False
) -> Rejudged:
    if all(_key(rule.model, rule.slot) != _key(model, slot) for rule in list_rules(database)):
        raise FleetlensError(f"there is no rule for {scope_words(model, slot)}: see `fleetlens rule list`")
    return _replace(database, model or "", slot or "", None, by, dry_run)


def is_known_model(database: Database, model: str) -> bool:
    with database.read() as connection:
        known = connection.scalars(select(machines.c.model).distinct())
        return any(_key(each, None) == _key(model, None) for each in known)


def scope_words(model: str | None, slot: str | None) -> str:
    """What a rule covers."""
    machine = f"model {model}" if model else "every machine"
    return f"slot {slot} of {machine}" if slot else machine


def in_groups(machine_ids: Sequence[int]) -> Iterator[Sequence[int]]:
    """As many as one transaction should change."""
    return batched(machine_ids, MACHINES_AT_ONCE)


def rejudge(
    connection: Connection,
    machine_ids: Collection[int],
    resolution: str = RULE_CHANGED,
    by: str | None = None,
    now: float | None = None,
) -> Rejudged:
    """Judge the coils of these machines again, opening and resolving incidents to match."""
    rules, now = Rules.load(connection), now or time.time()
    changed = [
        coil
        for group in in_groups(list(machine_ids))
        for coil in _misjudged(rules, connection.execute(_SEEN.where(coils.c.machine_id.in_(group))))
    ]
    Rows(coils, "id risky risky_run_id").update(
        connection, [(coil.id, not coil.risky, None if coil.risky else coil.run_id) for coil in changed]
    )
    ending = (now, by, resolution, None, None)
    resolved = resolve_incidents(connection, [(coil.id, ending) for coil in changed if coil.risky], now)
    opened = [
        ((coil.id, coil.label, coil.tip_degrees, min(coil.seen_at, now), coil.run_id, coil.seq, None), None)
        for coil in changed
        if not coil.risky
    ]
    open_incidents(connection, opened, now)
    announce_change(connection)
    return Rejudged(len(opened), resolved)


def rejudge_fleet(database: Database) -> Rejudged:
    """The same for every machine, a few at a time. Call `begin_work` with the change that needs it."""
    with database.read() as connection:
        ids = {coil.machine_id for coil in _misjudged(Rules.load(connection), connection.execute(_SEEN))}
    outcomes = []
    for group in in_groups(sorted(ids)):
        with database.write() as connection:
            outcomes.append(rejudge(connection, group))
    return Rejudged(sum(each.opened for each in outcomes), sum(each.resolved for each in outcomes))


def _replace(
    database: Database, model: str, slot: str, risky: tuple[Placement, ...] | None, by: str, dry_run: bool
) -> Rejudged:
    """With no `risky`, the rule is only removed."""
    if dry_run:
        with database.read() as connection:
            others = [
                rule for rule in _stored(connection) if _key(rule.model, rule.slot) != _key(model, slot)
            ]
            rules = Rules(others if risky is None else [*others, Rule(model, slot, risky)])
            changed = _misjudged(rules, connection.execute(_SEEN))
            troubled = set(connection.scalars(select(incidents.c.coil_id).where(text(IS_UNRESOLVED))))
        return Rejudged(sum(not coil.risky for coil in changed), sum(coil.id in troubled for coil in changed))
    with database.write() as connection:
        for rule in _stored(connection):
            if _key(rule.model, rule.slot) == _key(model, slot):
                connection.execute(risk_rules.delete().filter_by(model=rule.model, slot=rule.slot))
        if risky is not None:
            connection.execute(risk_rules.insert().values(model=model, slot=slot, risky=list(risky)))
        words = scope_words(model, slot) + ("" if risky is None else f": {', '.join(risky) or 'none'}")
        note_edit(connection, by, "rule", None, "removed" if risky is None else "set", words)
        announce_change(connection)
        work = begin_work(connection, "rejudge")
    outcome = rejudge_fleet(database)
    end_work(database, work)
    return outcome


def _misjudged(rules: Rules, seen: Iterable[Row[*tuple[Any, ...]]]) -> list[Row[*tuple[Any, ...]]]:
    """Those rows of _SEEN whose `risky` is not what these rules say. Names would be slower than positions."""
    return [coil for coil in seen if rules.for_coil(*coil[8:]).is_risky(coil[2], coil[3]) != coil[4]]


def _key(model: str | None, slot: str | None) -> tuple[str, str]:
    return (model or "").strip().casefold(), (slot or "").strip().casefold()


def _stored(connection: Connection) -> list[Rule]:
    rows = connection.execute(select(risk_rules))
    found = [Rule(row.model, row.slot, tuple(row.risky)) for row in rows]
    return sorted(found, key=lambda rule: _key(rule.model, rule.slot))
