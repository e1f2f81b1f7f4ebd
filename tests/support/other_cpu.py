"""Run the same units with this Python and with another, and compare their readings. See .ci/check-arm."""

import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from fleetlens_device.kinds.scale import Scale
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.pictures import write_picture
from support.servers import Mosquitto
from support.units import StandIn

CAMERAS = {"handheld": "coils", "mounted": "tray.png", "line": "belt.avi"}
SIZE = (320, 240)
TOLERANCES = {"confidence": 0.02, "tip_degrees": 1, "length_mm": 2, "width_mm": 2}
EXACT = ("label", "slot", "maturity", "appearance")


def paint(folder):
    for tip in range(0, 360, 30):
        write_picture(folder / "coils" / f"{tip:03}.jpg", paint_coil(tip, tip))
    write_picture(folder / "tray.png", paint_tray(1, [[0, 180, 90]], (640, 360))[0])
    belt = PaintedBelt(1, 4, SIZE)
    video = cv2.VideoWriter(str(folder / "belt.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 15, SIZE)
    for frame in range(60):
        video.write(belt.frame(frame / 15))
    video.release()


def readings_of(python, kind, folder, broker, backend, *, check):
    file = folder / f"{kind}-{'other' if check else 'own'}.toml"
    keys = {"unit": kind, "kind": kind, "brokers": [broker.url], "camera": CAMERAS[kind], "lcd": "terminal"}
    keys |= {"machine": "VM-1", "line": "Line 1", "state": file.stem}
    file.write_text("".join(f"{key} = {value!r}\n" for key, value in keys.items()))
    (folder / file.stem).mkdir()
    Scale(2, SIZE).save(folder / file.stem)
    backend.stored.clear()
    unit, limits = [*python, "-m", "fleetlens_cli", "unit"], {"timeout": 900, "stdin": subprocess.DEVNULL}
    if check:
        subprocess.run([*unit, "check", file], check=True, **limits)
    subprocess.run([*unit, "run", file], check=True, stdout=subprocess.DEVNULL, **limits)
    return backend.readings


def compare(folder, other):
    paint(folder)
    subprocess.run([*other, "-c", "import platform as p; print(p.machine(), p.python_version())"], check=True)
    with Mosquitto(folder) as broker, StandIn(broker.address) as backend:
        for kind in CAMERAS:
            ours = readings_of([sys.executable], kind, folder, broker, backend, check=False)
            theirs = readings_of(other, kind, folder, broker, backend, check=True)
            assert ours
            for our, their in zip(ours, theirs, strict=True):
                for field, tolerance in (dict.fromkeys(EXACT, 0) | TOLERANCES).items():
                    expected = pytest.approx(getattr(our, field, None), abs=tolerance)
                    assert getattr(their, field, None) == expected, (our, their)
            print(f"{kind}: all {len(ours)} readings agree", flush=True)


if __name__ == "__main__":
    compare(Path(sys.argv[1]), sys.argv[2:])
