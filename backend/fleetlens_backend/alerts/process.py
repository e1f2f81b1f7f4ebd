"""The process that talks to the outside, so that a burst of alerts takes no interpreter time from ingest.

It holds no state and never touches the database, so its low priority can keep no writer waiting.
"""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Any

from fleetlens_backend.alerts.channels import Outcome, warm_up

NICENESS = 10

_ENDED = Outcome("The sending process ended.", may_have_arrived=True)


class SendingProcess:
    """Starts when first needed, and again if it has died. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._child: subprocess.Popen[bytes] | None = None
        self._awaited: dict[int, Future[Outcome]] = {}

    def submit(self, send: Callable[..., Outcome], *arguments: object) -> Future[Outcome]:
        """Call a function there, in a thread of its own."""
        answer = Future[Outcome]()
        with self._lock:
            child = self._child = self._child or self._start()
            assert child.stdin
            self._awaited[number := next(self._numbers)] = answer
            with suppress(BrokenPipeError):  # `_listen` answers for a process that has ended
                _write(child.stdin, (number, send, arguments))
        return answer

    def warm_up(self) -> None:
        """Start it now, and not while the first alert waits."""
        self.submit(Outcome).result()

    def close(self) -> None:
        if child := self._child:
            child.kill()
            child.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        # In a group of its own, Ctrl-C does not cut short what it is sending.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
        )
        threading.Thread(target=self._listen, args=(child,), name="outcomes", daemon=True).start()
        return child

    def _listen(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                number, outcome = pickle.load(child.stdout)
                self._awaited.pop(number).set_result(outcome)
        with self._lock, suppress(BrokenPipeError), child:
            self._child = None
            while self._awaited:
                self._awaited.popitem()[1].set_result(_ENDED)


def _write(pipe: IO[bytes], value: object) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()


def _serve() -> None:
    """Until the pipe closes, which it does however the backend ends."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd signals every process of a service at once
    answers, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer

    def run(number: int, send: Callable[..., Outcome], arguments: tuple[Any, ...]) -> None:
        try:
            outcome = send(*arguments)
        except Exception as error:  # its text could quote an address
            outcome = Outcome(f"Sending failed with {type(error).__name__}.")
        with lock, suppress(BrokenPipeError):
            _write(answers, (number, outcome))

    warm_up()
    os.nice(NICENESS)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            threading.Thread(target=run, args=pickle.load(sys.stdin.buffer), daemon=True).start()


if __name__ == "__main__":
    _serve()
