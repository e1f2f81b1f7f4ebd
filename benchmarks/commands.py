"""Whole commands as a user times them, start-up included, on small and large inputs."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import Figure
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import write_picture
from support.command import Running, exported, fleetlens
from support.videos import write_belt_video

MANY = 10_000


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
            timed(f", {MANY:,} pictures", "classify spiral coils", rounds=1),
            timed(f", {MANY:,} pictures", "classify mango mangoes", rounds=1),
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
    for one, many in (("coil", "coils"), ("mango", "mangoes")):
        (folder / many).mkdir()
        for number in range(MANY):
            os.link(folder / f"{one}.jpg", folder / many / f"{number}.jpg")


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
