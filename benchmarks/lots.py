"""How long lot and cultivar commands hold up ingest, on SQLite with 10 million readings.

LOTS_SCALE=0.1 python -m benchmarks lots gives a quick look.
"""

import os
import tempfile
import threading
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

from benchmarks.figures import Figure
from fleetlens_backend.packing.pack_outs import pack_outs
from fleetlens_backend.store.database import Database
from support.command import fleetlens
from support.intake import Sender, mango

SCALE = float(os.environ.get("LOTS_SCALE", "1"))
MINUTES, EACH_MINUTE, LOTS = round(500_000 * SCALE), 20, round(10_000 * SCALE)
TARGET_SECONDS = 0.5


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder, Database.in_folder(Path(folder)) as database:
        start = (int(time.time() // 60) - MINUTES - 5) * 60
        send = _fill(database, start)
        commands = {
            "`lot open`, dated back over all of them": ("lot", "open", "Long", "L", "--at", start + 31),
            "`lot edit --at`, half way on": ("lot", "edit", "Long", "L", "--at", start + MINUTES * 30 + 7),
            "`lot edit --rename --cultivar`": (
                "lot",
                "edit",
                "Long",
                "L",
                "--rename",
                "M",
                "--cultivar",
                "Keitt",
            ),
            "`lot close`": ("lot", "close", "Long"),
            "`lot delete`": ("lot", "delete", "Long", "M"),
            f"`lot open` after {LOTS:,} lots": ("lot", "open", "Busy", "Next"),
            f"`cultivar set`, regrading {LOTS:,} lots": ("cultivar", "set", "Keitt", "--any-maturity"),
            "`grower report` on a twentieth of them": ("grower", "report", "G7"),
        }
        figures, numbers = [], count(3)
        for title, words in commands.items():
            seconds, stall = _beside(
                lambda: send(mango(next(numbers), at=time.time(), line="Long")), *words, "--data", folder
            )
            measured = f"takes {seconds:.1f} s; a reading waits at most {1000 * stall:.0f} ms"
            figures.append(
                Figure(title, measured, f"{1000 * TARGET_SECONDS:.0f} ms", stall <= TARGET_SECONDS)
            )
        assert (
            sum(each.total for each in pack_outs(database, "Long"))
            == MINUTES * EACH_MINUTE + next(numbers) - 2
        )
    return figures


def _beside(ingest: Callable[[], object], *words: object) -> tuple[float, float]:
    """How long a command takes, and the longest that one commit of ingest takes meanwhile."""
    done, waits = threading.Event(), []

    def keep_ingesting() -> None:
        while not done.wait(0.01):
            started = time.perf_counter()
            ingest()
            waits.append(time.perf_counter() - started)

    thread, started = threading.Thread(target=keep_ingesting), time.perf_counter()
    thread.start()
    try:
        fleetlens(*words)
    finally:
        done.set()
        thread.join()
    return time.perf_counter() - started, max(waits)


def _fill(database: Database, start: int) -> Sender:
    """One line with all the readings and no lot yet, and one with many lots whose readings were pruned."""
    send, first = Sender(database), start // 60

    def insert(into: str, size: int, values: str) -> None:
        numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {size})"
        with database.write() as connection:
            connection.exec_driver_sql(f"{numbers} INSERT INTO {into} SELECT {values} FROM numbers")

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
    return send
