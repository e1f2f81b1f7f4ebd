"""Waiting longer after each try."""

import random


class Backoff:
    """Each wait is stretched by a factor drawn from `jitter`, so that a fleet does not retry in step."""

    def __init__(self, first: float, longest: float, jitter: tuple[float, float] = (1, 1.5)) -> None:
        self._first, self._longest, self._jitter = first, longest, jitter
        self.tries = 0  # since the last reset
        self.due = 0.0  # when the next try may be made

    def wait_after(self, tries: int) -> float:
        return min(self._first * 2.0 ** min(tries, 20), self._longest) * random.uniform(*self._jitter)

    def tried(self, now: float) -> None:
        self.due = now + self.wait_after(self.tries)
        self.tries += 1

    def reset(self) -> None:
        self.tries, self.due = 0, 0.0
