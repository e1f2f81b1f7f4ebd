"""How each cultivar is graded. The tallies are the same either way, so a change regrades at once."""

import time
from collections import Counter
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.events import record_events
from fleetlens_backend.packing.lot_records import read_lots
from fleetlens_backend.packing.lot_rows import lot_event
from fleetlens_backend.packing.pack_outs import pack_outs_of
from fleetlens_backend.store.database import Database, announce_change, upsert
from fleetlens_backend.store.tables.lines import cultivars, lots
from fleetlens_core.batching import batched
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name, name_key, natural
from fleetlens_core.vocabulary import counted

LOTS_AT_ONCE = 200


@dataclass(frozen=True)
class Cultivar:
    name: str
    any_maturity: bool
    lots: int
    listed: bool = True  # False for one that only lots name

    @property
    def grading(self) -> str:
        return "by appearance alone" if self.any_maturity else "by maturity and appearance"


@dataclass(frozen=True)
class Regrading:
    """What a change to the table did, or on a dry run would do."""

    cultivar: Cultivar
    lots: int  # whose pack-outs change
    fruit: int

    @property
    def words(self) -> str:
        return f"{self.fruit:,} fruit in {counted(self.lots, 'lot')}"


def list_cultivars(database: Database) -> list[Cultivar]:
    """Those in the table, and those that lots name."""
    with database.read() as connection:
        return sorted(_cultivars(connection).values(), key=lambda each: natural(each.name))


def set_cultivar(
    database: Database, name: str, *, any_maturity: bool, by: str, dry_run: bool = False
) -> Regrading:
    name = check_name(name, "a cultivar's name")
    with database.read() as connection:
        known = _cultivars(connection).get(name_key(name), Cultivar(name, False, 0, listed=False))
    return _change(database, known, Cultivar(name, any_maturity, known.lots), by, dry_run)


def remove_cultivar(database: Database, name: str, *, by: str, dry_run: bool = False) -> Regrading:
    with database.read() as connection:
        known = _cultivars(connection).get(name_key(name))
    if not (known and known.listed):
        raise FleetlensError(f"the table has no cultivar {name!r}: see `fleetlens cultivar list`")
    return _change(database, known, replace(known, any_maturity=False, listed=False), by, dry_run)


def _change(database: Database, old: Cultivar, new: Cultivar, by: str, dry_run: bool) -> Regrading:
    key = name_key(new.name)
    regraded = _regradable(database, key) if old.any_maturity != new.any_maturity else {}
    outcome, ids = Regrading(new, len(regraded), sum(regraded.values())), list(regraded)
    if dry_run or old == new:
        return outcome
    detail = f"{new.name} is graded {new.grading}"
    with database.write() as connection:
        values = {"name": new.name, "any_maturity": new.any_maturity}
        insert = upsert(connection, cultivars).values(key=key, **values)
        stored = insert.on_conflict_do_update(index_elements=["key"], set_=values)
        connection.execute(stored if new.listed else cultivars.delete().filter_by(key=key))
        action = "regraded" if old.any_maturity != new.any_maturity else "set" if new.listed else "removed"
        note_edit(connection, by, "cultivar", None, action, detail, key)
        # So that, even if what follows is interrupted, each final lot is announced again.
        for some in batched(ids, 10_000):
            connection.execute(lots.update().where(lots.c.id.in_(some)), {"announced": False})
        announce_change(connection)
    for some in batched(ids, LOTS_AT_ONCE):
        with database.write() as connection:
            reports = pack_outs_of(connection, read_lots(connection, lots.c.id.in_(some)))
            events = (lot_event("edited", report, by=by, change=detail) for report in reports[::-1])
            record_events(connection, events, time.time())
    return outcome


def _regradable(database: Database, key: str) -> dict[int, int]:
    """By lot, how many of the cultivar's fruit have a grade that depends on the table."""
    with database.read() as connection:
        names = connection.scalars(select(lots.c.cultivar).distinct())
        spellings = [name for name in names if name and name_key(name) == key]
        reports = pack_outs_of(connection, read_lots(connection, lots.c.cultivar.in_(spellings)))
    return {each.lot.id: count for each in reports[::-1] if each.lot.id and (count := each.tally.regradable)}


def _cultivars(connection: Connection) -> dict[str, Cultivar]:
    sizes: Counter[str] = Counter()
    spellings = {}
    named = (
        select(lots.c.cultivar, func.count()).where(lots.c.cultivar.is_not(None)).group_by(lots.c.cultivar)
    )
    for name, count in connection.execute(named.order_by(func.count(), lots.c.cultivar)):
        sizes[name_key(name)] += count
        spellings[name_key(name)] = name
    found = {key: Cultivar(name, False, sizes[key], listed=False) for key, name in spellings.items()}
    return found | {
        key: Cultivar(name, any_, sizes[key]) for key, name, any_ in connection.execute(select(cultivars))
    }
