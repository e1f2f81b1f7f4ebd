"""The long fault run, and how soon a standby takes over."""

import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.figures import Figure
from support.chaos import run_faults
from support.command import Running
from support.servers import Mosquitto, Postgres

RUNS, FAULTS = 4, 250  # side by side, each with its own servers and seed, since most of a run is waiting


def measure() -> list[Figure]:
    with ProcessPoolExecutor(RUNS) as pool:
        faults, stored, alerted = zip(*pool.map(_run, range(2027, 2027 + RUNS)), strict=True)
    struck, readings, incidents = sum(faults, Counter()), sum(stored), sum(alerted)
    with tempfile.TemporaryDirectory() as folder:
        seconds = _takeover_seconds(Path(folder))
    # run_faults raises if any reading is lost or doubled, a tally is off, or an incident goes untold.
    outcome = f"{readings:,} readings, each stored once; tallies equal; {incidents:,} incidents, each alerted"
    return [
        Figure(
            f"{struck.total():,} seeded faults of {len(struck)} kinds, in {RUNS} runs on PostgreSQL",
            outcome,
            "nothing lost",
            True,
        ),
        Figure(
            "Standby subscribed, after kill -9 of the backend", f"{seconds:.1f} s", "under 10 s", seconds < 10
        ),
    ]


def _run(seed: int) -> tuple[Counter[str], int, int]:
    with tempfile.TemporaryDirectory() as folder:
        return run_faults(Path(folder), FAULTS, seed=seed, on_postgres=True)


def _takeover_seconds(folder: Path) -> float:
    with Postgres() as postgres, Mosquitto(folder) as broker:
        serve = ["serve", "--data", folder, "--database", postgres.new_database(), "--broker", broker.url]
        with (
            Running(*serve, "--no-dashboard") as first,
            Running(*serve, "--no-dashboard", until="Standby") as second,
        ):
            started = time.perf_counter()
            first.kill()
            second.wait_for("Ready")
            return time.perf_counter() - started
