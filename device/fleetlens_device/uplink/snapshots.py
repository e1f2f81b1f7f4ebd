"""Sending the camera's whole view, when an operator asks for it."""

from collections.abc import Callable

from fleetlens_core.messages.topics import MAX_SENT_BYTES
from fleetlens_core.messages.transfer import SnapshotHeader, pack
from fleetlens_device.hardware.watched_camera import WatchedCamera
from fleetlens_device.kinds.sizing import fitted
from fleetlens_models.pictures import encode_jpeg

LONGEST_SIDE = 1280
MOST_TRIES = 3


class Snapshots:
    """Orders go on asking until the backend has it, so a snapshot needs no receipt."""

    def __init__(self, camera: WatchedCamera, may_send: Callable[[], bool]) -> None:
        self._camera, self._may_send = camera, may_send
        self._request = self._tries = 0

    def answer(self, request: int) -> bytes | None:
        self._request, self._tries = request, self._tries + 1 if request == self._request else 1
        if self._tries > MOST_TRIES:
            return None
        if not self._may_send():
            return pack(SnapshotHeader(request, "Its budget for pictures is 0, so it sends none"), b"")
        if (frame := self._camera.latest) is None:
            return pack(SnapshotHeader(request, "Its camera gives no picture"), b"")
        side = LONGEST_SIDE // self._tries  # the last may have been too large for the broker
        while len(jpeg := encode_jpeg(fitted(frame.picture, side), 75)) > MAX_SENT_BYTES - 100:
            side = side * 3 // 4
        return pack(SnapshotHeader(request), jpeg)
