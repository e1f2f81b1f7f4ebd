"""A painted belt as a video file."""

import cv2

from fleetlens_models.painters.belt import PaintedBelt


def write_belt_video(path, seconds, rate=15):
    """Returns the belt, which knows what passed."""
    belt = PaintedBelt(1, 2)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, (640, 480))
    for frame in range(seconds * rate):
        video.write(belt.frame(frame / rate))
    video.release()
    return belt
