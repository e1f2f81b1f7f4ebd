"""10,000 units, each with its own connection and heartbeat: steady traffic, then all back from an outage."""

import resource
import statistics
import time
from collections.abc import Callable

from benchmarks.figures import Figure
from benchmarks.ingest_rig.bench import Bench, progress, scaled
from benchmarks.ingest_rig.crowd import Crowd

UNITS = scaled(10_000, 100)
RATE = UNITS / 5
HEARTBEAT_SECONDS = 60
STEADY_SECONDS = scaled(20, 5)
BACKLOG = 200  # readings on each unit: four hours of a mounted one
BROKER_QUEUE = 200_000  # as `fleetlens serve --listen` sets it
PATIENCE = 150


def measure() -> list[Figure]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (UNITS + 1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with Bench("fleetlens", queue=BROKER_QUEUE) as bench:
        crowd = Crowd(bench.port, UNITS)
        try:
            return [*_steady(bench, crowd), *_storm(bench, crowd)]
        finally:
            crowd.disconnect()


def _steady(bench: Bench, crowd: Crowd) -> list[Figure]:
    progress(f"Connecting {UNITS:,} units, which report every coil of their machines once")
    for unit in crowd.units:
        crowd.take(unit, 12)
    crowd.connect()
    _until(crowd, lambda: not crowd.waiting and crowd.answered >= UNITS)
    settled = time.monotonic() + 2
    _until(crowd, lambda: time.monotonic() > settled)
    progress(f"Sending {RATE:,.0f} readings a second for {STEADY_SECONDS} s")
    started, readings, beats = time.monotonic(), 0, 0
    while (elapsed := time.monotonic() - started) < STEADY_SECONDS:
        # Each wait is timed from when the reading was due, so a slow sender cannot hide a slow backend.
        while readings < elapsed * RATE:
            crowd.take(crowd.units[readings * 7919 % UNITS], at=started + readings / RATE)
            readings += 1
        while beats < elapsed * UNITS / HEARTBEAT_SECONDS:
            crowd.beat(crowd.units[beats % UNITS])
            beats += 1
        crowd.turn(0.001)
    _until(crowd, lambda: not crowd.waiting)
    centiles, megabytes = statistics.quantiles(crowd.latencies, n=100), bench.peak_megabytes()
    load = f"{UNITS:,} connected units, {RATE:,.0f} readings/s, 1 a message"
    return [
        Figure(
            f"{load}: reading to receipt",
            f"{centiles[49] * 1000:.0f} ms median, {centiles[98] * 1000:.0f} ms at p99",
            "under 100 ms at p99",
            centiles[98] < 0.1,
        ),
        Figure(
            "The backend's peak memory until then", f"{megabytes:.0f} MB", "under 200 MB", megabytes < 200
        ),
    ]


def _storm(bench: Bench, crowd: Crowd) -> list[Figure]:
    progress(f"Reconnecting all of them, with {BACKLOG} readings each")
    crowd.disconnect()
    for unit in crowd.units:
        crowd.take(unit, BACKLOG)
    total, crowd.resent, started = crowd.waiting, 0, time.monotonic()
    crowd.connect()
    _until(crowd, lambda: not crowd.waiting)
    seconds, peak = time.monotonic() - started, bench.peak_megabytes()
    assert bench.stored() == sum(unit.taken for unit in crowd.units)
    bench.check()
    return [
        Figure(
            f"All {UNITS:,} reconnect at once, with {total:,} readings between them",
            f"drained in {seconds:.0f} s, {crowd.resent / total:.1%} resent, peak {peak:.0f} MB",
            "drains, under 10% resent",
            crowd.resent < 0.1 * total,
        )
    ]


def _until(crowd: Crowd, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not done():
        if time.monotonic() > deadline:
            raise RuntimeError(f"{crowd.waiting:,} readings still have no receipt after {PATIENCE} s")
        crowd.turn(0.01)
