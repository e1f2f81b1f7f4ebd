"""How long `fleetlens model train` takes on a few hundred pictures of coils, from start to exit."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure
from fleetlens_core.vocabulary import placement_at
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.pictures import write_picture

PICTURES = 300


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PICTURES):
            tip = number * 37 % 360
            path = Path(folder, "coils", placement_at(tip), f"coil{number // 4}__{number}.jpg")
            write_picture(path, paint_coil(number // 4, tip))
        started = time.perf_counter()
        command = [sys.executable, "-m", "fleetlens_cli", "model", "train", "coils"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
    return [
        Figure(f"`model train` on {PICTURES} coil pictures", f"{seconds:.0f} s", "under 180 s", seconds < 180)
    ]
