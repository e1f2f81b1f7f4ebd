"""Answering the dashboard's calls, and holding the scans that people are in the middle of."""

import contextlib
import socketserver
import threading
import time
from collections.abc import Callable
from datetime import timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fleetlens_core.errors import FleetlensError
from fleetlens_core.scanning.calls import (
    ANSWER_SECONDS,
    MOST_PHOTO_MEGABYTES,
    AddPhoto,
    Call,
    Look,
    Preview,
    Save,
    Wake,
)

if TYPE_CHECKING:
    from fleetlens_device.kinds.phone.draft import Draft
    from fleetlens_device.kinds.phone.unit import Phone

DRAFT_SECONDS = 3600  # since it was last looked at
MOST_DRAFTS = 200  # each holds about 1 MB for each photo

_GONE = "this scan is no longer held; take the photo again"
_decode = msgspec.msgpack.Decoder(Call).decode


class PhoneService(socketserver.ThreadingUnixStreamServer):
    """The phone and its libraries load at the first call, so a server that never scans pays little for it."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: Path, open_phone: Callable[[], "Phone"]) -> None:
        self._open_phone = open_phone
        self._phone: Phone | None = None
        self._opened = contextlib.ExitStack()
        self._drafts: dict[str, tuple[Draft, float]] = {}  # the longest unused first
        self._lock = threading.RLock()
        address.unlink(missing_ok=True)
        super().__init__(str(address), _Handler)

    @property
    def phone(self) -> "Phone":
        with self._lock:
            self._phone = self._phone or self._opened.enter_context(self._open_phone())
            return self._phone

    def wake(self) -> None:
        with contextlib.suppress(FleetlensError):  # whoever sends a photo will be told
            self.phone.wake()

    def answer(self, call: Call) -> object:
        match call:
            case Wake():
                threading.Thread(target=self.wake, daemon=True).start()
                return None
            case AddPhoto():
                return self._add(call)
            case Look(scan, by, layout, correction):
                with self._lock:
                    draft = self._draft(scan, by, layout.machine)
                    if correction:
                        draft.correct(layout, correction)
                    return draft.review(layout)
            case Save(scan, by, layout):
                return self.phone.save(self._draft(scan, by, layout.machine), layout)
            case Preview(scan, by, photo):
                if shown := self._draft(scan, by).photos.get(photo):
                    return shown.preview
                raise FleetlensError(_GONE)

    def service_actions(self) -> None:
        if self._phone:
            self._phone.tend()
        with self._lock:
            for scan, (_, used_at) in list(self._drafts.items()):
                if len(self._drafts) > MOST_DRAFTS or time.monotonic() > used_at + DRAFT_SECONDS:
                    del self._drafts[scan]

    def server_close(self) -> None:
        with self._opened:
            super().server_close()

    def _add(self, call: AddPhoto) -> str:
        from fleetlens_device.kinds.phone.draft import Draft

        draft = self._draft(call.scan, call.by, call.machine) if call.scan else Draft(call.machine, call.by)
        self.phone.wake()
        photo = self.phone.look(call.content, call.name, timezone(timedelta(seconds=call.utc_offset)))
        with self._lock:
            draft.add(photo)
            self._drafts[draft.id] = draft, time.monotonic()
        return draft.id

    def _draft(self, scan: str, by: str, machine: str | None = None) -> "Draft":
        """Only for whoever began it, and only as a scan of that machine."""
        with self._lock:
            draft, _ = self._drafts.get(scan, (None, 0))
            if draft is None or draft.by != by or machine not in (None, draft.machine):
                raise FleetlensError(_GONE)
            del self._drafts[scan]
            self._drafts[scan] = draft, time.monotonic()
            return draft


class _Handler(socketserver.StreamRequestHandler):
    server: PhoneService
    timeout = ANSWER_SECONDS

    def handle(self) -> None:
        try:
            answer = {
                "result": self.server.answer(_decode(self.rfile.read((MOST_PHOTO_MEGABYTES + 1) * 2**20)))
            }
        except (FleetlensError, msgspec.DecodeError) as error:
            answer = {"error": str(error)}
        with contextlib.suppress(BrokenPipeError):  # the caller gave up
            self.wfile.write(msgspec.msgpack.encode(answer))
