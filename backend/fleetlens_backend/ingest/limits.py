"""How many readings, places and runs one unit may bring. Each limit lies far above real use."""

from dataclasses import dataclass

from fleetlens_backend.units.allowances import Limit


@dataclass(frozen=True)
class Limits:
    readings: Limit = Limit("readings", 20_000_000, 100_000_000)  # a fast line makes 3 million in a week
    flaws: Limit = Limit("invalid readings or messages", 50_000, 5_000_000)
    places: Limit = Limit("new machines or lines", 5_000, 1_000)  # a long route has 500 machines
    coils: Limit = Limit("new coils", 200_000, 50_000)
    runs: Limit = Limit("new runs", 10_000, 10_000)
    gaps: Limit = Limit("gaps in seq", 200_000, 1_000_000)
    units: Limit = Limit("new units in the whole fleet", 100_000, 100_000)


DEFAULT_LIMITS = Limits()
