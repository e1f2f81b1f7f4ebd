"""The unit inside a vending machine, which watches its coils and reports what changes."""

import contextlib
import logging
import math
from collections.abc import Sequence

from fleetlens_core.errors import FleetlensError
from fleetlens_core.risk import CoilRule, short_advice
from fleetlens_core.vocabulary import UNSURE, label_for_side
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Frame
from fleetlens_device.hardware.lcd import Rows
from fleetlens_device.hardware.watched_camera import Fault
from fleetlens_device.kinds import screens
from fleetlens_device.kinds.alignment import Alignment
from fleetlens_device.kinds.base import Capture, Kind, UnitParts, coil_reading
from fleetlens_device.kinds.calibration import Calibration, MountedCoil, name_coils, suggested_names
from fleetlens_device.kinds.motion import Stillness
from fleetlens_device.kinds.watch import CoilWatch
from fleetlens_device.outbox_file import DiskError
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.selftest import try_classifier
from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.aim import filling, is_crop
from fleetlens_models.spiral.classifier import CoilAnswer, CoilClassifier
from fleetlens_models.spiral.geometry import Circle, crop_around
from fleetlens_models.spiral.locator import CoilLocator
from fleetlens_models.spiral.turns import Turns

log = logging.getLogger(__name__)

RESTLESS_SECONDS = 600.0
MOST_ADVISED = 4  # with more, a technician would wait too long for each coil's turn
MOVED_PATIENCE = 6  # times `fault_seconds`, since a customer may stand in the way for a while

MOVED = Fault(
    "Moved or blocked", "The camera has moved or its view is blocked: put it back, or calibrate again"
)
RESIZED = Fault(
    "Calibrate again", "The picture's size or `rotate` has changed since calibration: calibrate again"
)


class _Watched:
    def __init__(self, coil: MountedCoil, watch: CoilWatch) -> None:
        self.slot, self.side = coil.slot, coil.side
        self.code = screens.coil_code(coil.slot, coil.side)
        self.watch = watch
        self.stillness = Stillness()
        self.turns = Turns()


class Mounted(Kind):
    def __init__(self, parts: UnitParts, coils: Sequence[MountedCoil] | None = None) -> None:
        self.models: ModelVersions[CoilClassifier] = ModelVersions(
            parts.settings, CoilClassifier, try_classifier
        )
        self.period = 1 / (parts.settings.frames_per_second or 2)
        self._parts = parts
        self._given = coils
        self._saved: Calibration | None = None
        self._alignment: Alignment | None = None
        self._coils: list[_Watched] = []
        self._lost_since = math.inf
        self._started = self._blind_at = uptime()
        self._uncalibrated = False
        if not coils:
            try:
                self._saved = Calibration.load(parts.settings.state_folder)
                self._adopt(self._saved)
            except FleetlensError as error:
                # A recording needs no installer: its coils are found and named as they come.
                if parts.camera.device.source == "live":
                    log.warning("%s", error)
                    self._uncalibrated, self.warnings = True, [str(error)]

    def look(self) -> None:
        camera = self._parts.camera
        frame = camera.look()
        if frame is None or camera.covered or self.fault:
            self._blind_at = uptime()
        if frame is None or camera.covered:
            for coil in self._coils:
                coil.watch.moved(uptime())
        elif camera.device.source == "stills":
            self._judge_still(frame)
        elif not self._uncalibrated:
            self._watch(frame)

    def rows(self) -> Rows:
        parts, seconds = self._parts, uptime() - self._started
        if fault := parts.camera.fault or self.fault:
            return "CAMERA FAULT", fault.word
        if self._uncalibrated:
            return "NOT CALIBRATED", parts.sync_row()
        if error := parts.outbox.disk_error:
            return screens.not_saved(error)
        risky = {coil.code: advice for coil in self._coils if (advice := self._advice(coil))}
        unknown = sum(coil.watch.label in (None, UNSURE) and coil.code not in risky for coil in self._coils)
        bottoms = screens.pages(risky) + ([f"{unknown} not judged"] if unknown else [])
        if len(risky) <= MOST_ADVISED:
            bottoms += [screens.advice_row(code, advice) for code, advice in risky.items()]
        if not bottoms or not parts.is_online():
            bottoms.append(parts.sync_row())
        summary = f"{len(risky)} RISK" if risky else f"{len(self._coils) - unknown} OK"
        return screens.spread(parts.server_settings.machine_name, summary), screens.in_turn(bottoms, seconds)

    def update_model(self) -> None:
        if self.models.swap():
            for coil in self._coils:
                coil.watch.moved(uptime())  # so that the new model looks soon

    def _adopt(self, calibration: Calibration) -> Alignment:
        settings = self._parts.settings
        self._alignment = Alignment(calibration)
        self._coils = [
            _Watched(coil, CoilWatch(uptime(), settings.still_seconds, settings.agreeing_frames))
            for coil in calibration.coils
        ]
        return self._alignment

    def _calibrate_on(self, picture: Picture) -> Calibration:
        coils = self._given
        if not coils:
            found = [] if is_crop(picture) else CoilLocator(classifier=self.models.judge).locate(picture)
            circles = found or [filling(picture)]
            coils = name_coils(circles, suggested_names(circles))
        return Calibration.of(picture, coils, self._parts.settings.rotate)

    def _fits(self, calibration: Calibration, picture: Picture) -> bool:
        shape = ((picture.shape[1], picture.shape[0]), self._parts.settings.rotate)
        return (calibration.size, calibration.rotate) == shape

    def _judge_still(self, frame: Frame) -> None:
        """Each picture of a folder is a still view of its own, so there is nothing to wait for."""
        picture = frame.picture
        saved = self._saved if self._saved and self._fits(self._saved, picture) else None
        circles = self._adopt(saved or self._calibrate_on(picture)).circles
        answers = self.models.judge.classify_at(picture, circles)
        self._report(frame, list(zip(self._coils, circles, answers, strict=True)))

    def _watch(self, frame: Frame) -> None:
        picture, now = frame
        alignment = self._alignment or self._adopt(self._calibrate_on(picture))
        if not self._fits(alignment.calibration, picture):
            self.fault = RESIZED
            return
        circles = alignment.circles
        for coil, circle in zip(self._coils, circles, strict=True):
            if coil.stillness.moved(crop := crop_around(picture, circle)):
                coil.turns.moved(crop)
                coil.watch.moved(now)
        due = [pair for pair in zip(self._coils, circles, strict=True) if pair[0].watch.wants_look(now)]
        if due and self._is_aligned(alignment, frame) and alignment.circles is circles:
            news = []
            for coil, circle in due:
                if coil.watch.is_still(now):
                    coil.turns.rested()
                answer = self.models.judge.classify_turned(picture, circle, coil.turns)
                coil.watch.home = self._rule_of(coil).home
                if settled := coil.watch.see(now, answer, self._parts.server_settings.confirm_seconds):
                    news.append((coil, circle, settled))
            self._report(frame, news)
        restless = [
            coil.code
            for coil in self._coils
            if now > max(coil.watch.settled_at, self._blind_at) + RESTLESS_SECONDS
        ]
        self.warnings = [f"Never still enough to judge: {' '.join(restless)}"] if restless else []

    def _is_aligned(self, alignment: Alignment, frame: Frame) -> bool:
        aligned = alignment.follow(frame.picture, self.models.judge)
        self._lost_since = math.inf if aligned else min(self._lost_since, frame.at)
        lasted = frame.at - self._lost_since >= MOVED_PATIENCE * self._parts.settings.fault_seconds
        if lasted and not self.fault:
            log.warning("%s", MOVED.sentence)
        self.fault = MOVED if lasted else None
        return aligned

    def _report(self, frame: Frame, news: Sequence[tuple[_Watched, Circle, CoilAnswer]]) -> None:
        machine, model = self._parts.settings.machine, self.models.judge.model.name
        captures = [
            Capture(
                coil_reading(answer, frame.at, model, machine, coil.slot, coil.side),
                crop_around(frame.picture, circle),
                repeat=not coil.watch.is_news(answer),
            )
            for coil, circle, answer in news
        ]
        if captures:
            with contextlib.suppress(DiskError):  # they stay unreported, and so are tried again
                self._parts.record(captures)
                for coil, _, answer in news:
                    coil.watch.reported(frame.at, answer)

    def _rule_of(self, coil: _Watched) -> CoilRule:
        return self._parts.server_settings.rule_for(self._parts.settings.machine, coil.slot, coil.side)

    def _advice(self, coil: _Watched) -> str | None:
        """For a coil at risk, and no other."""
        placement, tip, rule = coil.watch.placement, coil.watch.tip_degrees, self._rule_of(coil)
        if placement is None or not rule.is_risky(label := label_for_side(placement, coil.side), tip):
            return None
        return short_advice(rule.turn(label, coil.side, tip))
