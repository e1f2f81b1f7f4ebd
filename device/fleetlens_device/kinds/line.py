"""The unit over a belt, which counts and grades each fruit."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterable

import msgspec

from fleetlens_core.messages.readings import MangoReading
from fleetlens_core.vocabulary import GRADES, UNSURE
from fleetlens_device.clock import uptime
from fleetlens_device.hardware.lcd import Rows
from fleetlens_device.kinds import screens
from fleetlens_device.kinds.base import Capture, Kind, UnitParts
from fleetlens_device.outbox_file import DiskError
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.selftest import try_grader
from fleetlens_models.mango.counter import BeltCounter, CountedFruit
from fleetlens_models.mango.grader import MangoGrader

SAVE_SECONDS = 1.0  # a second's fruit share one write, which spares the SD card
BLIND_SECONDS = 1.0
HURRIED_SECONDS = 30.0  # the warning outlasts its cause, so that it does not come and go
MOST_UNSAVED = 500


class _Tally(msgspec.Struct):
    lot: str | None = None
    counts: dict[str, int] = {}


class Line(Kind):
    """Readings name no lot. The server places each by its time, which an offline unit cannot get wrong."""

    def __init__(self, parts: UnitParts) -> None:
        self.models: ModelVersions[MangoGrader] = ModelVersions(parts.settings, MangoGrader, try_grader)
        source, rate = parts.camera.device.source, parts.settings.frames_per_second
        self.period = 0 if source == "video" else 1 / (rate or (5 if source == "stills" else math.inf))
        self.helpers = [self._keep_saving]
        self._parts = parts
        self._counter = BeltCounter(self.models.judge, time.monotonic if source == "live" else None)
        self._tally = parts.outbox.recall("tally", _Tally, _Tally())
        self._model_lot = self._tally.lot  # the lot that the model in use was chosen for
        self._saving = threading.Lock()
        self._unsaved: list[Capture] = []  # the judging thread appends, and the saver takes from the front
        self._has_unsaved = threading.Event()
        self._started = self._seen_at = uptime()
        self._blind = False
        self._hurried_at = -math.inf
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
            self._end_blindness(frame.at)
            self._seen_at = frame.at
            self._keep(self._counter.feed(frame.picture, frame.at))
            for start, end in self._counter.take_gaps():
                self._parts.gaps.add(start, end, "The unit fell behind the belt")
            if self._counter.hurried:
                self._hurried_at = frame.at
        hurried = uptime() < self._hurried_at + HURRIED_SECONDS
        self.warnings = (
            ["Falling behind the belt, and so taking fewer views of each fruit"] if hurried else []
        )

    def rows(self) -> Rows:
        parts, tally = self._parts, self._tally
        if fault := parts.camera.fault:
            return "CAMERA FAULT", fault.word
        if error := parts.outbox.disk_error:
            return screens.not_saved(error)
        counts = tally.counts
        words = [f"{grade}{counts.get(grade, 0)}" for grade in GRADES]
        bottoms = screens.pages([*words, f"?{counts[UNSURE]}"] if UNSURE in counts else words)
        if not parts.is_online():
            bottoms.append(parts.sync_row())
        top = screens.spread(tally.lot or "No lot", str(sum(counts.values())))
        return top, screens.in_turn(bottoms, uptime() - self._started)

    def hear_lot(self, lot: str | None, *, late: bool) -> None:
        if lot != self._tally.lot:
            self._save()  # the last second's fruit belong to the old tally
            with self._saving:
                if late:
                    self._model_lot = lot
                self._tally = _Tally(lot)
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
        self._keep(self._counter.finish())
        self._end_blindness(uptime())
        self._save()
        if orderly:
            self._parts.outbox.remember("counting", None)

    def _end_blindness(self, now: float) -> None:
        if self._blind and now > self._seen_at + BLIND_SECONDS:
            self._keep(self._counter.finish())
            self._parts.gaps.add(self._seen_at, now, "The camera gave no picture")
        self._blind = False

    def _keep(self, fruits: Iterable[CountedFruit]) -> None:
        line, model = self._parts.settings.line or "", self.models.judge.model.name
        for fruit in fruits:
            label, confidence = fruit.answer.label, round(fruit.answer.confidence, 3)
            reading = MangoReading(
                seq=0, at=fruit.at, label=label, confidence=confidence, line=line, model=model
            )
            self._unsaved.append(Capture(reading, fruit.picture))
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
            counts = Counter(self._tally.counts) + Counter(capture.reading.label for capture in captures)
            tally = _Tally(self._tally.lot, dict(counts))
            mark = (self._parts.outbox.run, captures[-1].reading.at)  # only an orderly stop clears it
            try:
                self._parts.record(captures, {"tally": tally, "counting": mark})
                self._tally = tally
            except DiskError:
                first, last = captures[0].reading.at, captures[-1].reading.at
                self._parts.gaps.add(
                    first - SAVE_SECONDS, last, "The unit's disk would not take the readings"
                )
            del self._unsaved[: len(captures)]
