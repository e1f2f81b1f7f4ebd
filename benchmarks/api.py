"""Pages of 1,000 items over HTTP, from a large fleet with 10 million readings."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.dashboard_rig import large_fleet
from benchmarks.figures import Figure, median_seconds
from fleetlens_backend.store.database import Database
from support.api import Client
from support.browser import dashboard

READINGS, EVENTS = 10_000_000, 1_000_000
PAGE, ROUNDS, TARGET_MS = 1000, 3, 100

_NUMBERS = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {})"
# Coils and fruit take turns, 20 a second.
_READINGS = f"""INSERT INTO readings (run_id, seq, at, label, confidence, model, coil_id, line_id) {_NUMBERS}
    SELECT 1, n, ? + n / 20.0, iif(n % 2, 'Up', 'A'), 0.98, 'model-0001',
        iif(n % 2, n * 7919 % {large_fleet.COILS} + 1, NULL),
        iif(n % 2, NULL, n / 2 % {large_fleet.LINES} + 1)
    FROM numbers"""
_EVENTS = f"""INSERT INTO events (type, at, incident_id, data) {_NUMBERS}
    SELECT 'incident.opened', ?, n % {large_fleet.RESOLVED} + 1, json_object('state', 'open') FROM numbers"""


def measure(readings: int = READINGS, events: int = EVENTS) -> list[Figure]:
    now = time.time()
    began = now - readings / 20
    with tempfile.TemporaryDirectory() as folder, Database.in_folder(Path(folder)) as database:
        large_fleet.fill(database, now)
        with database.write() as connection:
            connection.exec_driver_sql(_READINGS.format(readings), (began,))
            connection.exec_driver_sql(_EVENTS.format(events), (now,))
        database.checkpoint()
        sizes = {
            "/readings": readings,
            "/readings?line=Line 3": readings - 20 * PAGE,
            "/events": events,
            "/incidents": large_fleet.OPEN + large_fleet.RESOLVED,
            "/coils": large_fleet.COILS,
            "/machines": large_fleet.MACHINES,
            "/units": large_fleet.MACHINES,
            "/lots": large_fleet.LINES * large_fleet.LOTS,
        }
        with dashboard(database) as process, Client(process.url) as api:
            started = time.monotonic()
            figures = [
                _slowest(
                    f"`{path}`", api, path, [{"cursor": (size - PAGE) * third // 2} for third in range(3)]
                )
                for path, size in sizes.items()
            ]
            times = [{"since": began + (readings - PAGE) / 20 * third / 2} for third in range(3)]
            age, first = time.monotonic() - started, _milliseconds(api, "/readings", times[-1])
            return [
                *figures,
                _one_after_another(api),
                _slowest("`/readings?since=`", api, "/readings", times),
                Figure(
                    f"The first search by time, {age:.0f} s after the start",
                    f"{first:,.0f} ms",
                    f"{TARGET_MS} ms",
                    first < TARGET_MS,
                ),
            ]


def _one_after_another(api: Client) -> Figure:
    taken = 1000 * median_seconds({"ours": lambda: api.get("/incidents/1").raise_for_status()}, 50)["ours"]
    return Figure("One incident, again and again on one connection", f"{taken:.1f} ms", "10 ms", taken < 10)


def _slowest(what: str, api: Client, path: str, places: list[dict]) -> Figure:
    worst = max(statistics.median(_milliseconds(api, path, place) for _ in range(ROUNDS)) for place in places)
    words = f"{what}: the slowest of a page at the start, the middle and the end"
    return Figure(words, f"{worst:.0f} ms", f"{TARGET_MS} ms", worst < TARGET_MS)


def _milliseconds(api: Client, path: str, place: dict) -> float:
    """A search may answer with a short page, and then the rest of the 1,000 counts too."""
    taken, wanted = 0.0, PAGE
    while wanted:
        started = time.perf_counter()
        answer = api.get(path, params=place | {"limit": wanted})
        taken += time.perf_counter() - started
        page = answer.json()
        wanted, place = wanted - len(page["items"]), place | {"cursor": page["next"]}
        assert page["next"] or not wanted, (path, place)
    return 1000 * taken
