"""The one place where a unit is put together and run."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from fleetlens_core.messages.status import Heartbeat, Orders
from fleetlens_core.messages.topics import Up
from fleetlens_core.workers import Workers
from fleetlens_device.clock import Clock, uptime
from fleetlens_device.emulated.lcd import TerminalLcd
from fleetlens_device.hardware import vitals
from fleetlens_device.hardware.buttons import Buttons, buttons_for
from fleetlens_device.hardware.camera import Camera
from fleetlens_device.hardware.gates import GateOutputs
from fleetlens_device.hardware.lcd import Bus, Display, Lcd
from fleetlens_device.hardware.watched_camera import WatchedCamera, camera_for
from fleetlens_device.kinds import screens
from fleetlens_device.kinds.base import Kind, UnitParts
from fleetlens_device.kinds.calibration import MountedCoil
from fleetlens_device.kinds.handheld import Handheld
from fleetlens_device.kinds.line import Line
from fleetlens_device.kinds.mounted import Mounted
from fleetlens_device.outbox import Outbox
from fleetlens_device.settings import UnitSettings
from fleetlens_device.updates.settings import ServerSettings
from fleetlens_device.uplink.connection import Uplink
from fleetlens_device.uplink.downloads import Download, Downloader
from fleetlens_device.uplink.gaps import Gaps
from fleetlens_device.uplink.heartbeats import HeartbeatSender
from fleetlens_device.uplink.kept_crops import KeptCrops
from fleetlens_device.uplink.pictures import SPARE_BYTES, PictureSender
from fleetlens_device.uplink.snapshots import Snapshots

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5  # the longest that the LCD or a stop waits
STUCK_SECONDS = 120.0  # more than the slowest name look-up and TLS handshake
LOSS_TOLD_SECONDS = 86_400.0
PICTURE_SECONDS = 10.0  # that a finished recording waits for its pictures to go


def bus_for(settings: UnitSettings) -> Bus | int | None:
    """The LCD's bus, the number of a real one, or None for a unit with no LCD."""
    on_trial = sys.stdout.isatty() or settings.recording
    on_a_laptop = on_trial and not Path(f"/dev/i2c-{settings.lcd_port}").exists()
    if settings.lcd == "terminal" or (settings.lcd == "auto" and on_a_laptop):
        return TerminalLcd(settings.lcd_address or 0x27)
    return None if settings.lcd == "none" else settings.lcd_port


class Unit:
    """A handheld, mounted or line unit. Hardware that is not given is opened as the settings say.

    `coils` takes the place of a mounted unit's calibration. `alive` is called often while all is well.
    """

    def __init__(
        self,
        settings: UnitSettings,
        *,
        camera: Camera | None = None,
        bus: Bus | None = None,
        buttons: Buttons | None = None,
        gates: GateOutputs | None = None,
        coils: Sequence[MountedCoil] | None = None,
        clock: Clock | None = None,
        alive: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings = settings
        self.camera, self.bus, self.buttons, self.gates = camera, bus, buttons, gates
        self.coils, self.clock, self.alive = coils, clock, alive
        self.offline = threading.Event()  # set it to cut the unit's link, and clear it to restore it

    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set, or until a recording has ended and its readings are stored."""
        with contextlib.ExitStack() as opened:
            _Run(self, opened).work_until(stop)


class _Run:
    """A unit from one start to one stop."""

    def __init__(self, unit: Unit, opened: contextlib.ExitStack) -> None:
        self._settings = settings = unit.settings
        self._alive = unit.alive
        self._started = uptime()
        self._lot: str | None = None
        self._lot_changed_at = 0.0
        self._ordered_on = ""  # the connection that brought the last orders
        self._camera = opened.enter_context(
            contextlib.closing(WatchedCamera(unit.camera or camera_for(settings), settings))
        )
        self._outbox = outbox = opened.enter_context(Outbox(settings.state_folder, unit.clock))
        self._server_settings = server_settings = ServerSettings(settings)
        self._gaps = Gaps(outbox)
        self._pictures = PictureSender(
            outbox, lambda: server_settings.picture_megabytes_a_day, self._is_online
        )
        self._crops = KeptCrops(outbox, self._pictures)
        opened.callback(self._crops.save, everything=True)
        self._snapshots = Snapshots(self._camera, lambda: server_settings.picture_megabytes_a_day > 0)
        self._downloader = Downloader(outbox.folder / "downloads", self._downloads)
        heartbeats = HeartbeatSender(
            outbox, self._gaps, describe=self._heartbeat, health=self._health, obey=self._obey
        )
        exchanges = (heartbeats, self._downloader, self._pictures)
        self._uplink = Uplink(
            settings.unit,
            settings.addresses(),
            outbox,
            exchanges,
            cut=unit.offline,
            on_receipt=self._crops.settle,
        )
        parts = UnitParts(
            settings,
            self._camera,
            outbox,
            server_settings,
            self._pictures,
            self._crops,
            self._gaps,
            self._sync_row,
            self._is_online,
        )
        self._kind: Kind
        if settings.kind == "handheld":
            buttons = unit.buttons or opened.enter_context(contextlib.closing(self._own_buttons()))
            self._kind = Handheld(parts, buttons)
        elif settings.kind == "mounted":
            self._kind = Mounted(parts, unit.coils)
        elif settings.gates:
            gates = unit.gates or opened.enter_context(contextlib.closing(GateOutputs(settings)))
            self._kind = Line(parts, gates)
        else:
            self._kind = Line(parts)
        bus = unit.bus or bus_for(settings)
        lcd = None if bus is None else Lcd(bus, settings.lcd_address)
        self._display = Display(lcd, bus.draw if isinstance(bus, TerminalLcd) else None)

    def work_until(self, stop: threading.Event) -> None:
        with Workers() as workers:
            workers.start("uplink", self._uplink.run, self._uplink.wake)
            workers.start("display", self._display.run, self._display.wake)
            for job in self._kind.helpers:
                workers.start(job.__qualname__, job)
            try:
                self._watch(stop, workers)
            finally:
                self._kind.finish(orderly=stop.is_set() or self._camera.ended)
            if self._camera.ended:
                self._deliver(stop, workers)
            else:
                self._sign_off()

    def _watch(self, stop: threading.Event, workers: Workers) -> None:
        kind = self._kind
        look_at = update_at = uptime()
        self._alive()
        while not (stop.is_set() or self._camera.ended):
            if (now := uptime()) >= look_at:
                look_at = max(look_at + kind.period, now + kind.period / 2)
                kind.look()
            if now >= update_at:
                update_at = now + TICK_SECONDS / 2
                kind.update_model()
                self._crops.save()
                self._check_threads(workers)
            self._display.show(kind.rows())
            kind.wait(stop, min(look_at - uptime(), TICK_SECONDS))
            self._display.show(kind.rows())

    def _deliver(self, stop: threading.Event, workers: Workers) -> None:
        """After a recording, stay until its readings have their receipts."""
        log.info("The recording has ended; the unit stops once its readings are stored")
        leave_at = uptime() + PICTURE_SECONDS
        while not stop.wait(0.05):
            self._check_threads(workers)
            held = self._outbox.held
            self._display.show(self._kind.rows())
            if held:
                leave_at = uptime() + PICTURE_SECONDS
            elif not (self._pictures.busy or self._gaps) or uptime() > leave_at:
                return

    def _sign_off(self) -> None:
        """Give the last readings a moment to go, and leave no text that could pass for a live one."""
        leave_at = uptime() + TICK_SECONDS
        while self._outbox.held and self._uplink.online and uptime() < leave_at:
            time.sleep(0.02)
        self._display.show(("STOPPED", f"{self._outbox.held} held"))

    def _check_threads(self, workers: Workers) -> None:
        workers.check()
        if uptime() < self._uplink.turned_at + STUCK_SECONDS:
            self._alive()

    def _own_buttons(self) -> Buttons:
        return Buttons() if self._camera.device.source == "stills" else buttons_for(self._settings)

    def _is_online(self) -> bool:
        return self._uplink.online

    def _sync_row(self) -> str:
        return screens.sync_row(self._outbox.held, online=self._uplink.online, refused=self._uplink.refused)

    # The rest runs on the uplink's thread.

    def _obey(self, orders: Orders) -> None:
        self._server_settings.wanted = orders.settings
        if orders.lot != self._lot:
            self._lot, self._lot_changed_at = orders.lot, uptime()
        late, self._ordered_on = self._ordered_on != self._uplink.connection, self._uplink.connection
        # The lot comes first, so that no model slips in under an open one.
        self._kind.hear_lot(orders.lot, any_maturity=orders.any_maturity, late=late)
        self._kind.models.want(orders.model)
        if orders.snapshot and (snapshot := self._snapshots.answer(orders.snapshot)):
            self._uplink.send(Up.SNAPSHOTS, snapshot)
        if self._outbox.loss and uptime() > self._started + LOSS_TOLD_SECONDS:
            self._outbox.forget_loss()

    def _downloads(self) -> list[Download]:
        return [each for each in (self._server_settings.download(), self._kind.models.download()) if each]

    def _health(self) -> Hashable:
        # A lot's report is provisional until a heartbeat says that the unit has caught up past its end.
        caught_up = self._synced_until() > self._lot_changed_at if self._settings.kind == "line" else True
        faults = (self._camera.fault or self._kind.fault, self._display.fault, *self._warnings())
        versions = (self._kind.models.state, self._server_settings.sha256)
        return faults, versions, bool(self._gaps), self._outbox.clock.sure, caught_up and self._lot_changed_at

    def _synced_until(self) -> float:
        saved_until = self._kind.saved_until(
            uptime()
        )  # first, as a reading may move on to the outbox meanwhile
        return min(saved_until, self._outbox.held_since())

    def _warnings(self) -> list[str]:
        disk_error = self._outbox.disk_error
        warnings = (
            disk_error and f"Readings are not being saved: {disk_error}",
            self._outbox.loss,
            self._downloader.disk_error,
            self._server_settings.warning,
            self._kind.models.warning,
            *self._camera.device.warnings,
            *self._kind.warnings,
        )
        return [_sentence(warning) for warning in warnings if isinstance(warning, str) and warning]

    def _heartbeat(self, connection: str, beat: int) -> Heartbeat:
        settings, outbox = self._settings, self._outbox
        fault, free = self._camera.fault or self._kind.fault, vitals.free_bytes(outbox.folder)
        nearly_full = free is not None and free < SPARE_BYTES and not outbox.disk_error
        return Heartbeat(
            run=outbox.run,
            connection=connection,
            beat=beat,
            kind=settings.kind,
            interval=self._server_settings.heartbeat_seconds,
            software=vitals.software(),
            machine=settings.machine,
            route=settings.route,
            line=settings.line,
            camera_fault=_sentence(fault.sentence) if fault else None,
            lcd_fault=self._display.fault,
            warnings=self._warnings() + (["The disk is nearly full"] if nearly_full else []),
            lcd=list(self._display.rows),
            backlog=outbox.held,
            set_aside=outbox.set_aside,
            synced_until=outbox.unix_time(outbox.run, self._synced_until()) if outbox.clock.sure else None,
            celsius=vitals.celsius(),
            free_bytes=free,
            model=self._kind.models.state,
            settings=self._server_settings.sha256,
        )


def _sentence(text: str) -> str:
    """Within a heartbeat's limits, even where it holds a file name that is not text."""
    return text.encode(errors="replace").decode().replace("\0", "")[:300]
