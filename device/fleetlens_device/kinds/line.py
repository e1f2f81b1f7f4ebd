"""The unit over a belt, which counts, grades, measures and sorts each fruit."""

import math
import threading
import time
from collections.abc import Iterable, Iterator

import msgspec

from fleetlens_core.grades import graded
from fleetlens_core.messages.readings import MangoReading
from fleetlens_core.vocabulary import GRADES, UNSURE, MangoLabel
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.camera import Frame
from fleetlens_device.hardware.gates import GateOutputs
from fleetlens_device.hardware.lcd import Rows
from fleetlens_device.hardware.watched_camera import Fault
from fleetlens_device.kinds import screens
from fleetlens_device.kinds.base import Capture, Kind, UnitParts
from fleetlens_device.kinds.scale import Scale
from fleetlens_device.kinds.sorting import Sorter
from fleetlens_device.kinds.tally import Tally
from fleetlens_device.outbox_file import DiskError
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.selftest import try_grader
from fleetlens_models.mango.counter import BeltCounter, CountedFruit
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.odometer import Odometer

SAVE_SECONDS = 1.0  # a second's fruit share one write, which spares the SD card
BLIND_SECONDS = 1.0
GRADE_SHOWN_SECONDS = 3.0
WARNING_SECONDS = 30.0  # a warning outlasts its cause, so that it does not come and go
MOST_UNSAVED = 500

BLURRED = Fault("Needs more light", "The fruit are too blurred to grade: add light, or slow the belt")


class Line(Kind):
    """Readings name no lot. The server places each by its time, which an offline unit cannot get wrong."""

    def __init__(self, parts: UnitParts, gates: GateOutputs | None = None) -> None:
        self.models: ModelVersions[MangoGrader] = ModelVersions(parts.settings, MangoGrader, try_grader)
        source, rate = parts.camera.device.source, parts.settings.frames_per_second
        self.period = 0 if source == "video" else 1 / (rate or (5 if source == "stills" else math.inf))
        self._parts = parts
        self._scale = Scale.load(parts.settings.state_folder)
        self._scale_fits = True
        self._gates_fault = gates and gates.fault
        self._sorter = Sorter(parts.settings.gates, gates) if gates else None
        self._odometer = Odometer()
        self._counter = BeltCounter(
            self.models.judge, time.monotonic if source == "live" else None, self._odometer if gates else None
        )
        self.helpers = [self._keep_saving, *([self._sorter.run] if self._sorter else [])]
        self._tally = parts.outbox.recall("tally", Tally, Tally())
        self._model_lot = self._tally.lot  # the lot that the model in use was chosen for
        self._saving = threading.Lock()
        self._unsaved: list[Capture] = []  # the judging thread appends, and the saver takes from the front
        self._has_unsaved = threading.Event()
        self._started = self._seen_at = uptime()
        self._blind = False
        self._hurried_at = self._passed_at = -math.inf
        self._passed = ""  # the latest fruit's grade
        self._blurred_since = math.inf
        self._shutter = parts.outbox.recall("shutter", float, 0.0)  # so that the first fruit are sharp too
        run, at = parts.outbox.recall("counting", tuple[str, float], ("", 0.0))
        if run:
            parts.gaps.add_restart(run, at, self._started)
            parts.outbox.remember("counting", None)

    def look(self) -> None:
        camera = self._parts.camera
        frame = camera.look(fresh=False)
        if frame is None or camera.covered:
            self._blind = not camera.ended
            if frame is None and camera.fault:
                time.sleep(0.05)  # no frame sets the pace
        elif camera.device.source == "stills":  # each photo is one fruit
            self._keep([CountedFruit(self.models.judge.grade(frame.picture), frame.at, frame.picture, 1)])
        else:
            self._count(frame)
        if self._sorter and (camera.fault or camera.covered or self.fault or self._parts.outbox.disk_error):
            self._sorter.halt()
        self.warnings = list(self._warnings())

    def rows(self) -> Rows:
        parts, tally = self._parts, self._tally
        if fault := parts.camera.fault or self.fault:
            return "CAMERA FAULT", fault.word
        if error := parts.outbox.disk_error:
            return screens.not_saved(error)
        counts = tally.shown
        words = [f"{grade}{counts.get(grade, 0)}" for grade in GRADES]
        bottoms = screens.pages([*words, f"?{counts[UNSURE]}"] if UNSURE in counts else words)
        if not parts.is_online():
            bottoms.append(parts.sync_row())
        if self._sorter and (self._gates_fault or not self._mm_per_pixel):
            bottoms.append("GATES OFF")
        passing = "?" if self._passed == UNSURE else self._passed
        shown = f"{passing}>" if uptime() < self._passed_at + GRADE_SHOWN_SECONDS else ""
        top = screens.spread(tally.lot or "No lot", f"{shown}{sum(tally.counts.values())}")
        return top, screens.in_turn(bottoms, uptime() - self._started)

    def hear_lot(self, lot: str | None, *, any_maturity: bool, late: bool) -> None:
        if (lot, any_maturity) != (self._tally.lot, self._tally.any_maturity):
            self._save()  # the last second's fruit belong to the old tally
            with self._saving:
                is_new = lot != self._tally.lot
                if late and is_new:
                    self._model_lot = lot
                tally = Tally(lot) if is_new else self._tally
                self._tally = msgspec.structs.replace(tally, any_maturity=any_maturity)
                self._parts.outbox.remember("tally", self._tally)

    def update_model(self) -> None:
        """Only between lots, so that one model grades all of a grower's fruit."""
        lot = self._tally.lot
        if lot is None or lot != self._model_lot:
            self._model_lot = lot
            if self.models.swap():
                self._counter.grader = self.models.judge

    def saved_until(self, now: float) -> float:
        seen_until = (
            now if self._parts.camera.ended or self._parts.camera.device.source == "stills" else self._seen_at
        )
        return min([seen_until, *(capture.reading.at for capture in self._unsaved[:1])])

    def finish(self, *, orderly: bool) -> None:
        if self._sorter:
            self._sorter.halt()
        self._keep(self._counter.finish())
        self._end_blindness(uptime())
        self._save()
        if orderly:
            self._parts.outbox.remember("counting", None)

    @property
    def _mm_per_pixel(self) -> float | None:
        return self._scale.mm_per_pixel if self._scale and self._scale_fits else None

    def _count(self, frame: Frame) -> None:
        self._end_blindness(frame.at)
        self._seen_at = frame.at
        self._scale_fits = self._scale is None or self._scale.fits(frame.picture)
        fruits, gaps = self._counter.feed(frame.picture, frame.at), self._counter.take_gaps()
        self._watch_blur(frame.at, passing=bool(fruits))
        if self._sorter and (scale := self._mm_per_pixel):
            if gaps:
                self._sorter.halt()
            self._sorter.follow(scale * self._odometer.travelled, scale * self._odometer.speed, frame.at)
            for fruit in fruits:
                self._sorter.expect(self._grade_of(fruit), scale * fruit.past_middle, fruit.across)
        self._keep(fruits)
        for start, end in gaps:
            self._parts.gaps.add(start, end, "The unit fell behind the belt")
        if self._counter.hurried:
            self._hurried_at = frame.at

    def _watch_blur(self, now: float, *, passing: bool) -> None:
        """Shorten the shutter to suit the belt. Blur that outlasts that is a fault."""
        self._shutter = self._counter.longest_shutter or self._shutter
        if self._shutter:
            self._parts.camera.device.limit_shutter(self._shutter)
        if not passing:
            return
        self._blurred_since = min(self._blurred_since, now) if self._counter.blurred else math.inf
        self.fault = BLURRED if now >= self._blurred_since + self._parts.settings.fault_seconds else None

    def _warnings(self) -> Iterator[str]:
        since = uptime() - WARNING_SECONDS
        if self._hurried_at > since:
            yield "Falling behind the belt, and so taking fewer views of each fruit"
        if self._gates_fault:
            yield self._gates_fault
        if not self._scale_fits:
            yield "The picture's size has changed, so fruit are not measured or sorted: run unit calibrate"
        elif self._sorter and not self._scale:
            yield "The gates are off until the unit is calibrated: run unit calibrate"
        if self._sorter and self._sorter.missed_at > since:
            yield "Some fruit were not sorted: a gate is too near the camera, or frames came late"

    def _grade_of(self, fruit: CountedFruit) -> MangoLabel:
        answer = fruit.answer
        return graded(answer.label, answer.maturity, answer.appearance, any_maturity=self._tally.any_maturity)

    def _end_blindness(self, now: float) -> None:
        if self._blind and now > self._seen_at + BLIND_SECONDS:
            self._keep(self._counter.finish())
            self._parts.gaps.add(self._seen_at, now, "The camera gave no picture")
        self._blind = False

    def _keep(self, fruits: Iterable[CountedFruit]) -> None:
        line, model = self._parts.settings.line or "", self.models.judge.model.name
        for fruit in fruits:
            self._passed, self._passed_at = self._grade_of(fruit), uptime()
            reading, tally = _reading_of(fruit, line, model, self._mm_per_pixel), self._tally
            is_new = bool(tally.lot) and self._passed not in tally.shown
            is_first = is_new and self._passed not in tally.plus(self._unsaved[:]).shown
            self._unsaved.append(Capture(reading, fruit.picture, example=is_first))
            self._has_unsaved.set()
        if len(self._unsaved) > MOST_UNSAVED:
            self._save()

    def _keep_saving(self, stop: threading.Event) -> None:
        """An SD card can take half a second over a write, and the belt does not wait."""
        while not stop.is_set():
            if self._has_unsaved.wait(0.25):
                self._has_unsaved.clear()
                self._save()
                stop.wait(SAVE_SECONDS)

    def _save(self) -> None:
        with self._saving:
            if not (captures := self._unsaved[:]):
                return
            tally = self._tally.plus(captures)
            mark = (self._parts.outbox.run, captures[-1].reading.at)  # only an orderly stop clears it
            try:
                self._parts.record(captures, {"tally": tally, "counting": mark, "shutter": self._shutter})
                self._tally = tally
            except DiskError:
                first, last = captures[0].reading.at, captures[-1].reading.at
                self._parts.gaps.add(
                    first - SAVE_SECONDS, last, "The unit's disk would not take the readings"
                )
            del self._unsaved[: len(captures)]


def _reading_of(fruit: CountedFruit, line: str, model: str, mm_per_pixel: float | None) -> MangoReading:
    """Its label is the usual grade whatever the cultivar, so that the server can regrade a lot."""
    answer = fruit.answer
    reading = MangoReading(
        seq=0, at=fruit.at, label=answer.label, confidence=round(answer.confidence, 3), line=line, model=model
    )
    if answer.label != UNSURE:
        reading.maturity, reading.appearance = answer.maturity, answer.appearance
    if fruit.size and mm_per_pixel:
        width, length = sorted(round(side * mm_per_pixel, 1) for side in fruit.size)
        if width > 0 and length <= 1000:  # the server would refuse the whole reading
            reading.length_mm, reading.width_mm = length, width
    return reading
