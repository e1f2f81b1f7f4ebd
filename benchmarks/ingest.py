"""Readings a second through Mosquitto from 1,000 units, beside mq-bridge and paho with an ORM.

Fleetlens keeps coil states, incidents and tallies, runs its alerter and sends receipts. The rivals only
insert, and take one reading a message. One connection sends for all the units, so that it costs little.
"""

from contextlib import ExitStack

from benchmarks.figures import Figure
from benchmarks.ingest_rig.bench import Bench, median_rates, progress, scaled
from benchmarks.ingest_rig.traffic import Traffic
from support.servers import Postgres

UNITS = scaled(1000, 20)
BATCH = 50
ROUNDS = 9  # one lap can be a fifth off


def measure() -> list[Figure]:
    progress("Making the traffic")
    traffic = {
        "backlog": Traffic(UNITS, 10 * BATCH, BATCH),
        "single": Traffic(UNITS, 150, 1),
        "mq-bridge": Traffic(UNITS, 150, 1, flat=True),
        "orm": Traffic(UNITS, 2, 1, flat=True),
    }
    figures = _compare("SQLite", None, traffic, 1.2)
    with Postgres() as postgres:
        return figures + _compare("PostgreSQL", postgres, traffic, 1)


def _compare(
    store: str, postgres: Postgres | None, traffic: dict[str, Traffic], single_target: float
) -> list[Figure]:
    progress(store)
    with ExitStack() as stack:
        ours, peer, orm = (
            stack.enter_context(Bench(name, postgres)) for name in ("fleetlens", "mq-bridge", "orm")
        )
        first = ours.rate(traffic["backlog"])
        peer.rate(traffic["mq-bridge"])
        benches = {"backlog": ours, "single": ours, "mq-bridge": peer, "orm": orm}
        rates = median_rates({name: (bench, traffic[name]) for name, bench in benches.items()}, ROUNDS)
    backlog, single, bridge, naive = rates.values()
    return [
        Figure(f"{store}: mq-bridge, 1 reading a message", f"{bridge:,.0f}/s"),
        Figure(f"{store}: paho with an ORM commit for each message", f"{naive:,.0f}/s"),
        Figure(
            f"{store}: Fleetlens, {BATCH} readings a message",
            f"{backlog:,.0f}/s, {backlog / bridge:.2f}x mq-bridge",
            "2x",
            backlog >= 2 * bridge,
        ),
        Figure(
            f"{store}: the same while every unit, machine and coil is new",
            f"{first:,.0f}/s, {first / bridge:.2f}x mq-bridge",
        ),
        Figure(
            f"{store}: Fleetlens, 1 reading a message",
            f"{single:,.0f}/s, {single / bridge:.2f}x mq-bridge, {single / naive:.0f}x the ORM",
            f"{single_target}x",
            single >= single_target * bridge,
        ),
    ]
