"""Threads that stop together, and that carry a failure to their owner."""

import threading
import time
from collections.abc import Callable
from typing import Self

JOIN_SECONDS = 20.0

Job = Callable[[threading.Event], object]  # runs until it is done, or until its event is set


class Workers:
    """When a job fails, the others are stopped. Leaving the `with` block waits for them, then raises it."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._wakes: list[Callable[[], object]] = []
        self._failure: BaseException | None = None

    def start(self, name: str, job: Job, wake: Callable[[], object] = lambda: None) -> None:
        """`wake` ends a wait of the job's that the event would not."""
        self._threads.append(threading.Thread(target=self._run, args=(job,), name=name, daemon=True))
        self._wakes.append(wake)
        self._threads[-1].start()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        for wake in self._wakes:
            wake()
        deadline = time.monotonic() + JOIN_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self.check()
        if stuck := [thread.name for thread in self._threads if thread.is_alive()]:
            raise RuntimeError(f"the {stuck[0]} thread would not stop")

    def _run(self, job: Job) -> None:
        try:
            job(self.stop)
        except BaseException as error:
            self._failure = self._failure or error
            self.stop.set()
