"""From the end of a photo's upload to the scan that the page shows, through a real server."""

import io
import statistics
import tempfile
import time
from pathlib import Path

import cv2
from PIL import Image, ImageCms
from pillow_heif import register_heif_opener

from benchmarks.figures import Figure
from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.layouts import layout_of, save_layout
from fleetlens_core.scanning.calls import Look, Save, ask
from fleetlens_core.scanning.review import Review
from fleetlens_models.painters.coils import paint_tray
from support.command import Running
from support.scanning import scanner_of, upload

ROUNDS = 5
PHOTOS = (("12 MP JPEG", "JPEG", 1), ("12 MP HEIC", "HEIF", 1), ("48 MP JPEG", "JPEG", 2))


def measure(rounds: int = ROUNDS) -> list[Figure]:
    register_heif_opener()
    tips = [[(37 * (10 * tray + place)) % 360 for place in range(10)] for tray in range(6)]
    cabinet = paint_tray(1, tips, (1512, 2016))[0]
    figures = []
    with tempfile.TemporaryDirectory() as folder, Database.in_folder(Path(folder)) as database:
        save_layout(
            database, "VM-1", [[(f"{t}{n}", "right") for n in range(10)] for t in "ABCDEF"], "benchmark"
        )
        with Running("serve", "--data", folder, "--port", 0, "--broker-port", 0, "--metrics", 0) as server:
            url, scanner, saving = server.named("dashboard"), scanner_of(server), []
            for name, kind, scale in PHOTOS:
                content, times = _as_a_phone_writes(cabinet, kind, scale), []
                for _ in range(rounds + 1):  # the first loads the models, as opening the page does
                    started = time.perf_counter()
                    _, scan = upload(url, content, machine="VM-1")
                    layout = layout_of(database, "VM-1")
                    review = ask(scanner, Look(scan, "Operator", layout), Review)
                    times.append(time.perf_counter() - started)
                    ask(scanner, Save(scan, "Operator", layout), Review)
                    saving.append(time.perf_counter() - started - times[-1])
                seconds = statistics.median(times[1:])
                what = f"A {name} of 60 coils: from upload to {len(review.stored)} readings in their slots"
                target = ("under 1 s", seconds < 1) if scale == 1 else ()
                figures.append(Figure(what, f"{seconds:.2f} s", *target))
    return [*figures, Figure("From Save to the last receipt", f"{1000 * statistics.median(saving):.0f} ms")]


def _as_a_phone_writes(picture: cv2.typing.MatLike, kind: str, scale: int) -> bytes:
    """With a sensor's noise, which is what makes a file slow to decode, and with a colour profile."""
    large = cv2.resize(picture, (3024 * scale, 4032 * scale), interpolation=cv2.INTER_CUBIC)
    large = cv2.add(large, cv2.randn(large.copy(), (3, 3, 3), (2, 2, 2)))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    options = {"quality": 92} if kind == "JPEG" else {"quality": 50, "enc_params": {"preset": "ultrafast"}}
    file = io.BytesIO()
    Image.fromarray(large[..., ::-1]).save(file, kind, icc_profile=profile, tile_size=512, **options)
    return file.getvalue()
