"""Fetching a file from the backend chunk by chunk, and carrying on after a cut or a restart."""

import contextlib
import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from fleetlens_core.backoff import Backoff
from fleetlens_core.messages.topics import Down, Up
from fleetlens_core.messages.transfer import FilePart, FileRef, unpack
from fleetlens_device.uplink.exchange import Send


class Download(NamedTuple):
    """A file that the unit lacks. After either callback it must no longer be wanted."""

    file: FileRef
    arrived: Callable[[Path], None]  # whole, and true to its hash
    failed: Callable[[str], None]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Downloader:
    channel = Down.CHUNKS

    def __init__(self, folder: Path, wanted: Callable[[], Sequence[Download]]) -> None:
        """`wanted` lists the most urgent first."""
        self.disk_error: str | None = None
        self._folder = folder
        self._wanted = wanted
        self._asked: FilePart | None = None
        self._retry = Backoff(2, 300)
        self._spoilt: str | None = None  # a file that has come wrong once

    def connected(self, now: float, connection: str) -> None:
        self._retry.reset()

    def step(self, now: float, send: Send) -> float:
        if not (wanted := self._wanted()):
            self.disk_error = None
            return math.inf
        download = wanted[0]
        sha256 = download.file.sha256
        if self._asked and self._asked.sha256 != sha256:
            self._retry.reset()
        if now >= self._retry.due:
            self._retry.tried(now)
            self._asked = FilePart(sha256, 0)
            try:
                self._advance(download, wanted, send)
            except OSError as error:
                self.disk_error = f"An update cannot be saved: {error.strerror}"
        return self._retry.due

    def receive(self, now: float, payload: bytes) -> bool:
        part, chunk = unpack(payload, FilePart)
        download = next((each for each in self._wanted() if each.file.sha256 == part.sha256), None)
        if part != self._asked or download is None:
            return False
        self._asked = None
        try:
            if chunk:
                with self._path_of(download).open("ab") as file:
                    file.write(chunk)
            else:
                self._reject(download, f"it ends after {part.offset} of its {download.file.size} bytes")
        except OSError as error:
            self.disk_error = f"An update cannot be saved: {error.strerror}"
        else:
            self.disk_error = None
            self._retry.reset()
        return True

    def _advance(self, download: Download, wanted: Sequence[Download], send: Send) -> None:
        path = self._path_of(download)
        if not path.exists():
            self._folder.mkdir(exist_ok=True)
            self._tidy(wanted)
            path.touch()
        if (have := path.stat().st_size) < download.file.size:
            self._asked = FilePart(download.file.sha256, have)
            send(Up.FETCH, msgspec.json.encode(self._asked))
            return
        self._asked = None
        if sha256_of(path) == download.file.sha256:
            download.arrived(path)
            path.unlink(missing_ok=True)
        else:
            self._reject(download, "it does not match its SHA-256 hash")
        self._retry.reset()

    def _reject(self, download: Download, reason: str) -> None:
        # A power cut may have spoilt the part on this disk, so start afresh once before blaming the file.
        self._path_of(download).unlink()
        if self._spoilt == download.file.sha256:
            download.failed(reason)
        self._spoilt = download.file.sha256

    def _tidy(self, wanted: Sequence[Download]) -> None:
        for path in set(self._folder.glob("*.part")) - set(map(self._path_of, wanted)):
            with contextlib.suppress(OSError):
                path.unlink()

    def _path_of(self, download: Download) -> Path:
        return self._folder / f"{download.file.sha256}.part"
