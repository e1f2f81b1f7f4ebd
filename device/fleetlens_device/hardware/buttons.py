"""A handheld's three buttons: on GPIO pins, or as keys in a terminal."""

import contextlib
import functools
import logging
import os
import queue
import select
import sys
import termios
import threading
import tty
import warnings
from typing import Any, Literal, get_args

from fleetlens_device.settings import UnitSettings

log = logging.getLogger(__name__)

Button = Literal["scan", "next", "back"]
BUTTONS: tuple[Button, ...] = get_args(Button)
KEYS: dict[str, Button] = {" ": "scan", "\n": "scan", "s": "scan", "n": "next", "b": "back"}


class Buttons:
    """Presses waiting to be acted on. Any thread may press."""

    def __init__(self) -> None:
        self.fault: str | None = None
        self._presses: queue.Queue[Button] = queue.Queue(32)

    def press(self, name: Button) -> None:
        if name not in BUTTONS:
            raise ValueError(f"the buttons are {', '.join(BUTTONS)}")
        try:
            self._presses.put_nowait(name)
        except queue.Full:
            log.warning("A press of %s came too fast, and was dropped", name)

    def wait(self, seconds: float) -> Button | None:
        try:
            return self._presses.get(timeout=max(seconds, 0))
        except queue.Empty:
            return None

    def close(self) -> None:
        pass


class GpioButtons(Buttons):
    """Each button joins its pin to ground."""

    def __init__(self, settings: UnitSettings, pin_factory: Any = None) -> None:
        import gpiozero

        super().__init__()
        self._open = contextlib.ExitStack()
        pins = (settings.scan_pin, settings.next_pin, settings.back_pin)
        try:
            with warnings.catch_warnings(action="ignore"):  # one for each GPIO library that it tries
                for name, pin in zip(BUTTONS, pins, strict=True):
                    button = gpiozero.Button(pin, bounce_time=0.02, pin_factory=pin_factory)
                    self._open.enter_context(button).when_pressed = functools.partial(self.press, name)
        except Exception as error:  # each GPIO library has errors of its own
            self.close()
            self.fault = f"The buttons do not work ({error}): install python3-lgpio, and join the group gpio"

    def close(self) -> None:
        self._open.close()


class KeyButtons(Buttons):
    """Space scans, N is next and B is back."""

    def __init__(self, terminal: int) -> None:
        super().__init__()
        self._terminal = terminal
        self._mode = termios.tcgetattr(terminal)
        self._closed = threading.Event()
        tty.setcbreak(terminal)
        self._reader = threading.Thread(target=self._read, name="keys", daemon=True)
        self._reader.start()

    def close(self) -> None:
        self._closed.set()
        self._reader.join(2)
        with contextlib.suppress(termios.error):
            termios.tcsetattr(self._terminal, termios.TCSADRAIN, self._mode)

    def _read(self) -> None:
        with contextlib.suppress(OSError):  # the terminal has gone
            while not self._closed.is_set():
                if select.select([self._terminal], [], [], 0.2)[0]:
                    if not (key := os.read(self._terminal, 1)):
                        return
                    if name := KEYS.get(chr(key[0]).lower()):
                        self.press(name)


def buttons_for(settings: UnitSettings) -> Buttons:
    buttons = GpioButtons(settings)
    if buttons.fault and sys.stdin and sys.stdin.isatty():
        log.info("No GPIO here, so the buttons are keys: Space scans, N is next, B is back")
        return KeyButtons(sys.stdin.fileno())
    if buttons.fault:
        log.warning("%s", buttons.fault)
    return buttons
