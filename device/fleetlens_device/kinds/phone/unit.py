"""The phone's side of the fleet: its model, its outbox and its link, which is up only while it is in use."""

import threading
import time
from collections.abc import Callable, Sequence
from datetime import tzinfo
from functools import partial
from typing import Self

import msgspec

from fleetlens_broker.address import BrokerAddress
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.status import Heartbeat, Orders
from fleetlens_core.messages.transfer import PictureHeader
from fleetlens_core.scanning.layout import Layout
from fleetlens_core.scanning.review import Review
from fleetlens_core.workers import Workers
from fleetlens_device.clock import Clock, uptime
from fleetlens_device.hardware import vitals
from fleetlens_device.kinds.phone.draft import Draft
from fleetlens_device.kinds.phone.photos import ScannedPhoto, scan_photo
from fleetlens_device.outbox import Outbox
from fleetlens_device.settings import UnitSettings
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.selftest import try_classifier
from fleetlens_device.uplink.connection import Uplink
from fleetlens_device.uplink.downloads import Download, Downloader
from fleetlens_device.uplink.gaps import Gaps
from fleetlens_device.uplink.heartbeats import HeartbeatSender
from fleetlens_device.uplink.pictures import PictureSender
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.locator import CoilLocator

PATIENCE_SECONDS = 15.0
IN_USE_SECONDS = 600.0
PICTURE_MEGABYTES_A_DAY = 500  # one phone process serves every technician


class _ServerClock(Clock):
    """Beside the server the time is known, so readings carry it as it is, even from before this boot."""

    def __init__(self) -> None:
        super().__init__(boot="server")
        self.offset, self.sure = 0.0, True

    def now(self) -> float:
        return time.time()

    def learn(self, backend_now: float, asked_at: float | None = None) -> None:
        pass


class Phone:
    """To the backend it is a handheld, so it is sent published models, and may sleep."""

    def __init__(self, settings: UnitSettings, brokers: Sequence[BrokerAddress]) -> None:
        self._settings, self._broker = settings, brokers[0]
        self._outbox = outbox = Outbox(settings.state_folder, _ServerClock())
        self._models = ModelVersions(settings, CoilClassifier, try_classifier)
        self._locator = CoilLocator(classifier=self._models.judge)
        self._pictures = PictureSender(outbox, lambda: PICTURE_MEGABYTES_A_DAY, lambda: self._uplink.online)
        heartbeats = HeartbeatSender(
            outbox, Gaps(outbox), describe=self._heartbeat, health=lambda: self._models.state, obey=self._obey
        )
        exchanges = (heartbeats, Downloader(outbox.folder / "downloads", self._downloads), self._pictures)
        self._uplink: Uplink = Uplink(settings.unit, brokers, outbox, exchanges)
        self._workers = Workers()
        self._looking = threading.Lock()  # one photo at a time, which bounds the memory
        self._saving = threading.Lock()
        self._has_orders = False
        self._used_at = uptime()

    def __enter__(self) -> Self:
        self._workers.start("uplink", self._uplink.run, self._uplink.wake)
        return self

    def __exit__(self, *_: object) -> None:
        with self._outbox:
            self._workers.__exit__()

    def wake(self) -> None:
        self._used_at = uptime()
        self._uplink.cut.clear()

    def tend(self) -> None:
        """Call it now and then. An unanswered link is soon dropped, as it may be evicting the backend."""
        self._workers.check()
        answered = self._uplink.online
        idle = uptime() > self._used_at + (IN_USE_SECONDS if answered else 2 * PATIENCE_SECONDS)
        if idle and not (self._outbox.held or self._pictures.busy):
            self._uplink.cut.set()

    def await_model(self, seconds: float) -> None:
        """Give the backend so long to name the model that it wants, and to send it."""
        if self._wait(lambda: self._has_orders, seconds):
            self._wait(lambda: not self._downloads(), PATIENCE_SECONDS)

    def look(self, content: bytes, name: str, zone: tzinfo) -> ScannedPhoto:
        with self._looking:
            if self._models.swap():
                self._locator.classifier = self._models.judge
            return scan_photo(content, name, zone, self._locator)

    def save(self, draft: Draft, layout: Layout) -> Review:
        """Store a scan, once however often it is asked, and wait for its receipts."""
        self.wake()
        if not (draft.saved or self._wait(lambda: self._uplink.online, PATIENCE_SECONDS)):
            raise FleetlensError(f"nothing was stored: {self._silence()}")
        with self._saving:
            set_aside = self._outbox.set_aside
            if draft.saved is None:
                draft.saved = self._queue(draft, draft.review(layout))
            if self._wait(lambda: not self._outbox.held, PATIENCE_SECONDS):
                draft.saved.saved = "yes"
            if self._outbox.set_aside > set_aside:
                draft.saved.notes.append(f"The server refused readings: see the unit {self._settings.unit}.")
            return draft.saved

    def await_pictures(self) -> None:
        self._wait(lambda: not self._pictures.busy, PATIENCE_SECONDS)

    def _queue(self, draft: Draft, review: Review) -> Review:
        if not (captures := list(draft.captures(review))):
            raise FleetlensError("nothing was stored: no coil's slot is certain")
        numbered = self._outbox.add(*(reading for reading, _, _ in captures))
        for reading, (_, reason, crop) in zip(numbered, captures, strict=True):
            if reason:
                self._pictures.add(PictureHeader(self._outbox.run, reading, reason), partial(bytes, crop))
        return msgspec.structs.replace(review, saved="waiting", notes=[])

    def _silence(self) -> str:
        broker, advice = (
            self._broker,
            " Scans may need a unit's account: `serve --scan-broker`, `scan --broker`.",
        )
        if self._uplink.refused:
            return f"the broker at {broker} refuses the account, or is not trusted.{advice}"
        return f"no backend answers through {broker}. Is it running?{advice if broker.username else ''}"

    def _wait(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = uptime() + seconds
        while not done():
            self._workers.check()
            if uptime() > deadline:
                return False
            time.sleep(0.005)
        return True

    # The rest runs on the uplink's thread.

    def _obey(self, orders: Orders) -> None:
        self._models.want(orders.model)
        self._has_orders = True

    def _downloads(self) -> list[Download]:
        return [download] if (download := self._models.download()) else []

    def _heartbeat(self, connection: str, beat: int) -> Heartbeat:
        return Heartbeat(
            run=self._outbox.run,
            connection=connection,
            beat=beat,
            kind="handheld",
            interval=self._settings.heartbeat_seconds,
            software=vitals.software(),
            backlog=self._outbox.held,
            set_aside=self._outbox.set_aside,
            model=self._models.state,
        )
