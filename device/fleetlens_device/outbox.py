"""Readings on disk, from the moment they are taken until the backend's receipt."""

import contextlib
import logging
import math
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.readings import Batch, Reading
from fleetlens_device.clock import Clock
from fleetlens_device.outbox_file import Change, DiskError, OutboxFile

log = logging.getLogger(__name__)

RUNS_KEPT = 100  # beyond those with readings, since waiting pictures and gaps need their run's clock

Note = TypeVar("Note")
_decode: Callable[[bytes], Reading] = msgspec.json.Decoder(Reading).decode


@dataclass
class _Run:
    id: int
    name: str
    boot: str
    offset: float
    sure: bool
    held: int = 0
    confirmed: int = 0  # the last seq with a receipt, known here even if a full disk keeps its row

    def unix_time(self, at: float) -> float:
        return round(max(at + self.offset, 0), 3)

    def dated(self, reading: Reading) -> Reading:
        return msgspec.structs.replace(reading, at=self.unix_time(reading.at), time_unsure=not self.sure)


class Outbox:
    """A queue that any thread may use. Opening it starts a new run.

    Readings go in with `at` in uptime and any `seq`, and come out numbered and in Unix time.
    """

    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        self.folder = folder
        self.clock = clock or Clock()
        self.run = secrets.token_hex(8)
        self.on_add: Callable[[], None] = lambda: None
        self.disk_error: DiskError | None = None  # why the latest readings were not saved
        self._lock = threading.RLock()
        self._seq = 0
        self._runs: dict[str, _Run] = {}  # oldest first
        self._notes: dict[str, bytes] = {}
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise FleetlensError(f"state: cannot make {folder} ({error.strerror})") from error
        self._file = OutboxFile(folder / "outbox.db")
        with self._guarded():
            self._load()

    @property
    def held(self) -> int:
        """How many readings have no receipt yet."""
        return sum(run.held for run in self._runs.values())

    def add(self, *readings: Reading, notes: Mapping[str, object] | None = None) -> list[Reading]:
        """Save readings, and any notes with them, and return them numbered. Raises DiskError."""
        with self._guarded():
            run = self._runs[self.run]
            numbered = [
                msgspec.structs.replace(reading, seq=seq)
                for seq, reading in enumerate(readings, self._seq + 1)
            ]
            rows = [(run.id, reading.seq, msgspec.json.encode(reading)) for reading in numbered]
            changes = [("INSERT INTO readings VALUES (?, ?, ?)", rows), self._noting(notes or {})]
            try:
                self._file.write(*changes, *([] if self._seq else [_saving(run)]), durable=True)
            except DiskError as error:
                if not self.disk_error:
                    log.error("Readings are not being saved: %s", error)
                self.disk_error = error
                raise
            self.disk_error = None
            self._seq += len(rows)
            run.held += len(rows)
        self.on_add()
        return numbered

    def oldest(self, most: int) -> Batch | None:
        """The next readings to send, all from one run."""
        with self._guarded():
            for run in self._runs.values():
                while run.held:
                    if readings := self._read(run, most):
                        return Batch(run.name, readings)
        return None

    def held_since(self) -> float:
        """When the oldest waiting reading was taken, as an uptime of this boot."""
        batch = self.oldest(1)
        return batch.readings[0].at - self._runs[self.run].offset if batch else math.inf

    def confirm(self, batch: Batch, rejected: Mapping[int, str] | None = None) -> None:
        """Let go of a batch from `oldest`. `rejected` gives the reason for each seq that was not stored."""
        with self._guarded():
            for reading in batch.readings:
                if rejected and reading.seq in rejected:
                    self._set_aside(batch.run, reading, rejected[reading.seq])
            self._release(self._runs[batch.run], batch.readings[-1].seq, len(batch.readings))

    def learn_time(self, backend_now: float, asked_at: float | None = None) -> None:
        """As `Clock.learn`, and put right what this boot has saved so far."""
        with self._guarded():
            self.clock.learn(backend_now, asked_at)
            run = self._runs[self.run]
            first, drift = not run.sure, abs(run.offset - self.clock.offset)
            if first or drift > 0.05:
                self._set_clocks()
                self._write_if_possible(_saving(*self._runs.values()), durable=first)

    def unix_time(self, run_name: str, at: float) -> float | None:
        """An uptime of that run as Unix time, or None if the run is forgotten."""
        run = self._runs.get(run_name)
        return run.unix_time(at) if run else None

    def dated(self, run_name: str, reading: Reading) -> Reading | None:
        """A reading from `add` as the backend is to see it."""
        run = self._runs.get(run_name)
        return run.dated(reading) if run else None

    def recall(self, name: str, kind: type[Note], default: Note) -> Note:
        """A note that this run or an earlier one left."""
        try:
            return msgspec.json.decode(self._notes[name], type=kind)
        except (KeyError, TypeError, msgspec.DecodeError):
            return default

    def remember(self, name: str, value: object) -> None:
        with self._guarded():
            self._write_if_possible(self._noting({name: value}))

    @property
    def set_aside(self) -> int:
        return self.recall("set aside", int, 0)

    @property
    def loss(self) -> str:
        """What to tell people about a damaged file, until `forget_loss`."""
        return self.recall("loss", str, "")

    def forget_loss(self) -> None:
        self.remember("loss", "")

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                if aside := self._file.damaged:
                    self._file.damaged = None
                    self._recover(aside)

    def _load(self) -> None:
        self._notes = dict(self._file.read("SELECT name, body FROM notes"))
        runs = [_Run(*row) for row in self._file.read("SELECT * FROM runs ORDER BY id")]
        self._count(runs)
        for run in runs:
            if run.boot == self.clock.boot:
                self.clock.offset, self.clock.sure = run.offset, bool(run.sure)
        spent = {run.id for run in runs[:-RUNS_KEPT] if not run.held}
        self._write_if_possible(("DELETE FROM runs WHERE id = ?", [(number,) for number in spent]))
        (highest,) = self._file.read("SELECT max(run) FROM readings")[0]
        number = max([highest or 0, *(run.id for run in runs)]) + 1
        runs.append(_Run(number, self.run, self.clock.boot, self.clock.offset, self.clock.sure))
        self._runs = {run.name: run for run in runs if run.id not in spent}

    def _count(self, runs: list[_Run]) -> None:
        # A run's readings are numbered without a break, so a week of them need not be counted one by one.
        span = """SELECT (SELECT max(seq) FROM readings WHERE run = ?1)
                       - (SELECT min(seq) FROM readings WHERE run = ?1 AND seq > ?2) + 1"""
        for run in runs:
            run.held = self._file.read(span, run.id, run.confirmed)[0][0] or 0

    def _recover(self, aside: Path) -> None:
        counts = "SELECT count(*) FROM readings WHERE run = ? AND seq > ?"
        for run in self._runs.values():
            run.held = self._file.read(counts, run.id, run.confirmed)[0][0]
        loss = (
            f"The outbox was damaged and set aside as {aside.name}."
            f" {self.held} waiting readings were recovered; any others are lost."
        )
        self._write_if_possible(_saving(*self._runs.values()), self._noting({"loss": loss}), durable=True)

    def _read(self, run: _Run, most: int) -> list[Reading]:
        query = "SELECT seq, body FROM readings WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?"
        rows = self._file.read(query, run.id, run.confirmed, most)
        if not rows:
            run.held = 0
        readings: list[Reading] = []
        for seq, body in rows:
            try:
                readings.append(run.dated(_decode(body)))
            except (TypeError, ValueError) as error:
                if not readings:
                    self._set_aside(run.name, repr(body), f"unreadable on the unit's disk: {error}")
                    self._release(run, seq, 1)
                break
        return readings

    def _release(self, run: _Run, last_seq: int, count: int) -> None:
        run.confirmed, run.held = last_seq, max(run.held - count, 0)
        self._write_if_possible(("DELETE FROM readings WHERE run = ? AND seq <= ?", [(run.id, last_seq)]))

    def _set_aside(self, run_name: str, reading: object, reason: str) -> None:
        entry = msgspec.json.encode({"run": run_name, "reason": reason, "reading": reading})
        log.warning("A reading is set aside: %s", entry.decode())
        with contextlib.suppress(OSError), (self.folder / "set-aside.jsonl").open("ab") as file:
            file.write(entry + b"\n")
        self.remember("set aside", self.set_aside + 1)

    def _set_clocks(self) -> None:
        """Date this boot's runs, and keep each boot that never learnt the time before the one after it."""
        last_row = "SELECT body FROM readings WHERE run = ? ORDER BY seq DESC LIMIT 1"
        boot, offset = self.clock.boot, self.clock.offset
        for run in reversed(self._runs.values()):
            if run.boot == self.clock.boot:
                run.offset, run.sure = self.clock.offset, True
            elif run.sure:
                boot, offset = run.boot, run.offset
            elif run.held:
                if run.boot != boot:
                    with contextlib.suppress(IndexError, TypeError, ValueError, DiskError):
                        last = _decode(self._file.read(last_row, run.id)[0][0])
                        boot, offset = run.boot, min(run.offset, offset - last.at)
                run.offset = offset

    def _noting(self, notes: Mapping[str, object]) -> Change:
        encoded = {name: msgspec.json.encode(value) for name, value in notes.items()}
        self._notes |= encoded
        return "REPLACE INTO notes VALUES (?, ?)", list(encoded.items())

    def _write_if_possible(self, *changes: Change, durable: bool = False) -> None:
        # A full disk must not stop the sending, which is what frees it. At worst a reading is sent twice.
        with contextlib.suppress(DiskError):
            self._file.write(*changes, durable=durable)


def _saving(*runs: _Run) -> Change:
    return "REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", [
        (run.id, run.name, run.boot, run.offset, run.sure) for run in runs
    ]
