"""Finding things by name. A unit, machine, coil or line that nobody has heard of is created, not dropped.

A machine or line answers to its name in any letter case, and to the names that it had before.
"""

from collections.abc import Callable, Iterable
from functools import cache

from sqlalchemy import Connection, Executable, Table, bindparam, select

from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines, name_keys
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.store.tables.units import units
from fleetlens_core.names import name_key

CoilKey = tuple[int, str, str]  # machine, slot, side

_KEYS = Rows(name_keys, "kind key")
_NEW_KEYS = Rows(name_keys, "kind key named_id")
_COILS = Rows(coils, "machine_id slot side")
_COILS_OF = Rows(coils, "machine_id")


def find_ids(connection: Connection, table: Table, names: Iterable[str]) -> dict[str, int]:
    """The id of each of these machines or lines that is known, under the name as given."""
    names = set(names)
    ids: dict[str, int] = dict(Rows(table, "name").find(connection, [(name,) for name in names], "id"))
    keys = {name: name_key(name) for name in names - ids.keys()}
    found = _KEYS.find(connection, [(str(table.name), key) for key in set(keys.values())], "named_id")
    by_key = {key: named_id for _, key, named_id in found}
    return ids | {name: by_key[key] for name, key in keys.items() if key in by_key}


def ensure_ids(
    connection: Connection, table: Table, names: Iterable[str], may_create: Callable[[str], bool] = bool
) -> dict[str, int]:
    """Like `find_ids`, but first creates each missing one that `may_create` accepts, as first spelt."""
    ids = find_ids(connection, table, names := list(names))
    spellings = {name_key(name): name for name in reversed(names) if name not in ids}
    new = [(name,) for name in dict.fromkeys(names) if name not in ids and spellings[name_key(name)] == name]
    made = Rows(table, "name").ensure(connection, new, "id", lambda key: may_create(key[0]))
    by_key = {name_key(name): named_id for name, named_id in made}
    _NEW_KEYS.insert(connection, [(str(table.name), *each) for each in by_key.items()])
    return ids | {
        name: by_key[key] for name in names if name not in ids and (key := name_key(name)) in by_key
    }


def ensure_coil_ids(
    connection: Connection, keys: Iterable[CoilKey], may_create: Callable[[CoilKey], bool] = bool
) -> dict[CoilKey, int]:
    """The same for coils. A slot matches in any letter case."""
    keys = list(dict.fromkeys(keys))
    ids = {row[:3]: row[3] for row in _COILS.find(connection, keys, "id")}
    missing = {key: _folded(key) for key in keys if key not in ids}
    others = _COILS_OF.find(connection, list({key[:1] for key in missing}), "slot side id")
    known = {_folded(row[:3]): row[3] for row in others}
    spellings = {folded: key for key, folded in reversed(missing.items()) if folded not in known}
    new = [key for key, folded in missing.items() if spellings.get(folded) == key and may_create(key)]
    _COILS.insert(connection, new)
    known.update((missing[row[:3]], row[3]) for row in _COILS.find(connection, new, "id"))
    return ids | {key: known[folded] for key, folded in missing.items() if folded in known}


def id_of(connection: Connection, table: Table, name: str) -> int:
    """The id of a unit, machine or line. Call it, like all that create, inside `Database.write`."""
    if table is units:  # its name is its account on the broker, so it is exact
        return _find_or_create(connection, table, name=name)
    return ensure_ids(connection, table, [name])[name]


def coil_id_of(connection: Connection, machine: str, slot: str, side: str) -> int:
    key = (id_of(connection, machines, machine), slot, side)
    return ensure_coil_ids(connection, [key])[key]


def run_id_of(connection: Connection, unit: str, run: str) -> int:
    return _find_or_create(connection, runs, unit_id=id_of(connection, units, unit), name=run)


def _folded(key: CoilKey) -> CoilKey:
    return key[0], name_key(key[1]), key[2]


def _find_or_create(connection: Connection, table: Table, **key: object) -> int:
    find, create = _statements(table, tuple(key))
    found: int | None = connection.scalar(find, key)
    return found or connection.execute(create, key).scalar_one()


@cache
def _statements(table: Table, key: tuple[str, ...]) -> tuple[Executable, Executable]:
    """Building one takes longer than running it, which tells when a whole fleet first connects."""
    matches = (table.c[name] == bindparam(name) for name in key)
    return select(table.c.id).where(*matches), table.insert().returning(table.c.id)
