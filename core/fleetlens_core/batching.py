"""Taking a long list a part at a time."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """As `itertools.batched`, which needs Python 3.12."""
    return (items[start : start + size] for start in range(0, len(items), size))
