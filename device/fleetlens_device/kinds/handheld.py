"""The unit that a technician carries: choose a machine, then press once for each coil."""

import math
import threading
from collections.abc import Callable

from fleetlens_core.risk import short_advice
from fleetlens_core.vocabulary import UNSURE, Side
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.buttons import Button, Buttons
from fleetlens_device.hardware.camera import Frame
from fleetlens_device.hardware.lcd import Rows
from fleetlens_device.kinds import screens
from fleetlens_device.kinds.aim import read_qr
from fleetlens_device.kinds.base import Capture, Kind, UnitParts, coil_reading
from fleetlens_device.kinds.motion import Stillness
from fleetlens_device.kinds.round import Round, machine_on_label
from fleetlens_device.outbox_file import DiskError
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.selftest import try_classifier
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.aim import Aim, filling, is_crop
from fleetlens_models.spiral.classifier import CoilAnswer, CoilClassifier
from fleetlens_models.spiral.geometry import crop_around

IN_USE_SECONDS = 60.0  # after this long without a press, a dark lens is only a unit in its bag
NOTICE_SECONDS = 3.0
SECOND_LOOK_SECONDS = 5.0  # at a view that has not changed

_Notice = tuple[str, Callable[[], list[str]]]  # a top row, and the bottom rows that take turns under it


class Handheld(Kind):
    def __init__(self, parts: UnitParts, buttons: Buttons) -> None:
        self.models: ModelVersions[CoilClassifier] = ModelVersions(
            parts.settings, CoilClassifier, try_classifier
        )
        self.period = 1 / (parts.settings.frames_per_second or 5)
        self.warnings = [buttons.fault] if buttons.fault else []
        self._parts = parts
        self._buttons = buttons
        self._round = Round()
        self._aim = Aim(self.models.judge)
        self._stillness = Stillness()
        self._live: CoilAnswer | None = None
        self._looked_at = self._pressed_at = self._notice_ends = -math.inf
        self._shown_at = uptime()
        self._notice: _Notice | None = None
        self._label = ""  # the QR code last acted on, while it stays in view
        self._first_machine = parts.settings.machine
        self._follow_route()

    def wait(self, stop: threading.Event, seconds: float) -> None:
        if button := self._buttons.wait(seconds):
            self._pressed_at = self._shown_at = uptime()
            self._parts.camera.minds_cover = True
            self._press(button)

    def look(self) -> None:
        camera, now = self._parts.camera, uptime()
        if camera.device.source == "stills":
            if frame := camera.look():
                self._scan(frame)
            return
        self._follow_route()
        camera.minds_cover = now < self._pressed_at + IN_USE_SECONDS
        # Between a machine's coils nothing is shown live, so the camera is only checked on.
        if self._round.coil and now < self._looked_at + 1 and not camera.fault:
            return
        if (frame := camera.look()) is None:
            return
        if self._round.coil:
            self._looked_at = now
        elif self._stillness.moved(frame.picture) or now > self._looked_at + SECOND_LOOK_SECONDS:
            self._looked_at = now
            self._live = None
            if not self._read_label(frame.picture) and self._round.machine is None:
                self._live = self._judge(frame.picture)[0]

    def update_model(self) -> None:
        if self.models.swap():
            self._aim = Aim(self.models.judge)

    def rows(self) -> Rows:
        now, fault = uptime(), self._parts.camera.fault
        if self._notice and now < self._notice_ends:
            top, bottoms = self._notice[0], self._notice[1]()
        elif fault:
            top, bottoms = "CAMERA FAULT", [fault.word]
        else:
            top, bottoms = self._prompt()
        return top, screens.in_turn(bottoms, now - self._shown_at)

    def _prompt(self) -> tuple[str, list[str]]:
        machine, position, sync = self._round.machine, self._round.position, self._parts.sync_row()
        if machine is None:
            if (live := self._live) is None:
                return "Aim at a coil", [sync]
            rule = self._parts.server_settings.rule_for(None, None, "right")
            risky = rule.is_risky(live.label, live.tip_degrees)
            top = screens.verdict_row("", live.label, live, risky=risky)
            return top, [short_advice(rule.turn(live.label, "right", live.tip_degrees)), sync] if risky else [
                sync
            ]
        if position is None:
            return screens.spread(
                f">{machine.name}", f"{self._round.choice + 1}/{len(self._round.machines)}"
            ), [sync]
        if coil := self._round.coil:
            code = screens.coil_code(coil.slot, coil.side)
            return screens.spread(f"Scan {code}", f"{position + 1}/{len(machine.coils)}"), [
                machine.name,
                sync,
            ]
        return screens.spread(machine.name, "done" if machine.coils else "no slots"), [sync]

    def _follow_route(self) -> None:
        if self._parts.camera.device.source != "stills":
            self._round.set_route(self._parts.server_settings.machines)
            if self._first_machine and self._round.choose(self._first_machine):
                self._first_machine = None

    def _press(self, button: Button) -> None:
        self._notice, self._looked_at = None, -math.inf
        place = self._round
        if button == "back":
            place.back()
        elif button == "next" or (place.position is not None and place.coil is None):
            place.forward()
        elif place.machine and place.position is None:
            place.enter()
        elif frame := self._fresh_frame():
            self._scan(frame)
        elif not self._parts.camera.ended:
            self._tell("NOT SCANNED", lambda: ["Camera fault"], NOTICE_SECONDS)

    def _fresh_frame(self) -> Frame | None:
        camera = self._parts.camera
        frame = camera.look()
        # A camera that froze just before the press still gives one frame that looks new, but not two.
        return camera.look(fresh=False) if frame and camera.device.source == "live" else frame

    def _scan(self, frame: Frame) -> None:
        parts, machine, coil = self._parts, self._round.machine, self._round.coil
        answer, crop = self._judge(frame.picture)
        name, slot = (machine.name, coil.slot) if machine and coil else (None, None)
        side: Side = coil.side if coil else "right"
        reading = coil_reading(answer, frame.at, self.models.judge.model.name, name, slot, side)
        try:
            parts.record([Capture(reading, crop)])
        except DiskError as error:
            top, bottom = screens.not_saved(error)
            self._tell(top, lambda: [bottom])
            return
        code = screens.coil_code(slot, side) if slot else "Saved"
        rule = parts.rule_for(reading)
        risky = rule.is_risky(reading.label, reading.tip_degrees)
        top = screens.verdict_row(code, reading.label, answer, risky=risky)
        advice = [short_advice(rule.turn(reading.label, side, reading.tip_degrees))] if risky else []
        if coil is None:
            seconds = math.inf if parts.camera.device.source == "stills" else NOTICE_SECONDS
            self._tell(top, lambda: [*advice, parts.sync_row()], seconds)
        elif answer.label == UNSURE:
            self._tell(top, lambda: [f"Scan {code} again"])
        else:
            self._round.forward()
            following = self._round.coil
            step = (
                f"Next {screens.coil_code(following.slot, following.side)}" if following else "Machine done"
            )
            quiet = following is not None and parts.is_online()
            self._tell(top, lambda: [*advice, step, *([] if quiet else [parts.sync_row()])])

    def _judge(self, picture: Picture) -> tuple[CoilAnswer, Picture]:
        found, judge = None if is_crop(picture) else self._aim.nearest(picture), self.models.judge
        crop = crop_around(picture, found or filling(picture))
        return judge.classify_near(picture, [found])[0] if found else judge.classify(crop), crop

    def _read_label(self, picture: Picture) -> bool:
        """Act on a machine's QR label, and say whether one is in view."""
        text = read_qr(picture) if self._round.machines else ""
        is_new, self._label = text != self._label, text
        name, is_ours = machine_on_label(text)
        if text and is_new:
            if self._round.choose(name):
                self._notice, self._shown_at = None, uptime()
            elif is_ours:
                self._tell("NOT ON ROUTE", lambda: [name], NOTICE_SECONDS)
        return is_ours or self._round.coil is not None

    def _tell(self, top: str, bottoms: Callable[[], list[str]], seconds: float = math.inf) -> None:
        """Show this for so long, or until the next press."""
        self._shown_at = uptime()
        self._notice, self._notice_ends = (top, bottoms), self._shown_at + seconds
