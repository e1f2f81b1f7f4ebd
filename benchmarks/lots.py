"""How long lot and cultivar commands hold up ingest, with 10 million readings.

LOTS_SCALE=0.1 python -m benchmarks lots gives a quick look.
"""

import os
import time
from functools import partial
from itertools import count
from pathlib import Path

from sqlalchemy import text

from benchmarks.figures import Figure
from benchmarks.stalls import Stalls, beside, on_both_databases, settle
from fleetlens_backend.packing.pack_outs import pack_outs
from fleetlens_backend.store.database import Database
from support.intake import Sender, mango

SCALE = float(os.environ.get("LOTS_SCALE", "1"))
MINUTES, EACH_MINUTE, LOTS = round(500_000 * SCALE), 20, round(10_000 * SCALE)


def measure() -> list[Figure]:
    return on_both_databases(_stalls)


def _stalls(database: Database, folder: Path) -> Stalls:
    start = (int(time.time() // 60) - MINUTES - 5) * 60
    send, numbers = _fill(database, start), count(3)
    timed = partial(beside, lambda: send(mango(next(numbers), at=time.time(), line="Long")), database, folder)
    for what, command in {
        "`lot open`, dated back over all of them": f"lot open Long L --at {start + 31}",
        "`lot edit --at`, half way on": f"lot edit Long L --at {start + MINUTES * 30 + 7}",
        "`lot edit --rename --cultivar`": "lot edit Long L --rename M --cultivar Keitt",
        "`lot close`": "lot close Long",
        "`lot delete`": "lot delete Long M",
        f"`lot open` after {LOTS:,} lots": "lot open Busy Next",
        f"`cultivar set`, regrading {LOTS:,} lots": "cultivar set Keitt --any-maturity",
        "`grower report` on a twentieth of them": "grower report G7",
    }.items():
        yield what, timed(*command.split())
    counted = sum(each.total for each in pack_outs(database, "Long"))
    assert counted == MINUTES * EACH_MINUTE + next(numbers) - 2


def _fill(database: Database, start: int) -> Sender:
    """One line with all the readings and no lot yet, and one with many lots whose readings were pruned."""
    send, first = Sender(database), start // 60

    def insert(into: str, size: int, values: str) -> None:
        numbers = f"SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {size}"
        with database.write() as connection:
            rows = f"INSERT INTO {into} SELECT {values} FROM numbers"
            connection.execute(text(f"WITH RECURSIVE numbers(n) AS ({numbers}) {rows}"))

    send(mango(1, at=start - 60, line="Busy"))
    with database.write() as connection:
        connection.exec_driver_sql("INSERT INTO lines (id, name) VALUES (2, 'Long')")
    fruit = f"1, 1000000000 + n, {start} + n * {60 / EACH_MINUTE}, 'D', 0.9, 2, 'immature', 'first'"
    insert(
        "readings (run_id, seq, at, label, confidence, line_id, maturity, appearance)",
        MINUTES * EACH_MINUTE,
        fruit,
    )
    ids = f"2 + n * {EACH_MINUTE}, 1 + (n + 1) * {EACH_MINUTE}"
    insert(
        "tallies (line_id, minute, d, immature_first, first_id, last_id)",
        MINUTES,
        f"2, {first} + n, {EACH_MINUTE}, {EACH_MINUTE}, {ids}",
    )
    totals, everything = (
        "lot_tallies (line_id, since, d, immature_first, first_minute, last_minute)",
        MINUTES * EACH_MINUTE,
    )
    insert(totals, 1, f"2, 0, {everything}, {everything}, {first}, {first + MINUTES - 1}")
    length = MINUTES // LOTS
    minute = f"({first} + n * {length})"
    lot = f"1, 'L-' || n, 'G' || (n % 20), 'Keitt', 60 * {minute}, 60 * ({minute} + {length}), TRUE"
    insert("lots (line_id, name, grower, cultivar, opened_at, closed_at, announced)", LOTS, lot)
    insert("tallies (line_id, minute, d, immature_first)", LOTS, f"1, {minute}, 1000, 1000")
    insert(totals, LOTS, f"1, 60 * {minute}, 1000, 1000, {minute}, {minute}")
    # A late fruit, so that splitting the first minute means a search of every reading.
    send = Sender(database)
    send(mango(2, at=start + 45, line="Long"))
    settle(database)
    return send
