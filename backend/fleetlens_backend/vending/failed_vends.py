"""Storing vends, so that a list that is repeated, or that overlaps another, adds each only once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.vends import vend_spans, vends
from fleetlens_core.batching import batched

VENDS_AT_ONCE = 4000

_KEY = ("machine_id", "slot", "written", "failed", "nth")
_MEND = vends.update().where(*(vends.c[name] == bindparam(f"its_{name}") for name in _KEY))


class Vend(NamedTuple):
    machine_id: int
    slot: str
    written: float  # the time as the list gave it, in whatever zone
    failed: bool
    at: float


def store_vends(
    database: Database, listed: list[Vend], *, dry_run: bool = False
) -> tuple[Counter[bool], int]:
    """Takes one whole list. Returns how many are new, by whether they failed, and how many moved in time."""
    added: Counter[bool] = Counter()
    if not listed:
        return added, 0
    with_sales, moved = not all(vend.failed for vend in listed), 0
    span = min(vend.at for vend in listed), max(vend.at for vend in listed)
    rows = list(_numbered(listed))
    for batch in map(dict, batched(rows, VENDS_AT_ONCE)):
        with database.read() if dry_run else database.write() as connection:
            if not dry_run:
                spans = {(key[0], *span) for key in batch}
                Rows(vend_spans, "machine_id since until").ensure(connection, list(spans), "", bool)
            moved += _mend_known(connection, batch, with_sales, dry_run)
            if not dry_run:
                new = [(*key, at, with_sales) for key, at in batch.items()]
                Rows(vends, f"{' '.join(_KEY)} at with_sales").insert(connection, new)
        added.update(key[3] for key in batch)
    return added, moved


def count_stored(database: Database) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(vends)) or 0


def _numbered(listed: Sequence[Vend]) -> Iterator[tuple[tuple[Any, ...], float]]:
    """Each vend's key and time. A list that gives only minutes can hold two true vends that look the same."""
    for vend, alike in groupby(sorted(listed)):
        for nth, _ in enumerate(alike):
            yield (*vend[:4], nth), vend.at


def _mend_known(
    connection: Connection, batch: dict[tuple[Any, ...], float], with_sales: bool, dry_run: bool
) -> int:
    """Take those that are stored out of the batch, and bring them up to date. Returns how many moved."""
    stale, moved = [], 0
    for *key, at, had_sales in Rows(vends, " ".join(_KEY)).find(connection, list(batch), "at with_sales"):
        now_at = batch.pop(tuple(key))
        moved += now_at != at
        if now_at != at or with_sales > had_sales:
            its = {f"its_{name}": value for name, value in zip(_KEY, key, strict=True)}
            stale.append(its | {"at": now_at, "with_sales": bool(with_sales or had_sales)})
    if stale and not dry_run:
        connection.execute(_MEND, stale)
    return moved
