"""Pixels to predictions: the coil and mango models, their painters and their training."""

import os

# Both libraries read these once, as they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", "120000000")
