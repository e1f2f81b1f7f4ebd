"""Counting each fruit on a belt once, as it passes mid-frame, and grading it from several views."""

import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fleetlens_core.vocabulary import UNSURE
from fleetlens_models.mango.finder import FruitFinder
from fleetlens_models.mango.grader import FRUIT, MangoAnswer, MangoGrader
from fleetlens_models.mango.odometer import Odometer
from fleetlens_models.mango.outline import Outline, trace_outline
from fleetlens_models.mango.tracker import Track, Tracker
from fleetlens_models.mango.views import Oval, view_of
from fleetlens_models.pictures import Picture

VIEWS = 3
EVIDENCE = 2.5  # clear sightings, or a good many poor ones
# As shares of the frame that the belt covers between two frames:
HURRIED_STEP = 1 / 6
BLIND_STEP = 1 / 3
BLIND_SECONDS = 1.0  # in which even a belt that stood still may have moved
# As shares of a fruit's radius that it moves while exposed:
HARMLESS_SMEAR = 0.05
BLURRING_SMEAR = 0.09  # beyond this, blemishes fade and fruit would be graded up


@dataclass(frozen=True)
class CountedFruit:
    answer: MangoAnswer
    at: float
    picture: Picture  # of this one fruit
    views: int
    size: tuple[float, float] | None = None  # length and width in pixels, if it was seen whole
    past_middle: float = 0.0  # in pixels, at that time
    across: float = 0.5  # as `Tracker.across`


class BeltCounter:
    """Feed it a camera's frames in order. It needs no set-up: belt colour, direction and speed are seen.

    `clock` times its own work, to notice when it falls behind. Give None for a recording, which can wait.
    An `odometer` is kept up with the belt.
    """

    def __init__(
        self,
        grader: MangoGrader,
        clock: Callable[[], float] | None = time.monotonic,
        odometer: Odometer | None = None,
    ) -> None:
        self.grader = grader
        self.finder = FruitFinder()
        self._clock = clock
        self._odometer = odometer
        self._smears: deque[float] = deque(maxlen=5)  # one fruit's is rough, and all share a shutter
        self._shutters: deque[float] = deque(maxlen=5)
        self._tracker = Tracker(0, 0)
        self._at: float | None = None
        self._load = 0.0  # the share of the time between frames that the work takes
        self._step = 0.0
        self._gaps: list[tuple[float, float]] = []

    @property
    def hurried(self) -> bool:
        """Whether it is taking one view of each fruit, to keep count."""
        return self._load > 0.7 or self._step > HURRIED_STEP

    @property
    def blurred(self) -> bool:
        """Whether the latest fruit are too smeared to grade, and so Unsure."""
        return bool(self._smears) and statistics.median(self._smears) > BLURRING_SMEAR

    @property
    def longest_shutter(self) -> float | None:
        """The seconds of exposure that leave fruit sharp at the belt's speed, once some have passed."""
        return statistics.median(self._shutters) if len(self._shutters) > 2 else None

    @property
    def in_view(self) -> list[Track]:
        return [track for track in self._tracker.tracks if track.seen_at == self._at]

    def feed(self, frame: Picture, at: float) -> list[CountedFruit]:
        """The fruit that have passed since the last frame, in order."""
        started = self._clock() if self._clock else 0.0
        height, width = frame.shape[:2]
        counted = []
        if (width, height) != (self._tracker.width, self._tracker.height):
            counted = self.finish()
            self._tracker = Tracker(width, height)
        elapsed = 0.0 if self._at is None else max(at - self._at, 0.0)
        self._note_pace(at, elapsed)
        tracker = self._tracker
        ended = tracker.update(self.finder.find(frame), at, elapsed)
        if self._odometer:
            self._odometer.advance(frame, elapsed, tracker)
        for track in self.in_view:
            self._look_at(track, frame)
        due = [track for track in tracker.tracks if tracker.progress(track) > 0 and _proven(track, EVIDENCE)]
        counted += self._count([*due, *(track for track in ended if self._rode_out(track))], at)
        for track in ended:
            if track.label:
                tracker.remember(track)
        if self._clock and elapsed:
            self._load += 0.1 * (min((self._clock() - started) / elapsed, 2) - self._load)
        return counted

    def finish(self) -> list[CountedFruit]:
        """Count the fruit that are still in view, when no more frames will come."""
        waiting = [track for track in self._tracker.tracks if _proven(track, EVIDENCE / 3)]
        counted = self._count(waiting, self._at or 0.0)
        self._tracker, self._at = Tracker(0, 0), None
        return counted

    def take_gaps(self) -> list[tuple[float, float]]:
        """The spans, since the last call, in which frames were too far apart to be sure of the count."""
        gaps, self._gaps = self._gaps, []
        return gaps

    def _note_pace(self, at: float, elapsed: float) -> None:
        tracker, self._at = self._tracker, at
        shift = tracker.velocity * elapsed
        step = max(abs(shift.real) / tracker.width, abs(shift.imag) / tracker.height)
        self._step += 0.2 * (min(step, 1) - self._step)
        if step > BLIND_STEP or elapsed > BLIND_SECONDS:
            joined = self._gaps and at - elapsed - self._gaps[-1][1] < BLIND_SECONDS
            start = self._gaps.pop()[0] if joined else at - elapsed
            self._gaps.append((start, at))

    def _rode_out(self, track: Track) -> bool:
        """Whether a fruit left by the far side after a short but clear view, as at the very start."""
        return self._tracker.progress(track) > 0 and _proven(track, EVIDENCE / 3)

    def _look_at(self, track: Track, frame: Picture) -> None:
        """Keep the best few views, each from a different place."""
        oval = track.last.oval
        if track.label or (track.viewed_from and abs(track.place - track.viewed_from) < oval.radius / 3):
            return
        crop = frame[box := oval.box(frame, 1.25)]
        room = min(oval.x, oval.y, frame.shape[1] - oval.x, frame.shape[0] - oval.y) / oval.along
        merit = track.last.score + 2 * min(room, 1)
        track.views.append(
            (merit, crop.copy(), oval._replace(x=oval.x - box[1].start, y=oval.y - box[0].start))
        )
        track.views = sorted(track.views, key=lambda view: -view[0])[:VIEWS]
        track.viewed_from = track.place

    def _count(self, tracks: Iterable[Track], at: float) -> list[CountedFruit]:
        counted = []
        for track in sorted(tracks, key=self._tracker.progress, reverse=True):
            beside = track.still and self._tracker.heading
            if not track.label and not beside and (fruit := self._grade(track, at)):
                counted.append(fruit)
        return counted

    def _grade(self, track: Track, at: float) -> CountedFruit | None:
        views = [view for view in track.views if view[0] > track.views[0][0] - 0.5][
            : 1 if self.hurried else VIEWS
        ]
        if not views:
            return None
        track.views = []
        opinions = self.grader.opinions([view_of(crop, oval) for _, crop, oval in views])
        opinion = np.average(opinions, axis=0, weights=opinions[:, FRUIT] + 1e-3)
        # Both networks have a say in whether this is a fruit at all.
        if opinion[FRUIT] + min(track.evidence, 8) / 12 < 0.6:
            return None
        answer, tracker = self.grader.answer(opinion), self._tracker
        _, crop, oval = views[0]
        outline = trace_outline(crop, oval, tracker.heading)
        whole = _is_whole(oval, crop)
        if whole:
            self._note_smear(outline, oval)
        if self.blurred:
            answer = replace(answer, label=UNSURE)
        track.label = answer.label
        size = (outline.length, outline.width) if whole else None
        return CountedFruit(
            answer, at, crop, len(views), size, tracker.progress(track), tracker.across(track)
        )

    def _note_smear(self, outline: Outline, oval: Oval) -> None:
        self._smears.append(outline.smear / oval.radius)
        if speed := abs(self._tracker.velocity):
            self._shutters.append(HARMLESS_SMEAR * oval.radius / speed)


def _is_whole(oval: Oval, crop: Picture) -> bool:
    rows, columns = oval.box(crop, 1)
    return bool(rows.start and columns.start and rows.stop < crop.shape[0] and columns.stop < crop.shape[1])


def _proven(track: Track, evidence: float) -> bool:
    return track.evidence >= evidence + (2 if track.stray else 0)
