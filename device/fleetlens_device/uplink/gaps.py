"""The spans in which a line could not count, kept until the backend has heard of them."""

import threading

from msgspec import Struct

from fleetlens_core.messages.status import Gap
from fleetlens_device.outbox import Outbox

MOST_KEPT = 100
JOIN_SECONDS = 1.0
AHEAD_SECONDS = 30.0


class _Span(Struct):
    run: str
    start: float  # uptime
    end: float
    reason: str
    start_run: str | None = None  # where it began in an earlier run, whose uptime `start` then is
    dated: Gap | None = None  # fixed when first sent, so that a repeat is the same gap


class Gaps:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._lock = threading.Lock()
        self._spans = outbox.recall("gaps", list[_Span], [])

    def add(self, start: float, end: float, reason: str) -> None:
        """Note a gap between two uptimes."""
        with self._lock:
            last = self._spans[-1] if self._spans else None
            # Past the limit the last gap widens: it may overstate the loss, but never hides it.
            if (
                last
                and (last.run, last.start_run, last.dated) == (self._outbox.run, None, None)
                and (
                    len(self._spans) >= MOST_KEPT
                    or (last.reason == reason and start < last.end + JOIN_SECONDS)
                )
            ):
                last.start, last.end = min(last.start, start), max(last.end, end)
            else:
                self._spans.append(_Span(self._outbox.run, start, end, reason))
            self._outbox.remember("gaps", self._spans)

    def add_restart(self, run: str, start: float, end: float) -> None:
        """Note a gap from an uptime of an earlier run, which ended without warning."""
        with self._lock:
            span = _Span(self._outbox.run, start, end, "The unit lost power or was restarted", run)
            self._spans = [*self._spans[-2 * MOST_KEPT :], span]
            self._outbox.remember("gaps", self._spans)

    def untold(self) -> list[Gap]:
        if not self._outbox.clock.sure:
            return []
        with self._lock:
            for span in self._spans:
                start = self._outbox.unix_time(span.start_run or span.run, span.start)
                end = self._outbox.unix_time(span.run, span.end)
                # One that lies ahead took its time from a server's clock that has since been put right.
                if span.dated and span.dated.end > self._outbox.clock.now() + AHEAD_SECONDS:
                    span.dated = None
                if not span.dated and start is not None and end is not None:
                    span.dated = Gap(min(start, end), end, span.reason)
            self._spans = [span for span in self._spans if span.dated]
            return [span.dated for span in self._spans[:MOST_KEPT] if span.dated]

    def told(self, gaps: list[Gap]) -> None:
        with self._lock:
            if gaps:
                self._spans = [span for span in self._spans if span.dated not in gaps]
                self._outbox.remember("gaps", self._spans)

    def __bool__(self) -> bool:
        return bool(self._spans)
