"""The 16x2 LCD behind its PCF8574 backpack, through RPLCD."""

import contextlib
import logging
import threading
import unicodedata
from collections.abc import Callable, Sequence
from typing import Protocol

from RPLCD.i2c import CharLCD
from smbus2 import SMBus

from fleetlens_device.clock import uptime

log = logging.getLogger(__name__)

WIDTH = 16
ADDRESSES = (0x27, 0x3F)  # a PCF8574, then a PCF8574A
RETRY_SECONDS = 1.0
REFRESH_SECONDS = 60.0  # a dip in power blanks the panel and raises no error

Rows = tuple[str, str]


class Bus(Protocol):
    def write_byte(self, address: int, value: int, /) -> None: ...

    def close(self) -> None: ...


def printable(text: str) -> str:
    """Text in the characters that both of the common character ROMs draw alike."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return "".join(letter if " " <= letter <= "}" and letter != "\\" else "?" for letter in letters)


class _Driver(CharLCD):  # type: ignore[misc]
    def __init__(self, bus: Bus, address: int) -> None:
        self.bus = bus
        super().__init__("PCF8574", address, cols=WIDTH, rows=2, charmap="A00", auto_linebreaks=False)

    def _init_connection(self) -> None:
        """The bus is open already."""


class Lcd:
    """Writes on the caller's thread. A failure is noted in `fault`, and the next write starts afresh."""

    def __init__(self, bus: Bus | int, address: int | None = None) -> None:
        """`bus` is an open bus, or the number of one in /dev."""
        self.fault: str | None = None
        self.address: int | None = None  # where it answered
        self._bus = bus
        self._addresses: Sequence[int] = ADDRESSES if address is None else (address,)
        self._opened: Bus | None = None
        self._driver: _Driver | None = None
        self._shown = ["", ""]

    def write(self, rows: Rows, *, afresh: bool = False) -> None:
        try:
            if afresh or self._driver is None:
                self._driver, self._shown = self._start(), [" " * WIDTH] * 2
            for row, text in enumerate(rows):
                self._write_row(self._driver, row, text.ljust(WIDTH))
        except OSError as error:
            # The panel may now be half a byte out of step, which only a new start mends.
            self.close()
            fault = self._explain(error)
            if fault != self.fault:
                log.warning("%s", fault)
            self.fault = fault
        else:
            self.fault = None

    def close(self) -> None:
        if self._opened is not None:
            with contextlib.suppress(OSError):
                self._opened.close()
        self._opened = self._driver = None

    def _start(self) -> _Driver:
        if self._opened is None:
            self._opened = SMBus(self._bus) if isinstance(self._bus, int) else self._bus
        for address in self._addresses[:-1]:
            with contextlib.suppress(OSError):
                return self._start_at(self._opened, address)
        return self._start_at(self._opened, self._addresses[-1])

    def _start_at(self, bus: Bus, address: int) -> _Driver:
        driver = _Driver(bus, address)
        self.address = address
        return driver

    def _write_row(self, driver: _Driver, row: int, text: str) -> None:
        # RPLCD spends as much on skipping a character as on writing it, so only the changed span goes.
        changed = [column for column in range(WIDTH) if text[column] != self._shown[row][column]]
        if changed:
            driver.cursor_pos = (row, changed[0])
            driver.write_string(text[changed[0] : changed[-1] + 1])
            self._shown[row] = text

    def _explain(self, error: OSError) -> str:
        if isinstance(error, FileNotFoundError):
            return f"There is no /dev/i2c-{self._bus} for the LCD: turn I2C on with raspi-config"
        if isinstance(error, PermissionError):
            return f"This user may not open /dev/i2c-{self._bus} for the LCD: add it to the group i2c"
        places = " or ".join(f"0x{address:02X}" for address in self._addresses)
        return f"The LCD does not answer at {places}: check its four wires"


class Display:
    """Keeps an LCD showing the latest text, from a thread of its own so that a slow bus costs no frames."""

    def __init__(self, lcd: Lcd | None, on_written: Callable[[], None] | None = None) -> None:
        self.rows: Rows = ("", "")
        self._asked: Rows = ("", "")
        self._lcd = lcd
        self._on_written = on_written
        self._changed = threading.Event()

    @property
    def fault(self) -> str | None:
        return self._lcd.fault if self._lcd else None

    def show(self, rows: Rows) -> None:
        if rows != self._asked:
            top, bottom = (printable(row)[:WIDTH].rstrip() for row in rows)
            self._asked, self.rows = rows, (top, bottom)
            self._changed.set()

    def wake(self) -> None:
        self._changed.set()

    def run(self, stop: threading.Event) -> None:
        """Write until `stop` is set and `wake` is called. The last text is always written."""
        refresh_at, stopping = uptime() + REFRESH_SECONDS, False
        while not stopping:
            self._changed.wait(RETRY_SECONDS if self.fault else max(refresh_at - uptime(), 0))
            self._changed.clear()
            stopping = stop.is_set()
            if afresh := uptime() >= refresh_at:
                refresh_at = uptime() + REFRESH_SECONDS
            if self._lcd:
                self._lcd.write(self.rows, afresh=afresh)
            if self._on_written:
                self._on_written()
            stop.wait(0.1)  # the liquid crystal is no quicker
        if self._lcd:
            self._lcd.close()
