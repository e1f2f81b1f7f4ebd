"""Large imports, exports and backups on SQLite, through the commands.

RECORDS_SCALE=0.1 python -m benchmarks records gives a quick look.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure
from fleetlens_backend.store.database import SQLITE_FILE, Database
from support.alerting import coil, mango, report
from support.command import FLEETLENS

SCALE = float(os.environ.get("RECORDS_SCALE", "1"))
LISTED, READINGS = round(200_000 * SCALE), round(10_000_000 * SCALE)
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
        return [*_importing(Path(scratch)), *_exporting(Path(scratch))]


def _importing(scratch: Path) -> list[Figure]:
    file, data = scratch / "machines.csv", ("--data", scratch / "listed")
    rows = (
        f"VM-{n // 40:05};Café {n // 200};R{n // 4000};X{n // 40 % 7};{n % 40:03};right;Item {n % 997}\r\n"
        for n in range(LISTED)
    )
    file.write_bytes(("machine;site;route;model;slot;side;product\r\n" + "".join(rows)).encode("cp1252"))
    first, megabytes, _ = _run("import", "machines", file, *data)
    again, _, _ = _run("import", "machines", file, *data)
    export, _, lines = _run("export", "machines", *data)
    assert lines == LISTED + 1
    return [
        Figure(
            f"`import machines`, {LISTED:,} rows of Windows-1252 CSV", f"{first:.1f} s, {megabytes:.0f} MB"
        ),
        Figure("The same file again, and `export machines`", f"{again:.1f} s and {export:.1f} s"),
    ]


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
