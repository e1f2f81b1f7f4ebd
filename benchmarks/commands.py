"""Whole commands as a user times them, start-up included, on small and large inputs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import DATA, Figure
from benchmarks.rivals import SCRIPT, export_paper_network
from fleetlens_core.vocabulary import GRADES, Task
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import find_pictures, read_picture, write_picture
from support.command import Running, exported, fleetlens
from support.videos import write_belt_video

PICTURES: dict[Task, int] = {"spiral": 6000, "mango": 3000}
_DIFFERENT = 200


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _paint_inputs(folder)

        def timed(what: str, command: str, limit: float | None = None, rounds: int = 7) -> Figure:
            seconds = statistics.median(_seconds(command, folder) for _ in range(rounds))
            return _figure(f"`{command}`{what}", seconds, limit)

        return [
            timed("", "--help", 0.2),
            timed("", "classify spiral coil.jpg", 0.5),
            timed("", "classify mango mango.jpg", 0.5),
            timed(", 12 megapixels", "classify mango mango-large.jpg", 0.5),
            *(against_script(task, count, folder) for task, count in PICTURES.items()),
            timed(", 1280x720", "locate tray.jpg"),
            timed(", 50 megapixels", "locate tray-large.jpg", rounds=3),
            timed(", an hour of 640x480 at 30 frames a second", "count hour.ts", rounds=1),
            _demo(folder / "demo"),
            timed(", on the demo's data", "unit list --data demo"),
        ]


def _paint_inputs(folder: Path) -> None:
    def photo(picture, size):  # with a sensor's noise, which is most of a real file's size
        grain = np.random.default_rng(0).integers(0, 8, (*size[::-1], 3), np.uint8)
        return cv2.add(cv2.resize(picture, size), grain)

    tray, _ = paint_tray(1, [[0, 90, 180, 270, 0]] * 2)
    mango = paint_mango(1, "A", 640)
    pictures = {
        "coil": paint_coil(1, 180, 420),
        "mango": mango,
        "mango-large": photo(mango, (3464, 3464)),
        "tray": tray,
        "tray-large": photo(tray, (9424, 5301)),
    }
    for name, picture in pictures.items():
        write_picture(folder / f"{name}.jpg", picture)
    write_belt_video(folder / "part.ts", seconds=20, rate=30)
    (folder / "hour.ts").write_bytes((folder / "part.ts").read_bytes() * 180)  # this format joins end to end


def against_script(task: Task, count: int, folder: Path, rounds: int = 3) -> Figure:
    """Whole processes on all cores, by turns. Doubtful pictures take us longer, so the pictures vary."""
    kind, pictures = _pictures_for(task)
    (folder / task).mkdir()
    for number in range(count):
        if number < len(pictures):
            write_picture(folder / task / f"{number}.jpg", pictures[number])
        else:
            os.link(folder / task / f"{number % len(pictures)}.jpg", folder / task / f"{number}.jpg")
    script = [sys.executable, "-c", SCRIPT, export_paper_network(task, folder), folder / task]
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(_seconds(f"classify {task} {task}", folder))
        started = time.perf_counter()
        subprocess.run(script, check=True, capture_output=True)
        theirs.append(time.perf_counter() - started)
    seconds, rival = statistics.median(ours), statistics.median(theirs)
    what = f"`classify {task}`, {count:,} {kind}, against a script that runs the paper's network"
    return Figure(
        what, f"{seconds:.2f} s against {rival:.2f} s: {rival / seconds:.1f}x", "2x", rival >= 2 * seconds
    )


def _pictures_for(task: Task) -> tuple[str, list[cv2.typing.MatLike]]:
    if task == "spiral":
        return "painted crops of 420 pixels", [
            paint_coil(seed, 37 * seed % 360, 420) for seed in range(_DIFFERENT)
        ]
    if not (DATA / "mango").is_dir():
        return "painted fruit of 640 pixels", [
            paint_mango(seed, GRADES[seed % 5], 640) for seed in range(_DIFFERENT)
        ]
    photos = [read_picture(path) for path in list(find_pictures([DATA / "mango"]))[::5]]
    scales = [640 / max(photo.shape) for photo in photos]
    return "photos of 640 pixels", [
        cv2.resize(photo, None, fx=by, fy=by) for photo, by in zip(photos, scales, strict=True)
    ]


def _seconds(command: str, folder: Path) -> float:
    started = time.perf_counter()
    fleetlens(*command.split(), cwd=folder)
    return time.perf_counter() - started


def _demo(data: Path) -> Figure:
    started = time.perf_counter()
    with Running("demo", "--port", 0, "--data", data):
        seconds = time.perf_counter() - started
        assert any(row["state"] == "open" for row in exported("incidents", "--data", data))
    return _figure("`demo`, to a live dashboard with an incident", seconds, 30)


def _figure(what: str, seconds: float, limit: float | None) -> Figure:
    return Figure(
        what, f"{seconds:.2f} s", f"{limit} s" if limit else "", seconds <= limit if limit else None
    )
