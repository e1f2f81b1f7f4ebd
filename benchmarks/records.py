"""Large imports, exports, evidence, pruning and backups on SQLite, through the commands.

RECORDS_SCALE=0.1 python -m benchmarks records gives a quick look.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.figures import Figure
from fleetlens_backend.store.database import SQLITE_FILE, Database
from fleetlens_core.workers import Workers
from support.alerting import coil, mango, report
from support.command import FLEETLENS

SCALE = float(os.environ.get("RECORDS_SCALE", "1"))
LISTED, READINGS = round(200_000 * SCALE), round(10_000_000 * SCALE)
VENDS, UNITS = round(200_000 * SCALE), round(1000 * SCALE)
SAMPLE = READINGS // 20  # pandas is timed on fewer, to keep the benchmark short

# What people do without Fleetlens. It neither guards against formulas nor works out each fruit's lot.
PANDAS = """
import sqlite3, sys, time, pandas
started = time.perf_counter()
query = '''SELECT units.name, runs.name, r.seq, at, iif(r.line_id, 'mango', 'spiral'), machines.name, slot,
  coils.side, lines.name, lot, r.label, r.confidence, r.tip_degrees, r.model, time_unsure
  FROM readings r JOIN runs ON runs.id = r.run_id JOIN units ON units.id = unit_id
  LEFT JOIN coils ON coils.id = coil_id LEFT JOIN machines ON machines.id = coils.machine_id
  LEFT JOIN lines ON lines.id = r.line_id'''
for frame in pandas.read_sql(query, sqlite3.connect(sys.argv[1]), chunksize=50_000):
    frame.to_csv(sys.stdout, header=False, index=False)
print(time.perf_counter() - started, file=sys.stderr)
"""

# A child's peak counts its parent's memory, so each command is started from a tiny one.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        return [
            *_importing(Path(scratch)),
            *_exporting(Path(scratch)),
            *_weighing(Path(scratch), Path(scratch, "full")),
        ]


def _importing(scratch: Path) -> list[Figure]:
    file, data = scratch / "machines.csv", ("--data", scratch / "listed")
    rows = (
        f"VM-{n // 40:05};Café {n // 200};R{n // 4000};X{n // 40 % 7};{n % 40:03};right;Item {n % 997}\r\n"
        for n in range(LISTED)
    )
    file.write_bytes(("machine;site;route;model;slot;side;product\r\n" + "".join(rows)).encode("cp1252"))
    with _waits_to_write(scratch / "listed") as waits:
        first, megabytes, _ = _run("import", "machines", file, *data)
    again, _, _ = _run("import", "machines", file, *data)
    export, _, lines = _run("export", "machines", *data)
    assert lines == LISTED + 1
    states, _, _ = _run("export", "coils", *data)
    rows_left = file.read_bytes().replace(b";X", b";Y").splitlines(keepends=True)[: LISTED * 9 // 10]
    file.write_bytes(b"".join(row for row in rows_left if b";039;" not in row))
    preview, _, _ = _run("import", "machines", file, "--replace", "--dry-run", *data)
    with _waits_to_write(scratch / "listed") as more_waits:
        replace, _, _ = _run("import", "machines", file, "--replace", "--yes", *data)
    (file := scratch / "units.csv").write_text(
        "unit,machine\n" + "".join(f"pi-{n},VM-{n:05}\n" for n in range(UNITS))
    )
    enrol, _, _ = _run("unit", "add", "--from", file, "--out", scratch / "units", *data)
    return [
        Figure(
            f"`import machines`, {LISTED:,} rows of Windows-1252 CSV", f"{first:.1f} s, {megabytes:.0f} MB"
        ),
        Figure("The same file again, and `export machines`", f"{again:.1f} s and {export:.1f} s"),
        Figure("`export coils`", f"{states:.1f} s"),
        Figure(
            "`--replace`, changing every machine and retiring a tenth: its preview, and the import",
            f"{preview:.1f} s and {replace:.1f} s",
        ),
        _stall("those imports", waits + more_waits),
        Figure(f"`unit add --from`, {UNITS:,} units", f"{enrol:.1f} s"),
    ]


def _weighing(scratch: Path, folder: Path) -> list[Figure]:
    """Vends over the whole time that the readings cover, and then a prune."""
    file, data, now = scratch / "vends.csv", ("--data", folder), time.time()
    with file.open("w") as out:
        out.write("Machine,Selection,Date/Time,Result\n")
        for n in range(VENDS):
            when = time.strftime("%d.%m.%Y %H:%M:%S", time.localtime(now - n * READINGS / VENDS))
            out.write(f"VM-{n % 17},{n % 40},{when},{'OK' if n % 53 else 'Refunded'}\n")
    with _waits_to_write(folder) as waits:
        imported, _, _ = _run("import", "vends", file, *data)
    weighed, megabytes, _ = _run("rule", "evidence", *data)
    size = (folder / SQLITE_FILE).stat().st_size
    with _waits_to_write(folder) as more_waits:
        pruned, _, _ = _run("prune", "--keep-days", READINGS * 0.9 / 86_400, *data)
    freed = (size - (folder / SQLITE_FILE).stat().st_size) / 1e6
    return [
        Figure(f"`import vends`, {VENDS:,} rows", f"{imported:.1f} s"),
        Figure("`rule evidence` on those vends and readings", f"{weighed:.1f} s, {megabytes:.0f} MB"),
        Figure("`prune` of the oldest readings", f"{pruned:.1f} s, and {freed:.0f} MB given back"),
        _stall("`import vends` and `prune`", waits + more_waits),
    ]


@contextmanager
def _waits_to_write(folder: Path) -> Iterator[list[float]]:
    """How long another writer, such as ingest, waits for each of its turns meanwhile."""
    waits: list[float] = []

    def write(stop: threading.Event) -> None:
        while not stop.wait(0.02):
            asked = time.perf_counter()
            with database.write():
                waits.append(time.perf_counter() - asked)

    with Database.in_folder(folder) as database, Workers() as workers:
        workers.start("writer", write)
        yield waits


def _stall(during: str, waits: list[float]) -> Figure:
    return Figure(f"Longest wait to write during {during}", f"{max(waits):.2f} s", "0.5 s", max(waits) <= 0.5)


def _exporting(scratch: Path) -> list[Figure]:
    folder = scratch / "full"
    _fill(folder, SAMPLE)
    _, small_megabytes, _ = _run("export", "readings", "--data", folder)
    command = [sys.executable, "-c", PANDAS, folder / SQLITE_FILE]
    pandas = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    _fill(folder, READINGS)
    seconds, megabytes, lines = _run("export", "readings", "--data", folder)
    assert lines == READINGS + 1
    chosen, _, _ = _run("export", "readings", "--line", "Line 1", "--since", "1h", "--data", folder)
    backup, _, _ = _run("backup", scratch / "backup.zip", "--data", folder)
    rate, rival = READINGS / seconds, SAMPLE / float(pandas.stderr)
    return [
        Figure(f"`export readings`, {READINGS:,} rows", f"{seconds:.1f} s ({rate:,.0f} rows/s)"),
        Figure(
            f"Against pandas `read_sql` and `to_csv` on {SAMPLE:,} rows",
            f"{rate / rival:.1f}x its {rival:,.0f} rows/s",
            "2x",
            rate >= 2 * rival,
        ),
        Figure(
            f"Peak memory of the export, at {SAMPLE:,} and {READINGS:,} rows",
            f"{small_megabytes:.0f} and {megabytes:.0f} MB",
            "flat",
            megabytes < 1.25 * small_megabytes,
        ),
        Figure("The same store, exporting one line's last hour", f"{chosen:.1f} s"),
        Figure("`backup` of the same store", f"{backup:.1f} s"),
    ]


def _fill(folder: Path, total: int) -> None:
    """A thousand readings through ingest, 70% of them coils, then earlier copies up to the total."""
    with Database.in_folder(folder) as database:
        with database.read() as connection:
            stored = connection.exec_driver_sql("SELECT count(*) FROM readings").scalar_one()
        if not stored:
            facts = [{"confidence": 0.8 + n % 200 / 1024, "model": "model-3fa1"} for n in range(1000)]
            coils = (
                coil(f"VM-{n // 40}", f"{n % 40}", "Up", tip_degrees=n % 45, **facts[n]) for n in range(700)
            )
            report(database, *coils, *(mango(line=f"Line {n % 3}", **facts[n]) for n in range(300)))
            stored = 1000
        while stored < total:
            with database.write() as connection:
                same = "run_id, label, confidence, model, coil_id, tip_degrees, line_id"
                earlier = f"SELECT seq + ?, at - ?, {same} FROM readings LIMIT ?"
                copy = f"INSERT INTO readings (seq, at, {same}) {earlier}"
                stored += connection.exec_driver_sql(
                    copy, (stored, stored, min(total - stored, 500_000))
                ).rowcount


def _run(*words: object) -> tuple[float, float, int]:
    """A command's seconds, peak megabytes and lines of output."""
    print("fleetlens", *words[:2], file=sys.stderr)
    started = time.perf_counter()
    command = [sys.executable, "-S", "-c", PEAK, FLEETLENS, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        lines = sum(piece.count(b"\n") for piece in iter(lambda: process.stdout.read(2**20), b""))
        kilobytes = int(process.stderr.read())
    return time.perf_counter() - started, kilobytes / 1024, lines
