"""How long ingest waits while each command that edits machines or rules runs against a very large database.

EDITS_SCALE=0.1 python -m benchmarks edits gives a quick look.
"""

import itertools
import os
import time
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.stalls import Stalls, beside, on_both_databases, settle
from fleetlens_backend.store.database import Database
from support.intake import Sender, coil

SCALE = float(os.environ.get("EDITS_SCALE", "1"))
MACHINES, READINGS = round(5000 * SCALE), round(10_000_000 * SCALE)
SLOTS = [f"{tray}{place}" for tray in "ABCDE" for place in range(1, 9)]


def measure() -> list[Figure]:
    return on_both_databases(_stalls)


def _stalls(database: Database, folder: Path) -> Stalls:
    send, seqs = Sender(database), itertools.count(1)

    def ingest() -> None:
        send(coil(next(seqs), "Up", time.time(), machine="Probe"), unit="probe")

    timed = partial(beside, ingest, database, folder)
    yield "`import machines`, all new", timed("import", "machines", _list(folder, MACHINES, "Snack"))
    _fill(database, send)
    yield "`rule set`, which opens an incident on every fourth coil", timed("rule", "set", "Down", "Left")
    yield "`machine approve` of every machine", timed("machine", "approve", "--model", "Snack")
    yield "`machine rename --merge`", timed("machine", "rename", "VM-1", "VM-2", "--merge")
    yield "`machine retire`", timed("machine", "retire", "VM-3")
    yield (
        "`import machines --replace`, with a new model and half of the machines gone",
        timed("import", "machines", _list(folder, MACHINES // 2, "Combo"), "--replace", "--yes"),
    )


def _list(folder: Path, machines: int, model: str) -> Path:
    rows = (
        f"VM-{n},Site {n // 10},{model},{slot},Crisps\n"
        for n in range(2 * (model != "Snack"), machines)
        for slot in SLOTS
    )
    (file := folder / "machines.csv").write_text("machine,site,model,slot,product\n" + "".join(rows))
    return file


def _fill(database: Database, send: Sender) -> None:
    """A reading of each coil through ingest, and then copies of those."""
    rests, now = itertools.cycle([("Up", 0), ("Right", 90), ("Down", 180), ("Left", 270)]), time.time()
    for n in range(MACHINES):
        seen = zip(itertools.count(1), SLOTS, rests)
        readings = [
            coil(seq, label, now, f"VM-{n}", slot, tip_degrees=tip) for seq, slot, (label, tip) in seen
        ]
        send(*readings, unit=f"unit-{n}")
    columns = "run_id, seq, at, label, confidence, coil_id, tip_degrees"
    with database.write(may_pause=True) as connection:
        while (stored := connection.exec_driver_sql("SELECT max(id) FROM readings").scalar_one()) < READINGS:
            copies = f"SELECT {columns} FROM readings WHERE coil_id IS NOT NULL LIMIT {READINGS - stored}"
            connection.exec_driver_sql(f"INSERT INTO readings ({columns}) {copies}")
    settle(database)
