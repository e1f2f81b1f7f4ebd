"""What heartbeats and changes cost the thread that also stores readings, for 10,000 mounted units."""

import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from benchmarks.figures import Figure
from benchmarks.ingest_rig.wire import Reader, connect, publish_packet
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.units.health import list_units
from fleetlens_backend.units.responder import UnitResponder
from fleetlens_backend.vending.rules import set_rule
from fleetlens_broker.hosting.mosquitto import TUNING
from fleetlens_core.messages.readings import Batch, MangoReading
from fleetlens_core.messages.status import Heartbeat, ModelState, Orders
from fleetlens_core.messages.topics import Down, Up, split_topic, topic
from fleetlens_core.messages.transfer import FilePart

UNITS, SLOTS, INTERVAL = 10_000, 40, 30


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        database = Database.in_folder(Path(folder))
        try:
            _stock(database)
            return [*_measure(database), *_rules(database, folder)]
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

    started = time.process_time()
    list_units(database, now)
    listing = time.process_time() - started
    fleet = f"{UNITS:,} units"
    return [
        Figure(f"{fleet} heard for the first time, CPU", f"{joining:.1f} s"),
        Figure(f"{fleet} beating every {INTERVAL} s, share of a core", f"{beating / INTERVAL:.1%}"),
        Figure(f"Listing {fleet}, CPU", f"{listing * 1000:.0f} ms"),
    ]


def _rules(database: Database, folder: str) -> Iterator[Figure]:
    """A real backend and broker. Each unit fetches its new file and then beats, as a real one does."""
    import psutil

    from support.servers import Mosquitto

    with Mosquitto(folder, *TUNING) as broker:
        url = database.engine.url.render_as_string()
        command = [
            sys.executable,
            "-m",
            "benchmarks.ingest_rig.consumers",
            "fleetlens",
            str(broker.port),
            url,
        ]
        with psutil.Popen(command, stdout=subprocess.PIPE) as backend:
            try:
                backend.stdout.readline()
                crowd = _Crowd(broker.port)
                crowd.wait_for_files(fetching=False)
                for homes, risky in (("", "Left"), (", each with its own home", "Right")):
                    if homes:
                        with database.write() as connection:
                            connection.execute(coils.update().values(home_degrees=coils.c.id * 7919 % 359))
                    time.sleep(1)
                    started, spent = time.perf_counter(), sum(backend.cpu_times()[:2])
                    with ThreadPoolExecutor(1) as operator:
                        operator.submit(set_rule, database, None, "A1", ["Down", risky])
                        pause = crowd.wait_for_files()
                        seconds, spent = time.perf_counter() - started, sum(backend.cpu_times()[:2]) - spent
                    what = f"A new rule is on {UNITS:,} units of {SLOTS} coils{homes}"
                    yield Figure(what, f"{seconds:.1f} s; {spent:.1f} s of CPU", "3 s", seconds <= 3)
                    yield Figure("Longest wait for a receipt meanwhile", f"{1000 * pause:.0f} ms")
            finally:
                backend.kill()


class _Crowd:
    def __init__(self, port: int) -> None:
        self._socket = connect(port, "crowd", tuple(topic("+", channel) for channel in Down))
        self._reader, self._seq = Reader(self._socket), 0
        self._beats = {f"unit-{n}": _heartbeat(n) for n in range(UNITS)}
        self._files: dict[str, str] = {}
        self._socket.sendall(b"".join(publish_packet(topic(u, Up.STATUS), b) for u, b in self._beats.items()))

    def wait_for_files(self, *, fetching: bool = True) -> float:
        """Returns the longest that one more unit, sending a reading at a time, waited for a receipt."""
        waiting, longest, sent_at = set(self._beats), 0.0, self._send_reading()
        while waiting:
            if not select.select([self._socket], [], [], 60)[0]:
                raise TimeoutError(f"{len(waiting)} units have no file")
            replies = []
            for name, payload in self._reader.messages():
                unit, channel = split_topic(name.decode())
                if channel == Down.RECEIPTS and b"%d]" % self._seq in payload:
                    longest, sent_at = max(longest, time.perf_counter() - sent_at), self._send_reading()
                elif channel == Down.CHUNKS:
                    waiting.discard(unit)
                    replies.append(publish_packet(topic(unit, Up.STATUS), self._beats[unit]))
                elif channel == Down.ORDERS:
                    sha256 = msgspec.json.decode(payload, type=Orders).settings.sha256
                    if not fetching:
                        waiting.discard(unit)
                    elif sha256 != self._files[unit]:
                        part = msgspec.json.encode(FilePart(sha256, 0))
                        replies.append(publish_packet(topic(unit, Up.FETCH), part))
                    self._files[unit] = sha256
            self._socket.sendall(b"".join(replies))
        return max(longest, time.perf_counter() - sent_at)

    def _send_reading(self) -> float:
        self._seq += 1
        fruit = MangoReading(seq=self._seq, at=time.time(), confidence=1, label="A", line="Line 1")
        self._socket.sendall(
            publish_packet(topic("line", Up.READINGS), msgspec.json.encode(Batch("r", [fruit])))
        )
        return time.perf_counter()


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
