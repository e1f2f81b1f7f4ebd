import contextlib
import os
import pty
import termios

import pytest
from gpiozero.pins.mock import MockFactory

from fleetlens_device.emulated.lcd import LcdBus
from fleetlens_device.hardware import lcd
from fleetlens_device.hardware.buttons import GpioButtons, KeyButtons
from fleetlens_device.hardware.lcd import Lcd, printable
from fleetlens_device.settings import UnitSettings
from support.programs import eventually
from support.units import coil, running

ROWS = ("B4 DOWN     RISK", "Turn 150 CW")


@pytest.mark.parametrize("address", [0x27, 0x3F])
def test_the_real_driver_writes_to_a_backpack_at_either_address(address):
    bus = LcdBus(address)
    Lcd(bus).write(ROWS)
    assert bus.rows == ROWS and bus.backlight


def test_only_what_changed_is_written():
    screen = Lcd(bus := LcdBus())
    screen.write(ROWS)
    before = bus.writes
    screen.write(ROWS)
    screen.write((ROWS[0], "Turn 155 CW"))
    assert (bus.rows[1], bus.writes - before) == ("Turn 155 CW", 16)


@pytest.mark.parametrize("good_writes", range(8, 24, 2))
def test_a_bus_error_in_the_middle_of_a_byte_leaves_no_garble(good_writes):
    screen = Lcd(bus := LcdBus())
    screen.write(("", ""))
    bus.writes_until_error = good_writes
    screen.write(ROWS)
    assert "does not answer at 0x27 or 0x3F" in screen.fault
    screen.write(ROWS)
    assert (bus.rows, screen.fault) == (ROWS, None)


def test_names_are_brought_down_to_what_the_panel_can_draw():
    assert printable("Café\n~\\芒") == "Cafe????"


def test_a_dead_lcd_is_reported_while_readings_go_on_and_then_recovers(rig_for, backend):
    rig = rig_for("handheld", picture=coil(180))
    rig.bus.unplugged = True
    with running(rig):
        rig.buttons.press("scan")
        eventually(lambda: backend.readings)
        assert "wires" in backend.heartbeat(lambda beat: beat.lcd_fault).lcd_fault
        rig.bus.unplugged = False
        rig.shows(".*DOWN.*")
        backend.heartbeat(lambda beat: not beat.lcd_fault)


def test_a_panel_blanked_by_a_dip_in_power_comes_back(rig_for, monkeypatch):
    monkeypatch.setattr(lcd, "REFRESH_SECONDS", 0.3)
    rig = rig_for("handheld", picture=coil(0))
    with running(rig):
        rig.shows("UP +OK", "OFFLINE.*")
        rig.bus.lose_power()
        rig.shows("UP +OK", "OFFLINE.*")


def test_grounding_a_pin_presses_its_button():
    pins = MockFactory()
    settings = UnitSettings(unit="u1", kind="handheld", brokers=["mqtt://127.0.0.1"], back_pin=5)
    with contextlib.closing(GpioButtons(settings, pins)) as buttons:
        for number in (17, 5, 27):
            pins.pin(number).drive_low()
        assert [buttons.wait(0) for _ in range(4)] == ["scan", "back", "next", None]


def test_keys_stand_in_for_buttons_and_the_terminal_is_left_as_it_was():
    keyboard, terminal = pty.openpty()
    mode = termios.tcgetattr(terminal)
    with contextlib.closing(KeyButtons(terminal)) as buttons:
        os.write(keyboard, b" xNb")
        assert [buttons.wait(30) for _ in range(3)] == ["scan", "next", "back"]
    assert termios.tcgetattr(terminal) == mode
    os.close(keyboard)
    os.close(terminal)
