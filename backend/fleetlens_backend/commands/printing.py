"""Tables and progress on the terminal."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]], empty: str) -> None:
    """Aligned columns, one line a row, or `empty` if there are no rows. No cell can steer the terminal."""
    cells = [["-" if cell in (None, "") else _CONTROL.sub(" ", str(cell)) for cell in row] for row in rows]
    if not cells:
        print(empty)
        return
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *cells)))


def print_outcome(outcome: object, dry_run: bool) -> None:
    """What an edit changed, or would change."""
    print(_CONTROL.sub(" ", str(outcome)) + " Nothing was changed: this was a dry run." * dry_run)


@contextmanager
def progress_bar(doing: str, *, shown: bool = True) -> Iterator[Callable[[float], object]]:
    """A function that takes the share done. The bar pulses until it is first called."""
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda share: bar.update(task, total=1, completed=share)
