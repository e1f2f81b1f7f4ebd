"""A unit's helper threads. One that dies takes the unit down, so that systemd starts it afresh."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Self

JOIN_SECONDS = 10.0


class Crew:
    def __init__(
        self, name: str, jobs: Sequence[Callable[[threading.Event], None]], wake: Sequence[Callable[[], None]]
    ) -> None:
        """Each job runs until its event is set. `wake` ends their waits."""
        self._stop = threading.Event()
        self._wake = wake
        self._failure: Exception | None = None
        self._threads = [
            threading.Thread(target=self._run, args=(job,), name=f"{name} {job.__qualname__}", daemon=True)
            for job in jobs
        ]

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for wake in self._wake:
            wake()
        deadline = time.monotonic() + JOIN_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _run(self, job: Callable[[threading.Event], None]) -> None:
        try:
            job(self._stop)
        except Exception as error:
            self._failure = error
