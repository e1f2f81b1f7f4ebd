"""How long ingest waits while each command that edits machines or rules runs against a very large database.

EDITS_SCALE=0.1 python -m benchmarks edits gives a quick look.
"""

import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure
from fleetlens_backend.store.database import Database
from support.command import FLEETLENS
from support.intake import Sender, coil

SCALE = float(os.environ.get("EDITS_SCALE", "1"))
MACHINES, READINGS = round(5000 * SCALE), round(10_000_000 * SCALE)
SLOTS = [f"{tray}{place}" for tray in "ABCDE" for place in range(1, 9)]
LONGEST_WAIT = 0.5


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as scratch, Database.in_folder(folder := Path(scratch)) as database:
        send, seqs = Sender(database), itertools.count(1)

        def timed(what: str, *words: object) -> Figure:
            """The command, beside an ingest that takes a reading every 20 ms."""
            started, waits = time.perf_counter(), [0.0]
            command = [FLEETLENS, *map(str, words), "--data", scratch]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as running:
                while running.poll() is None:
                    asked = time.perf_counter()
                    send(coil(next(seqs), "Up", time.time(), machine="Probe"), unit="probe")
                    waits.append(time.perf_counter() - asked)
                    time.sleep(0.02)
            assert running.returncode == 0, words
            measured = f"{max(waits):.2f} s, of {time.perf_counter() - started:.1f} s in all"
            return Figure(what, measured, f"{LONGEST_WAIT} s", max(waits) <= LONGEST_WAIT)

        figures = [
            timed("`import machines`, all new", "import", "machines", _list(folder, MACHINES, "Snack"))
        ]
        _fill(database, send)
        return [
            *figures,
            timed("`rule set`, which opens an incident on every fourth coil", "rule", "set", "Down", "Left"),
            timed("`machine approve` of every machine", "machine", "approve", "--model", "Snack"),
            timed("`machine rename --merge`", "machine", "rename", "VM-1", "VM-2", "--merge"),
            timed("`machine retire`", "machine", "retire", "VM-3"),
            timed(
                "`import machines --replace`, with a new model and half of the machines gone",
                *("import", "machines", _list(folder, MACHINES // 2, "Combo"), "--replace", "--yes"),
            ),
        ]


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
    with database.write() as connection:
        while (stored := connection.exec_driver_sql("SELECT max(id) FROM readings").scalar_one()) < READINGS:
            copies = f"SELECT {columns} FROM readings WHERE coil_id IS NOT NULL LIMIT {READINGS - stored}"
            connection.exec_driver_sql(f"INSERT INTO readings ({columns}) {copies}")
    database.checkpoint()
