import functools

import pytest

from fleetlens_device.hardware import lcd, watched_camera
from fleetlens_device.kinds import line, screens
from fleetlens_device.uplink import window
from support.units import Rig, StandIn


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(watched_camera, "REOPEN_SECONDS", 0.05)
    monkeypatch.setattr(lcd, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(line, "SAVE_SECONDS", 0.1)
    monkeypatch.setattr(screens, "PAGE_SECONDS", 0.3)


@pytest.fixture
def backend(mosquitto, monkeypatch):
    monkeypatch.setattr(window, "SPREAD_SECONDS", 0.1)
    monkeypatch.setattr(window, "PATIENCE_SECONDS", 0.2)
    with StandIn(mosquitto.address) as stand_in:
        yield stand_in


@pytest.fixture
def rig_for(tmp_path, mosquitto):
    return functools.partial(Rig, tmp_path / "state", mosquitto.url)
