"""Waiting longer after each try, and never in step with other units."""

import random


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        self.first = first
        self.longest = longest
        self.tries = 0  # since the last reset
        self.due = 0.0  # when the next try may be made

    def tried(self, now: float) -> None:
        self.due = now + min(self.first * 2 ** min(self.tries, 20), self.longest) * random.uniform(1, 1.5)
        self.tries += 1

    def reset(self) -> None:
        self.tries, self.due = 0, 0.0
