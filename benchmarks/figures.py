"""What a benchmark reports, and how rivals are timed side by side."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

# The public photo sets, where they lie beside the checkout. docs/models.md says where to get them.
DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Figure:
    """One row of the measurements page."""

    what: str
    measured: str
    target: str = ""
    met: bool | None = None


def median_seconds(rivals: Mapping[str, Callable[[], object]], rounds: int = 200) -> dict[str, float]:
    """Time each rival in turn, round after round, so that a noisy moment hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, rival in rivals.items():
            started = time.perf_counter()
            rival()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(samples) for name, samples in times.items()}
