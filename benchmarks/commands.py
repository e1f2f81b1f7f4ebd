"""Whole commands as a user times them, start-up included, on small and large inputs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import DATA, Figure
from benchmarks.rivals import SCRIPT, export_paper_network
from fleetlens_core.vocabulary import GRADES, Task
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import Picture, find_pictures, read_picture, write_picture
from fleetlens_models.spiral.geometry import crop_around
from fleetlens_models.training.spiral.machine_scores import circle_of, read_rows
from support.command import Running, exported, fleetlens
from support.videos import write_belt_video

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
            *(against_script(*job) for job in _jobs()),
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


def against_script(task: Task, count: int, kind: str, pictures: list[Picture], rounds: int = 3) -> Figure:
    """Whole processes on all cores, by turns. Doubtful pictures take us longer, so the pictures vary."""
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(count):
            if number < len(pictures):
                write_picture(folder / f"{number}.jpg", pictures[number])
            else:
                os.link(folder / f"{number % len(pictures)}.jpg", folder / f"{number}.jpg")
        script = [sys.executable, "-c", SCRIPT, export_paper_network(task, folder), folder]
        for _ in range(rounds):
            ours.append(_seconds(f"classify {task} .", folder))
            started = time.perf_counter()
            subprocess.run(script, check=True, capture_output=True)
            theirs.append(time.perf_counter() - started)
    seconds, rival = statistics.median(ours), statistics.median(theirs)
    what = f"`classify {task}`, {count:,} {kind}, against a script that runs the paper's network"
    return Figure(
        what, f"{seconds:.2f} s against {rival:.2f} s: {rival / seconds:.1f}x", "2x", rival >= 2 * seconds
    )


def _jobs() -> Iterator[tuple[Task, int, str, list[Picture]]]:
    painted = [paint_coil(seed, 37 * seed % 360, 420) for seed in range(_DIFFERENT)]
    yield "spiral", 6000, "painted crops of 420 pixels", painted
    if (machines := DATA / "spiral-machines").is_dir():
        photo = cache(read_picture)
        rows = (row for row in read_rows(machines) if row["tip_degrees"] != "none")
        crops = (crop_around(photo(machines / row["file"]), circle_of(row)) for row in rows)
        yield "spiral", 3000, "real crops, enlarged to 420 pixels", [_fitted(crop, 420) for crop in crops]
    if (DATA / "mango").is_dir():
        paths = list(find_pictures([DATA / "mango"]))[::5]
        yield "mango", 3000, "photos of 640 pixels", [_fitted(read_picture(path), 640) for path in paths]
    else:
        painted = [paint_mango(seed, GRADES[seed % 5], 640) for seed in range(_DIFFERENT)]
        yield "mango", 3000, "painted fruit of 640 pixels", painted


def _fitted(picture: Picture, longest: int) -> Picture:
    scale = longest / max(picture.shape)
    return cv2.resize(picture, None, fx=scale, fy=scale)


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
