"""An I2C bus with an HD44780 LCD on it, behind a PCF8574. The real RPLCD driver writes to it."""

import errno
import logging
import sys

from fleetlens_device.hardware.lcd import WIDTH, Rows

_DATA, _ENABLE, _BACKLIGHT = 0x01, 0x04, 0x08
_SECOND_ROW = 0x40


class LcdBus:
    """Set `unplugged`, or `writes_until_error`, to break it."""

    def __init__(self, address: int = 0x27) -> None:
        self.address = address
        self.unplugged = False
        self.writes_until_error: int | None = None  # then one write fails
        self.writes = 0
        self.lose_power()

    @property
    def rows(self) -> Rows:
        """What a person would read, without trailing spaces."""
        cells = bytes(self._cells) if self._lit else b""
        top, bottom = (cells[start : start + WIDTH].decode("latin-1").rstrip() for start in (0, _SECOND_ROW))
        return top, bottom

    @property
    def backlight(self) -> bool:
        return bool(self._pins & _BACKLIGHT)

    def lose_power(self) -> None:
        """Return to the state at power-on, as after a dip in the supply."""
        self._cells = bytearray(b" " * 128)
        self._cursor: int | None = 0  # None while data goes to the glyph memory
        self._pins = 0
        self._lit = False
        self._eight_bit = True
        self._high: int | None = None  # the first half of a byte

    def write_byte(self, address: int, value: int) -> None:
        glitch = self.writes_until_error == 0
        if self.writes_until_error is not None:
            self.writes_until_error = None if glitch else self.writes_until_error - 1
        if glitch or self.unplugged or address != self.address:
            raise OSError(errno.EIO, "Input/output error")
        self.writes += 1
        before, self._pins = self._pins, value
        if before & _ENABLE and not value & _ENABLE:
            self._latch(before & 0xF0, bool(before & _DATA))

    def close(self) -> None:
        pass

    def _latch(self, nibble: int, is_data: bool) -> None:
        if self._eight_bit:
            byte = nibble
        elif self._high is None:
            self._high = nibble
            return
        else:
            byte, self._high = self._high | nibble >> 4, None
        if not is_data:
            self._obey(byte)
        elif self._cursor is not None:
            self._cells[self._cursor] = byte
            self._cursor = (self._cursor + 1) % len(self._cells)

    def _obey(self, instruction: int) -> None:
        match instruction.bit_length():  # the highest set bit picks the instruction
            case 8:
                self._cursor = instruction & 0x7F
            case 7:
                self._cursor = None
            case 6:
                self._eight_bit = bool(instruction & 0x10)
            case 4:
                self._lit = bool(instruction & 0x04)
            case 2:
                self._cursor = 0
            case 1:
                self._cells, self._cursor = bytearray(b" " * 128), 0


class TerminalLcd(LcdBus):
    """The same bus, drawn as a box of text whenever `draw` finds it changed."""

    def __init__(self, address: int = 0x27) -> None:
        super().__init__(address)
        self._drawn: Rows | None = None
        self._log = _LogWatcher()

    def draw(self) -> None:
        if (rows := self.rows) == self._drawn:
            return
        logging.getLogger().addHandler(self._log)
        # The new box covers the old, unless a log line has come between them.
        in_place = self._drawn is not None and not self._log.spoke and sys.stdout.isatty()
        self._drawn, self._log.spoke = rows, False
        edge = f"+{'-' * WIDTH}+"
        box = "\n".join([edge, *(f"|{row:{WIDTH}}|" for row in rows), edge])
        print(f"\r\x1b[4A{box}" if in_place else box, flush=True)

    def close(self) -> None:
        logging.getLogger().removeHandler(self._log)


class _LogWatcher(logging.Handler):
    spoke = False

    def emit(self, record: logging.LogRecord) -> None:
        self.spoke = True
