"""What heartbeats and changes cost the thread that also stores readings, for 10,000 mounted units."""

import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.figures import Figure
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.units.health import list_units
from fleetlens_backend.units.responder import UnitResponder
from fleetlens_backend.vending.rules import set_rule
from fleetlens_core.messages.status import Heartbeat, ModelState
from fleetlens_core.messages.topics import Up

UNITS, SLOTS, INTERVAL = 10_000, 40, 30


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        database = Database.in_folder(Path(folder))
        try:
            _stock(database)
            return _measure(database)
        finally:
            database.close()


def _measure(database: Database) -> list[Figure]:
    responder, now = UnitResponder(database), time.time()
    beats = [(f"unit-{n}", Up.STATUS, _heartbeat(n)) for n in range(UNITS)]

    started = time.process_time()
    for first in range(0, UNITS, 500):
        responder.handle(beats[first : first + 500], now)
    joining = time.process_time() - started

    started = time.process_time()
    for n, beat in enumerate(beats):  # one at a time, as they come when spread over the interval
        now += INTERVAL / UNITS
        responder.handle([beat], now)
        if n % (UNITS // INTERVAL // 2) == 0:
            responder.tick(now)
    beating = time.process_time() - started

    set_rule(database, None, "A1", ["Down", "Left"])
    ticks, told = [], 0
    while told < UNITS:
        started = time.process_time()
        told += len(responder.tick(now))
        ticks.append(time.process_time() - started)

    started = time.process_time()
    list_units(database, now)
    listing = time.process_time() - started
    fleet = f"{UNITS:,} units"
    return [
        Figure(f"{fleet} heard for the first time, CPU", f"{joining:.1f} s"),
        Figure(f"{fleet} beating every {INTERVAL} s, share of a core", f"{beating / INTERVAL:.1%}"),
        Figure(f"A new rule reaches {fleet} of {SLOTS} coils in", f"{len(ticks) / 2:.0f} s"),
        Figure("Longest pause in ingest meanwhile, CPU", f"{max(ticks) * 1000:.0f} ms"),
        Figure(f"Listing {fleet}, CPU", f"{listing * 1000:.0f} ms"),
    ]


def _stock(database: Database) -> None:
    slots = [f"{'ABCDE'[n // 8]}{n % 8 + 1}" for n in range(SLOTS)]
    with database.write() as connection:
        Rows(machines, "id name").insert(connection, [(n + 1, f"VM-{n}") for n in range(UNITS)])
        Rows(coils, "machine_id slot side").insert(
            connection, [(n + 1, slot, "right") for n in range(UNITS) for slot in slots]
        )


def _heartbeat(n: int) -> bytes:
    return msgspec.json.encode(
        Heartbeat(
            run=f"{n:016x}",
            connection=f"{n:016x}",
            beat=1,
            kind="mounted",
            interval=INTERVAL,
            software="0.1.0",
            machine=f"VM-{n}",
            lcd=["All 40 coils OK", "All synced"],
            celsius=51.5,
            free_bytes=10**10,
            model=ModelState("spiral-0000", "0" * 64),
        )
    )
