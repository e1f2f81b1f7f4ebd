"""Keeping the interpreter and the database busy at once: one group is written while the next is drafted."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, chain
from typing import NamedTuple

from fleetlens_backend.ingest.intake import Draft, Intake, Outcome, Payloads

LARGE_BYTES = 128 * 1024  # a smaller group is answered sooner without a second thread


class _Flight(NamedTuple):
    payloads_by_unit: Payloads
    started: float
    written: Future[Outcome]


class Pipeline:
    """Groups are answered in order, on the owner's thread. Overlapping is only ever a short cut:
    if it fails for any reason, the same messages go through `Intake.take`.
    """

    def __init__(
        self, intake: Intake, answer: Callable[[Outcome, float], None], on_landed: Callable[[], None]
    ) -> None:
        """`answer` also gets the seconds taken. `on_landed` says, from another thread, to call `drain`."""
        self._intake, self._answer, self._on_landed = intake, answer, on_landed
        self._writer = ThreadPoolExecutor(1, "writer")
        self._ready: tuple[Draft, float] | None = None  # with the time that it was begun
        self._flight: _Flight | None = None

    @property
    def has_landed(self) -> bool:
        return self._flight is not None and self._flight.written.done()

    def put(self, payloads_by_unit: Payloads) -> None:
        """A large group then waits for `start`. Until then the owner's own writes wait for nothing."""
        self.start()
        started = time.monotonic()
        sizes = accumulate(map(len, chain.from_iterable(payloads_by_unit.values())))
        if all(size < LARGE_BYTES for size in sizes):
            self.drain()
            self._take(payloads_by_unit, started)
            return
        try:
            draft = self._intake.draft(payloads_by_unit)
        except Exception:
            try:
                self.drain()
            finally:
                self._intake.forget()
            raise
        if not self.drain():
            self._take(payloads_by_unit, started)
        elif draft.uncached and not self._intake.look_up(draft):
            self._answer(self._intake.finish(draft), time.monotonic() - started)
        else:
            self._ready = draft, started

    def start(self) -> None:
        if self._ready:
            (draft, started), self._ready = self._ready, None
            written = self._writer.submit(self._intake.write, draft)
            self._flight = _Flight(draft.payloads_by_unit, started, written)
            written.add_done_callback(lambda _: self._on_landed())

    def drain(self) -> bool:
        """Wait for the group being written, and answer it. False if drafts made meanwhile are void."""
        self.start()
        flight, self._flight = self._flight, None
        if flight is None:
            return True
        if flight.written.exception() is None:
            self._answer(flight.written.result(), time.monotonic() - flight.started)
            return True
        self._intake.forget()
        self._take(flight.payloads_by_unit, flight.started)
        return False

    def close(self) -> None:
        self._writer.shutdown()

    def _take(self, payloads_by_unit: Payloads, started: float) -> None:
        self._answer(self._intake.take(payloads_by_unit), time.monotonic() - started)
