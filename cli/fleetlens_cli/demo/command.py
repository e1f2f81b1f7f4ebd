"""`fleetlens demo`."""

import contextlib
import tempfile
from pathlib import Path

from fleetlens_core.errors import FleetlensError
from fleetlens_device.commands.unit import spare_threads


def demo(*, port: int = 8501, photos: Path | None = None, data: Path | None = None) -> None:
    """Run a server and a small simulated fleet until Ctrl-C. It alerts nobody outside itself.

    Parameters
    ----------
    port
        The dashboard's port.
    photos
        A folder of mango photos, one fruit each on a plain background, to ride the belts.
    data
        A new folder to keep the demo's data in. Default: a temporary one.
    """
    spare_threads()

    from fleetlens_cli.demo.run import run_demo
    from fleetlens_models.pictures import find_pictures

    if data and data.exists() and (not data.is_dir() or any(data.iterdir())):
        raise FleetlensError(f"{data} is not empty; the demo makes up its readings, so it needs a new folder")
    fruit = list(find_pictures([photos])) if photos and photos.is_dir() else []
    if photos and not fruit:
        raise FleetlensError(f"--photos: {photos} is not a folder with pictures in it")
    with (
        contextlib.nullcontext(data)
        if data
        else tempfile.TemporaryDirectory(prefix="fleetlens-demo-") as folder
    ):
        run_demo(Path(folder), port, fruit)
