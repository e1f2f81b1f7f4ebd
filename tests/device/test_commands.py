import configparser
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import gpiozero
import pytest
from gpiozero.pins.mock import MockFactory

from fleetlens_core.errors import FleetlensError
from fleetlens_device import checks
from fleetlens_device.commands.unit import calibrate, check
from fleetlens_device.kinds.calibration import Calibration
from fleetlens_device.outbox import Outbox
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.painters.coils import paint_tray
from fleetlens_models.pictures import read_picture, write_picture
from support.programs import eventually
from support.units import coil

SERVER_LIBRARIES = {"sqlalchemy", "alembic", "streamlit", "apprise", "amqtt", "torch", "cryptography"}


@pytest.fixture(autouse=True)
def _leave_the_process_alone(monkeypatch):
    monkeypatch.setattr("fleetlens_device.commands.unit._prepare", lambda level: None)


@pytest.fixture
def unit_file(tmp_path, mosquitto):
    def write(kind="handheld", camera="pictures", lcd="terminal", more=""):
        path = tmp_path / "unit.toml"
        path.write_text(
            f'unit = "u1"\nkind = "{kind}"\nbrokers = ["{mosquitto.url}"]\nmachine = "VM-014"\nline = "L"\n'
            f'camera = "{camera}"\nlcd = "{lcd}"\n{more}'
        )
        return path

    write_picture(tmp_path / "pictures" / "1.png", coil(180))
    return write


@pytest.fixture(scope="module")
def trays(tmp_path_factory):
    path = tmp_path_factory.mktemp("trays") / "trays.png"
    write_picture(path, paint_tray(1, [[0, 90, 0], [0, 180, 0]], (640, 600))[0])
    return path


def test_unit_run_draws_the_lcd_delivers_its_folder_and_loads_no_server_library(unit_file, backend):
    command = [sys.executable, "-X", "importtime", "-m", "fleetlens_cli", "unit", "run", unit_file()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.returncode == 0 and "|Saved DOWN  RISK|" in result.stdout
    assert [reading.label for reading in backend.readings] == ["Down"]
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "onnxruntime" in loaded and not loaded & SERVER_LIBRARIES


def test_under_systemd_it_says_ready_feeds_the_watchdog_and_stops_in_good_order(unit_file, backend, tmp_path):
    file = unit_file("line", camera="/dev/v4l/by-id/not-plugged-in", lcd="none")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "n"))
        systemd.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "200000"}
        with subprocess.Popen(
            [sys.executable, "-m", "fleetlens_cli", "unit", "run", file], env=environment
        ) as unit:
            try:
                assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
                assert "not-plugged-in" in backend.heartbeat(lambda beat: beat.camera_fault).camera_fault
            finally:
                unit.send_signal(signal.SIGTERM)
    assert unit.returncode == 0 and eventually(lambda: backend.farewells)[0].clean


def test_the_service_file_restarts_a_unit_for_ever():
    service = configparser.ConfigParser(interpolation=None)
    service.read(Path(__file__).parents[2] / "deploy" / "fleetlens-unit.service")
    assert (service["Service"]["Type"], service["Service"]["Restart"]) == ("notify", "always")
    assert service["Service"]["WatchdogSec"] and service["Unit"]["StartLimitIntervalSec"] == "0"


@pytest.mark.parametrize("kind", ["handheld", "line"])
def test_check_passes_a_sound_unit_and_notes_a_slow_clock(unit_file, backend, capsys, monkeypatch, kind):
    slow = SimpleNamespace(**vars(time) | {"time": lambda: time.time() - 14 * 86_400})
    monkeypatch.setattr(checks, "time", slow)
    check(unit_file(kind))
    report = " ".join(capsys.readouterr().out.split())
    for expected in ("ok camera 224x224", "ok LCD", " ms a ", "ok backend", "note clock 14 days slow"):
        assert expected in report
    assert not backend.readings


def test_check_reports_each_part_as_json(unit_file, backend, capsys):
    check(unit_file(), as_json=True)
    findings = {each["part"]: each for each in map(json.loads, capsys.readouterr().out.splitlines())}
    assert (findings["camera"]["outcome"], findings["backend"]["outcome"]) == ("ok", "ok")
    assert "224x224" in findings["camera"]["detail"]


def test_check_says_how_to_mend_each_part(unit_file, mosquitto, capsys, monkeypatch):
    monkeypatch.setattr(checks, "ANSWER_SECONDS", 0.5)
    file = unit_file("mounted", camera="/dev/v4l/by-id/not-plugged-in", lcd="i2c", more="lcd_port = 250")
    for cure in ("no backend answers: start fleetlens serve", "Check the network"):
        with pytest.raises(SystemExit, match="1"):
            check(file)
        report = capsys.readouterr().out
        assert report.count("FAIL") == 4
        assert all(words in report for words in ("unplugged", "raspi-config", "unit calibrate", cure))
        mosquitto.kill()


def test_check_fails_a_password_that_others_can_read(unit_file, backend, capsys):
    file = unit_file()
    file.write_text(file.read_text().replace("mqtt://", "mqtt://u1:hunter2@"))
    file.chmod(0o644)
    with pytest.raises(SystemExit):
        check(file)
    report = capsys.readouterr().out
    assert "chmod 600" in report and "hunter2" not in report


def test_check_will_not_disturb_a_running_unit(unit_file, tmp_path):
    with Outbox(tmp_path / "u1.state"), pytest.raises(FleetlensError, match="another unit is running"):
        check(unit_file())


def test_calibrate_names_the_coils_and_saves_a_picture(unit_file, trays, tmp_path, capsys):
    calibrate(unit_file("mounted", camera=trays), names="10, 11 Left,11,-,010,B2")
    coils = Calibration.load(tmp_path / "u1.state").coils
    named = [(coil.slot, coil.side) for coil in coils]
    assert named == [("10", "right"), ("11", "left"), ("11", "right"), ("010", "right"), ("B2", "right")]
    assert read_picture(tmp_path / "u1.state" / "calibration.jpg").shape == (600, 640, 3)
    assert "11 left Left 11 Up 010 Down" in " ".join(capsys.readouterr().out.split())


def test_in_a_terminal_calibrate_asks_until_the_names_are_sound(unit_file, trays, tmp_path, monkeypatch):
    answers = iter(["", "A1", "", "", "", "", "A1 left", "", "", "", "", ""])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr("builtins.input", lambda prompt: next(answers))
    calibrate(unit_file("mounted", camera=trays))
    slots = [coil.slot for coil in Calibration.load(tmp_path / "u1.state").coils]
    assert slots == ["A1", "A1", "A3", "B1", "B2", "B3"]


def test_a_wrong_count_of_names_saves_nothing(unit_file, trays, tmp_path):
    with pytest.raises(FleetlensError, match="6 coils in view and 2 names"):
        calibrate(unit_file("mounted", camera=trays), names="A1,A2")
    assert not (tmp_path / "u1.state" / "calibration.json").exists()


def test_a_line_is_calibrated_and_then_check_pulses_each_gate_and_saves_the_view(
    unit_file, backend, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(checks, "BETWEEN_GATES_SECONDS", 0)
    monkeypatch.setattr(gpiozero.Device, "pin_factory", pins := MockFactory())
    belt = PaintedBelt(1, 0).frame(0)
    belt[200:300, 100:400] = 240
    write_picture(tmp_path / "card.png", belt)
    gates = "".join(
        f"[[gates]]\ngrade = '{grade}'\npin = {pin}\ndistance_mm = 600\n"
        for grade, pin in (("C", 5), ("Unsure", 6))
    )
    file = unit_file("line", camera="card.png", more=gates)
    with pytest.raises(FleetlensError, match="--length-mm"):
        calibrate(file)
    calibrate(file, length_mm=150)
    check(file, snapshot=tmp_path / "view.png")
    assert "ok calibration a pixel is 0.500 mm ok gates" in " ".join(capsys.readouterr().out.split())
    for pin in (5, 6):
        assert [change.state for change in pins.pin(pin).states] == [False, True, False]
    assert (read_picture(tmp_path / "view.png") == belt).all()
