import re
from pathlib import Path

import msgspec
import pytest

from fleetlens_core.errors import FleetlensError
from fleetlens_device.settings import UnitSettings, load_settings

BASE = 'unit = "u1"\nkind = "handheld"\nbrokers = ["mqtt://u1:hunter2@127.0.0.1:1883"]\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "unit.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "unit.toml")

    return write_and_load


def test_paths_start_from_the_files_own_folder(load, tmp_path):
    settings = load(BASE + 'camera = "crops"')
    assert (settings.recording, settings.state_folder) == (tmp_path / "crops", tmp_path / "u1.state")
    assert load(BASE + 'camera = "/dev/v4l/by-id/unplugged-now"').recording is None


def test_a_file_as_people_type_it_means_the_same(load):
    clean = BASE + 'camera = 1\nrotate = 180\nlcd_address = 0x3F\nresolution = [640, 480]\nroute = "7"'
    typed = (
        'unit = "u1"\r\nkind = "Handheld"\r\n\r\n'
        'brokers = " mqtt://u1:hunter2@127.0.0.1:1883"\r\ncamera = "1"\r\n'
        'rotate = "180"\r\nlcd_address = "0x3f"\r\nresolution = "640 x 480"\r\nroute =\xa07\r\n'
    )
    assert load(typed, "utf-8-sig") == load(clean)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (BASE + "Rotation = 180", "'Rotation' is not a setting; did you mean rotate?"),
        (BASE + "rotate = 45", "rotate: use one of 0, 90, 180, 270"),
        (BASE + "heartbeat_seconds = -1", "heartbeat_seconds: Expected `float` > 0"),
        (BASE + "still_seconds = nan", "still_seconds: "),
        (BASE + "lcd_address = 27", "lcd_address: .*0x27"),
        (BASE + "next_pin = 17", "scan_pin, next_pin and back_pin must differ"),
        (BASE + "camera = usb", "camera: .*line 4"),
        (BASE + "[camera]\nrotate = 180", "camera: "),
        (BASE.replace("handheld", "mounted"), "machine: name the one"),
        (BASE.replace('unit = "u1"', ""), "it needs the key `unit`"),
        (BASE.replace('"u1"', '"u 1"'), "'u 1' cannot name a unit"),
        (BASE.replace("mqtt:", "http:"), "brokers: a broker address looks like"),
        (BASE.replace('"]', "]"), "brokers: "),
    ],
)
def test_a_mistake_is_named_and_the_password_is_not(load, text, complaint):
    with pytest.raises(FleetlensError, match=f"unit.toml: {complaint}") as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "units.md").read_text()
    keys = {field.name for field in msgspec.structs.fields(UnitSettings)}
    assert keys <= set(re.findall(r"`(\w+)`", manual))


def test_a_client_certificate_is_looked_for_beside_the_file_and_tried_at_once(tmp_path):
    file = tmp_path / "unit.toml"
    file.write_text("unit='u1'\nkind='handheld'\nbrokers=['mqtts://127.0.0.1']\nclient_certificate='u1.pem'")
    with pytest.raises(FleetlensError, match=re.escape(str(tmp_path / "u1.pem"))):
        load_settings(file)
