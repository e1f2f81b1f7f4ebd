"""One consumer behind a Mosquitto of its own, and the timing of traffic through the two."""

import os
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import psutil
from sqlalchemy import create_engine

from benchmarks.ingest_rig import wire
from benchmarks.ingest_rig.traffic import Traffic
from fleetlens_core.messages.readings import Receipt
from support.servers import Mosquitto, Postgres

# A share of the full size, for a quick look: INGEST_SCALE=0.1 python -m benchmarks ingest
SCALE = float(os.environ.get("INGEST_SCALE", "1"))
PATIENCE = 60  # seconds without progress

decode_receipt = msgspec.json.Decoder(Receipt).decode


def scaled(full: int, least: int = 1) -> int:
    return max(round(full * SCALE), least)


def progress(words: str) -> None:
    print(words, file=sys.stderr, flush=True)


class Bench(ExitStack):
    def __init__(self, consumer: str, postgres: Postgres | None = None, queue: int = 0) -> None:
        """`queue` is how many messages the broker may hold for a client. With 0 it drops none."""
        super().__init__()
        self._consumer, self._postgres, self._queue = consumer, postgres, queue
        self._laps = 0

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fleetlens-bench-")))
            self.port = stack.enter_context(Mosquitto(folder, f"max_queued_messages {self._queue}")).port
            url = self._postgres.new_database() if self._postgres else f"sqlite:///{folder}/bench.db"
            command = [
                sys.executable,
                "-m",
                "benchmarks.ingest_rig.consumers",
                self._consumer,
                str(self.port),
                url,
            ]
            log = stack.enter_context((folder / "log").open("w"))
            child = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log))
            stack.callback(child.kill)
            if child.stdout.readline() != b"Ready\n":
                raise RuntimeError(f"{self._consumer} did not start:\n{(folder / 'log').read_text()}")
            self.process = psutil.Process(child.pid)
            engine = create_engine(url, isolation_level="AUTOCOMMIT")
            stack.callback(engine.dispose)
            self._database = stack.enter_context(engine.connect())
            self.push(stack.pop_all())
        return self

    def ask(self, query: str) -> int:
        return self._database.exec_driver_sql(query).scalar() or 0

    def stored(self) -> int:
        return self.ask("SELECT max(id) FROM readings")

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def rate(self, traffic: Traffic) -> float:
        """Readings a second, from the first byte sent to the last reading stored and, for us, confirmed."""
        packets, wanted = traffic.lap(self._laps), self.stored() + traffic.readings
        self._laps += 1
        with (
            wire.connect(self.port, "sender") as sender,
            wire.connect(self.port, "listener", ("fleetlens/v1/+/receipts",)) as listener,
        ):
            listener.recv(9, socket.MSG_WAITALL)  # CONNACK and SUBACK
            receipts, inbox = wire.Reader(listener), []
            started = time.perf_counter()
            threading.Thread(target=sender.sendall, args=(packets,), daemon=True).start()
            stored, moved_at = 0, started
            while stored < wanted:
                time.sleep(0.02)
                while arrived := receipts.messages():
                    inbox += arrived
                if (latest := self.stored()) > stored:
                    stored, moved_at = latest, time.perf_counter()
                elif time.perf_counter() > moved_at + PATIENCE:
                    raise RuntimeError(f"{self._consumer} stopped {wanted - stored} readings short")
            ended, confirmed = time.perf_counter(), 0
            while self._consumer == "fleetlens":
                confirmed += sum(b - a + 1 for _, receipt in inbox for a, b in decode_receipt(receipt).stored)
                if confirmed == traffic.readings:
                    break
                if not select.select([listener], [], [], PATIENCE)[0]:
                    raise RuntimeError(f"only {confirmed} of {traffic.readings} readings were confirmed")
                inbox = receipts.messages()
                ended = time.perf_counter()
        return traffic.readings / (ended - started)

    def check(self) -> None:
        """A rate counts only if the work was done."""
        assert self.ask("SELECT count(*) FROM readings") == self.stored()
        if self._consumer == "fleetlens":
            tallied = self.ask("SELECT sum(a + b + c + d + e + unsure) FROM tallies")
            assert tallied == self.ask("SELECT count(line_id) FROM readings") > 0
            unresolved = self.ask("SELECT count(*) FROM incidents WHERE state = 'open'")
            assert unresolved == self.ask("SELECT count(*) FROM coils WHERE label = 'Down'") > 0


def median_rates(rivals: dict[str, tuple[Bench, Traffic]], rounds: int = 3) -> dict[str, float]:
    """Each rival in turn, round after round, so that a noisy moment hits them alike."""
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, (bench, traffic) in rivals.items():
            rates[name].append(bench.rate(traffic))
            progress(f"{name}: {rates[name][-1]:,.0f} readings/s")
    for bench in {bench for bench, _ in rivals.values()}:
        bench.check()
    return {name: statistics.median(samples) for name, samples in rates.items()}
