"""What a line unit has counted of the open lot, for its LCD."""

from collections import Counter
from collections.abc import Iterable
from typing import cast

import msgspec

from fleetlens_core.grades import graded
from fleetlens_core.messages.readings import MangoReading
from fleetlens_device.kinds.base import Capture


class Tally(msgspec.Struct):
    lot: str | None = None
    any_maturity: bool = False
    counts: dict[str, int] = {}
    # Kept all along, since a lot's cultivar may be put right while it runs.
    by_appearance: dict[str, int] = {}

    @property
    def shown(self) -> dict[str, int]:
        return self.by_appearance if self.any_maturity else self.counts

    def plus(self, captures: Iterable[Capture]) -> "Tally":
        counts, by_appearance = Counter(self.counts), Counter(self.by_appearance)
        for capture in captures:
            reading = cast(MangoReading, capture.reading)
            counts[reading.label] += 1
            by_appearance[graded(reading.label, reading.maturity, reading.appearance, any_maturity=True)] += 1
        return Tally(self.lot, self.any_maturity, dict(counts), dict(by_appearance))
