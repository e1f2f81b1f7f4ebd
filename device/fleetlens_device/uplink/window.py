"""When a unit may send readings, and how many. No clock, disk or network is touched here."""

import math
import random
from enum import Enum, auto

from fleetlens_core.backoff import Backoff

FIRST_SIZE = 50
LARGEST_SIZE = 500
SPREAD_SECONDS = 5.0  # a fleet that comes back together starts on its backlogs over this long
PATIENCE_SECONDS = 1.0  # before the first probe; short, since a probe costs next to nothing
LONGEST_WAIT = 30.0
BUSY_SECONDS = 0.2  # a batch that queued for longer shows that the backend or the link is busy
CROWDED_SECONDS = 300.0  # after losing a message, a unit with a backlog rests between batches for this long
COURTESY = 24  # each rest is this many times as long as the last batch queued


class _State(Enum):
    CALLING = auto()  # the backend has not answered on this connection
    READY = auto()
    WAITING = auto()  # for the receipt of a batch
    ASKING = auto()  # the receipt is late, and a probe has gone after the batch


class Window:
    """One batch is in flight at a time, and lateness alone never sends it again.

    A late batch is followed by a probe, an empty batch. Messages keep their order, so a slow backend
    answers the batch first. Only if the probe's receipt comes alone was the batch lost.

    Call `connected`. Then, after each receipt and at the time `due`:

        if window.probe_due(now): send an empty batch; window.probed(now)
        elif room := window.room(now): send up to `room` readings; window.sent(now, count)

    Report each receipt through `probe_answered`, `confirmed` or `undecodable`.
    """

    def __init__(self) -> None:
        self.size = FIRST_SIZE
        self.due = 0.0
        self._state = _State.CALLING
        self._probes = Backoff(PATIENCE_SECONDS, LONGEST_WAIT)
        self._losses = Backoff(0.25, LONGEST_WAIT)
        self._sent_at = 0.0
        self._count = 0
        self._quickest = LONGEST_WAIT
        self._latest = 0.0  # how long the last answer took
        self._spread = 0.0
        self._lost_at = -math.inf

    def connected(self, now: float, backlog: int) -> None:
        self._state, self.size, self.due = _State.CALLING, FIRST_SIZE, now
        self._sent_at, self._quickest = now, LONGEST_WAIT
        self._spread = SPREAD_SECONDS if backlog > FIRST_SIZE else 0.0
        self._probes.reset()

    def room(self, now: float) -> int:
        """How many readings may be sent now."""
        return self.size if self._state is _State.READY and now >= self.due else 0

    def probe_due(self, now: float) -> bool:
        return self._state is not _State.READY and now >= self.due

    def sent(self, now: float, count: int) -> None:
        self._state, self._sent_at, self._count = _State.WAITING, now, count
        self._probes.reset()
        self._probes.tried(now + 2 * self._latest)
        self.due = self._probes.due

    def probed(self, now: float) -> None:
        if self._state is _State.WAITING:
            self._state = _State.ASKING
        self._probes.tried(now)
        self.due = self._probes.due

    def probe_answered(self, now: float) -> None:
        if self._state is _State.CALLING:
            self._time_answer(now)
            if self._probes.tries > 1:
                self._lost_at = now
            spread = min(self._spread * self._probes.tries, LONGEST_WAIT)
            self._state, self.due = _State.READY, now + random.uniform(0, spread)
        elif self._state is _State.ASKING:
            self._lost_at = now
            self._losses.tried(now)
            self._state, self.due = _State.READY, self._losses.due
            if self._count >= FIRST_SIZE:
                self.due += random.uniform(0, min(SPREAD_SECONDS * self._losses.tries, LONGEST_WAIT))
            self._shrink()

    def confirmed(self, now: float) -> None:
        """The batch in flight has its receipt."""
        self._time_answer(now)
        self._losses.reset()
        self._state, self.due = _State.READY, now
        if self._count < self.size:
            return  # no backlog, so the next reading goes at once
        queued = self._latest - self._quickest
        if queued < BUSY_SECONDS:
            self.size = min(2 * self.size, LARGEST_SIZE)
        else:
            self._shrink()
            # A slow link delays too, but only a crowded broker drops, and only then does resting help.
            if now < self._lost_at + CROWDED_SECONDS:
                self.due += min(COURTESY * queued, LONGEST_WAIT) * random.uniform(0.5, 1.5)

    def undecodable(self, now: float) -> None:
        """The backend could not read the batch. Halving finds the reading to blame."""
        self._state, self.due, self.size = _State.READY, now, max(self._count // 2, 1)

    def _shrink(self) -> None:
        self.size = max(self.size // 2, min(self.size, FIRST_SIZE))

    def _time_answer(self, now: float) -> None:
        self._latest = min(now - self._sent_at, LONGEST_WAIT)
        self._quickest = min(self._quickest, self._latest)
