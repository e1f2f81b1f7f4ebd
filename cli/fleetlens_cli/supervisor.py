"""Starting the parts of a server, keeping them up, and stopping them together."""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from fleetlens_cli.ports import reachable
from fleetlens_core.errors import FleetlensError
from fleetlens_core.workers import Workers

log = logging.getLogger(__name__)

START_SECONDS = 120
STOP_SECONDS = 15
MOST_RESTARTS, RESTART_WINDOW_SECONDS = 5, 60


Held = TypeVar("Held")

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


@dataclass
class Program:
    """A child process that serves on a port."""

    name: str
    command: Sequence[str]
    host: str = ""
    port: int = 0
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    reload_on: Path | None = None  # it gets SIGHUP when this file is replaced
    socket: Path | None = None  # a Unix socket that it serves on, in place of a port
    advice: str | None = None  # for when it keeps stopping


class _Child:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._starts: deque[float] = deque(maxlen=MOST_RESTARTS)
        self._start()

    def _start(self) -> None:
        self._starts.append(time.monotonic())
        self._loaded = self._file_version()
        self.process = subprocess.Popen(
            self.program.command,
            env=os.environ | dict(self.program.environment),
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C reaches us alone, and we stop things in order
            preexec_fn=_end_with_parent,
        )

    def is_listening(self) -> bool:
        if self.program.socket:
            return self.program.socket.exists()
        try:
            socket.create_connection((reachable(self.program.host), self.program.port), 1).close()
        except OSError:
            return False
        return True

    def tend(self) -> None:
        if (status := self.process.poll()) is not None:
            if (
                len(self._starts) == MOST_RESTARTS
                and time.monotonic() < self._starts[0] + RESTART_WINDOW_SECONDS
            ):
                problem = f"the {self.program.name} keeps stopping; its own messages are above"
                raise FleetlensError(f"{problem}. {self.program.advice}" if self.program.advice else problem)
            log.warning("The %s stopped with status %d; starting it again", self.program.name, status)
            self._start()
        elif (version := self._file_version()) != self._loaded and self.is_listening():
            self._loaded = version
            self.process.send_signal(signal.SIGHUP)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _file_version(self) -> int | None:
        return self.program.reload_on.stat().st_mtime_ns if self.program.reload_on else None


def _end_with_parent() -> None:
    """After kill -9 of the server, an orphan would hold its port and block the next start."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Supervisor:
    """Owns child processes and worker threads. If a worker fails, so does the server, for systemd to restart.

    Use it from the main thread, in a `with` block.
    """

    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._held = ExitStack()
        self.workers = Workers()
        self._signalled = False

    def __enter__(self) -> Self:
        logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
        for package in ("fleetlens_backend", "fleetlens_broker", "fleetlens_cli"):
            logging.getLogger(package).setLevel(logging.INFO)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            self.workers.__exit__()

    def hold(self, resource: AbstractContextManager[Held]) -> Held:
        """Keep something open until the workers have stopped."""
        return self._held.enter_context(resource)

    def launch(self, program: Program) -> None:
        self._children.append(child := _Child(program))
        self._held.callback(child.stop)

    def await_programs(self) -> bool:
        """Wait for every program to listen. False if we were told to stop first."""
        deadline = time.monotonic() + START_SECONDS
        for child in self._children:
            if not self.run_until(lambda: child.is_listening() or time.monotonic() > deadline):  # noqa: B023
                return False
            if time.monotonic() > deadline:
                raise FleetlensError(f"the {child.program.name} did not start in {START_SECONDS} s")
        return True

    def run_until(self, done: Callable[[], bool], every: float = 0.03) -> bool:
        """Keep everything up until `done`. False if we were told to stop first."""
        while not self._signalled:
            self.workers.check()
            if done():
                return True
            for child in self._children:
                child.tend()
            time.sleep(every)
        return False

    def run(self) -> None:
        self.run_until(lambda: False, every=0.2)

    def _on_signal(self, *_: object) -> None:
        self._signalled = True


def run_alone(program: Program, description: str) -> None:
    with Supervisor() as supervisor:
        supervisor.launch(program)
        if supervisor.await_programs():
            print(f"Ready: {description}", flush=True)
            supervisor.run()
