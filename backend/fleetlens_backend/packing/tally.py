"""What the numbers in a row of the tallies mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from operator import add

from fleetlens_backend.store.tables.lines import ASPECTS, BAND_EDGES, BANDS, COUNTS, NUMBERS
from fleetlens_core.grades import graded
from fleetlens_core.vocabulary import APPEARANCES, MATURITIES, Appearance, Maturity, grade_of

Counts = dict[str, int]  # by label: A to E, then Unsure

LABELS = tuple(column.capitalize() for column in COUNTS)
PAIRS = tuple(product(MATURITIES, APPEARANCES))
FIRST_ASPECT, FIRST_BAND, LENGTH_SUM, WIDTH_SUM, WIDTHS = map(
    NUMBERS.index, (ASPECTS[0], BANDS[0], "length_sum", "width_sum", "widths")
)

# For each pair of aspects: where it is counted, its usual grade, and its grade at any maturity.
_REGRADING = [
    (position, LABELS.index(usual := grade_of(*pair)), LABELS.index(graded(usual, *pair, any_maturity=True)))
    for position, pair in enumerate(PAIRS, FIRST_ASPECT)
]


@dataclass(frozen=True)
class Band:
    """Fruit from one length up to, but not including, another."""

    from_mm: int | None
    to_mm: int | None
    count: int

    @property
    def words(self) -> str:
        if self.from_mm and self.to_mm:
            return f"{self.from_mm} to {self.to_mm} mm"
        return f"{self.from_mm} mm and over" if self.from_mm else f"Under {self.to_mm} mm"


@dataclass(frozen=True, slots=True)
class Tally:
    """Some fruit, by grade, by aspects and by size."""

    numbers: tuple[int, ...] = (0,) * len(NUMBERS)

    @classmethod
    def of(cls, sums: Iterable[int | None], *, any_maturity: bool = False) -> "Tally":
        """From a row of the tallies, or a sum of rows."""
        numbers = [int(number or 0) for number in sums]
        if any_maturity:
            for position, usual, special in _REGRADING:
                numbers[usual] -= numbers[position]
                numbers[special] += numbers[position]
        return cls(tuple(numbers))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(tuple(map(add, self.numbers, other.numbers)))

    def by_column(self, columns: Sequence[str]) -> dict[str, int]:
        """The numbers of some columns that stand together."""
        return dict(zip(columns, self.numbers[NUMBERS.index(columns[0]) :], strict=False))

    @property
    def counts(self) -> Counts:
        return dict(zip(LABELS, self.numbers, strict=False))

    @property
    def total(self) -> int:
        return sum(self.numbers[:FIRST_ASPECT])

    @property
    def aspects(self) -> dict[tuple[Maturity, Appearance], int]:
        """Of the fruit whose readings gave them."""
        return dict(zip(PAIRS, self.numbers[FIRST_ASPECT:], strict=False))

    @property
    def regradable(self) -> int:
        """How many have one grade as usual and another at any maturity."""
        return sum(self.numbers[position] for position, usual, special in _REGRADING if usual != special)

    @property
    def bands(self) -> list[Band]:
        counts = self.numbers[FIRST_BAND:LENGTH_SUM]
        return list(map(Band, (None, *BAND_EDGES), (*BAND_EDGES, None), counts))

    @property
    def filled_bands(self) -> list[Band]:
        """From the smallest fruit's to the largest's."""
        bands = self.bands
        filled = [index for index, band in enumerate(bands) if band.count]
        return bands[filled[0] : filled[-1] + 1] if filled else []

    @property
    def measured(self) -> int:
        return sum(self.numbers[FIRST_BAND:LENGTH_SUM])

    @property
    def mean_length_mm(self) -> float | None:
        return _mean(self.numbers[LENGTH_SUM], self.measured)

    @property
    def mean_width_mm(self) -> float | None:
        return _mean(self.numbers[WIDTH_SUM], self.numbers[WIDTHS])


def _mean(tenths: int, count: int) -> float | None:
    return round(tenths / count / 10, 1) if count else None
