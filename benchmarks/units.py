"""A unit's start time, memory and CPU. Each unit is a process of its own, talking through Mosquitto."""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure

FRAMES = 100_000
WEEK = 7 * 86_400 * 2  # readings, at two fruit a second day and night
KINDS = ("handheld", "mounted", "line")
TIPS = [[0, 90, 0, 270, 0], [0, 0, 180, 0, 0]]


def measure() -> list[Figure]:
    from support.servers import Mosquitto
    from support.units import StandIn

    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(name) as broker,
        StandIn(broker.address) as backend,
    ):
        folder = Path(name)
        _paint(folder)
        return [
            *_starts(folder, broker.url, backend),
            _idle_cpu(folder, broker.url, backend),
            *_peaks(folder, broker.url, backend),
            _growth(folder, broker.url),
            *_week(folder, broker.url, backend),
        ]


def _starts(folder: Path, url: str, backend: Any) -> Iterator[Figure]:
    for kind in KINDS:
        file = _unit_file(folder, url, kind, camera="mango.jpg" if kind == "line" else "coil.jpg")
        seconds = statistics.median(_seconds_to_store(file, backend) for _ in range(3))
        what = f"`unit run` to its first stored reading, {kind}"
        yield Figure(what, f"{seconds:.2f} s", "under 1 s", seconds < 1)


def _seconds_to_store(file: Path, backend: Any) -> float:
    before, started = len(backend.stored), time.perf_counter()
    with _process("fleetlens_cli", "unit", "run", file):
        _until(lambda: len(backend.stored) > before)
        return time.perf_counter() - started


def _idle_cpu(folder: Path, url: str, backend: Any) -> Figure:
    backend.stored.clear()
    with _process("benchmarks.units", _unit_file(folder, url, "mounted"), "still") as unit:
        _until(lambda: len(backend.stored) >= 10)
        before, started = sum(unit.cpu_times()[:2]), time.perf_counter()
        time.sleep(20)  # two rounds of its rechecks
        share = (sum(unit.cpu_times()[:2]) - before) / (time.perf_counter() - started)
    what = "Mounted unit on ten still coils, 1280x720, decoding each frame's JPEG"
    return Figure(what, f"{share:.1%} of a core", "under 2%", share < 0.02)


def _peaks(folder: Path, url: str, backend: Any) -> Iterator[Figure]:
    import msgspec

    from fleetlens_core.messages.status import CoilPlan, FleetSettings, MachinePlan, task_of
    from fleetlens_models.runtime import shipped_path

    route = FleetSettings(machines=[MachinePlan(f"VM-{n}", ["Down"], [CoilPlan("A1")]) for n in range(50)])
    backend.settings = backend.offer(msgspec.json.encode(route))
    for kind in KINDS:
        backend.stored.clear()
        # A field that ONNX ignores gives the shipped model another hash.
        backend.model = new = backend.offer(shipped_path(task_of(kind)).read_bytes() + b"\xf8\x7f\x01")
        with _process("benchmarks.units", _unit_file(folder, url, kind, still_seconds=0.5), "busy") as unit:
            backend.heartbeat(lambda beat, new=new: beat.model.sha256 == new.sha256)
            _until(lambda: len(backend.stored) >= 5)
            status = Path(f"/proc/{unit.pid}/status").read_text()
        megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        what = f"Peak memory, {kind}, at work and through a model swap"
        yield Figure(what, f"{megabytes:.0f} MB", "under 150 MB", megabytes < 150)
    backend.model = backend.settings = None


def _growth(folder: Path, url: str) -> Figure:
    quick = {"frames_per_second": 100_000, "still_seconds": 0.01, "heartbeat_seconds": 1}
    file = _unit_file(folder, url, "mounted", name="soak", **quick)
    command = [sys.executable, "-m", "benchmarks.units", file, "soak"]
    early, late = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
    what = f"Memory after 10,000 and {FRAMES:,} frames, mounted, two coils that change every 200 frames"
    return Figure(what, f"{early:.1f} MB, then {late:.1f} MB", "flat", late - early < 2)


def _week(folder: Path, url: str, backend: Any) -> Iterator[Figure]:
    from fleetlens_core.messages.readings import MangoReading
    from fleetlens_device.clock import uptime
    from fleetlens_device.outbox import Outbox

    fruit = MangoReading(seq=0, at=uptime(), label="A", confidence=0.931, line="Line 1", model="mango-3fa1")
    with Outbox(folder / "week.state") as outbox:
        for _ in range(WEEK // 8640):
            outbox.add(*[fruit] * 8640)
    megabytes = (folder / "week.state" / "outbox.db").stat().st_size / 1e6
    backend.heartbeats.clear()
    backend.stored.clear()
    started = time.perf_counter()
    with _process(
        "fleetlens_cli", "unit", "run", _unit_file(folder, url, "line", "week", camera="mango.jpg")
    ) as unit:
        _until(lambda: backend.heartbeats)
        seconds = time.perf_counter() - started
        _until(lambda: len(backend.stored) > 50_000)
        memory = unit.memory_info().rss / 1e6
    what = f"holding a week at two fruit a second ({WEEK:,} readings, {megabytes:.0f} MB on disk)"
    yield Figure(f"Start to first heartbeat, {what}", f"{seconds:.2f} s", "under 1 s", seconds < 1)
    yield Figure("Memory while sending that week", f"{memory:.0f} MB", "under 150 MB", memory < 150)


def _paint(folder: Path) -> None:
    from fleetlens_device.kinds.calibration import Calibration, name_coils, suggested_names
    from fleetlens_models.painters.belt import PaintedBelt
    from fleetlens_models.painters.coils import paint_coil, paint_tray
    from fleetlens_models.painters.fruit import paint_mango
    from fleetlens_models.pictures import write_picture

    write_picture(folder / "coil.jpg", paint_coil(1, 180))
    write_picture(folder / "mango.jpg", paint_mango(1, "A"))
    belt = PaintedBelt(1, 4)
    for frame in range(90):
        write_picture(folder / "line" / f"{frame:02}.jpg", belt.frame(frame / 30))
    views = {
        "handheld": [paint_tray(1, [[180]])],
        "mounted": [paint_tray(1, TIPS)],
        "soak": [paint_tray(1, [[tip, 0]], (480, 270)) for tip in (0, 180)],
    }
    for name, trays in views.items():
        for number, (picture, _) in enumerate(trays):
            write_picture(folder / name / f"{number}.jpg", picture)
        picture, circles = trays[0]
        Calibration.of(picture, name_coils(circles, suggested_names(circles))).save(folder / f"{name}.state")


def _unit_file(folder: Path, url: str, kind: str, name: str = "", **settings: object) -> Path:
    name = name or kind
    keys = {
        "unit": name,
        "kind": kind,
        "brokers": [url],
        "machine": "VM-1",
        "line": "Line 1",
        "lcd": "terminal",
    }
    file = folder / f"{name}.toml"
    file.write_text("".join(f"{key} = {value!r}\n" for key, value in (keys | settings).items()))
    return file


@contextlib.contextmanager
def _process(module: str, *arguments: object) -> Iterator[Any]:
    import psutil

    command = [sys.executable, "-m", module, *map(str, arguments)]
    with psutil.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as unit:
        try:
            yield unit
        finally:
            unit.terminate()


def _until(check: Any) -> None:
    from support.programs import eventually

    eventually(check, 120)


def _be_a_unit(file: Path, job: str) -> None:
    """Run a unit on a camera that plays JPEG frames round and round, as a USB camera sends them."""
    from fleetlens_device.commands.unit import spare_threads

    spare_threads()

    import cv2
    import numpy as np

    from fleetlens_device.emulated.buttons import EmulatedButtons
    from fleetlens_device.emulated.camera import SceneCamera
    from fleetlens_device.settings import load_settings
    from fleetlens_device.unit import Unit

    settings, stop, buttons, count = (
        load_settings(file),
        threading.Event(),
        EmulatedButtons(),
        itertools.count(),
    )
    frames = [np.fromfile(path, np.uint8) for path in sorted((file.parent / settings.unit).iterdir())]
    decoded = [cv2.imdecode(frame, cv2.IMREAD_COLOR) for frame in frames] if job == "soak" else []

    def play(seconds: float) -> Any:
        number = next(count)
        if settings.kind == "handheld" and number % 3 == 2:
            buttons.press("scan")
        return cv2.imdecode(frames[number % len(frames)], cv2.IMREAD_COLOR)

    def soak(seconds: float) -> Any:
        if (number := next(count)) in (10_000, FRAMES):
            print(
                int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6,
                file=report,
            )
        if number == FRAMES:
            stop.set()
        return decoded[number // 200 % 2]

    report, camera = sys.stdout, SceneCamera(soak, 1e6) if job == "soak" else SceneCamera(play)
    with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
        Unit(settings, camera=camera, buttons=buttons).run(stop)


if __name__ == "__main__":
    _be_a_unit(Path(sys.argv[1]), sys.argv[2])
