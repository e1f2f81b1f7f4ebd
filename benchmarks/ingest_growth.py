"""Whether ingest slows as the store fills. Every one of the 10 million readings goes through Mosquitto."""

import statistics

from benchmarks.figures import Figure
from benchmarks.ingest_rig.bench import Bench, progress, scaled
from benchmarks.ingest_rig.traffic import Traffic

FULL = scaled(10_000_000)


def measure() -> list[Figure]:
    traffic = Traffic(scaled(1000, 20), 500, 50)
    rates: dict[str, list[float]] = {"empty": [], "full": []}
    with Bench("fleetlens") as full:
        while (stored := full.stored()) < FULL:
            progress(f"{stored:,} of {FULL:,} stored, at {full.rate(traffic):,.0f} readings/s")
        for _ in range(3):
            with Bench("fleetlens") as empty:
                empty.rate(traffic)  # creates the units and coils, which the full store already has
                rates["empty"].append(empty.rate(traffic))
            rates["full"].append(full.rate(traffic))
        full.check()
    before, after = (statistics.median(samples) for samples in rates.values())
    return [
        Figure(
            f"SQLite, 50 readings a message: with {stored:,} stored, against {traffic.readings:,}",
            f"{after:,.0f}/s against {before:,.0f}/s, {after / before:.0%}",
            "80%",
            after >= 0.8 * before,
        )
    ]
