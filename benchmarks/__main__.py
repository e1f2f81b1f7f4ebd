"""Run every benchmark, or those named, and print their tables or write them into a page."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

from cyclopts import run

from benchmarks.figures import Figure

FOLDER = Path(__file__).parent
VERDICTS = {True: "met", False: "**missed**", None: ""}


def main(*names: str, write: Path | None = None) -> None:
    """Measure, on a machine that is doing nothing else.

    Parameters
    ----------
    names
        The benchmarks to run. Default: all.
    write
        A Markdown page. Each table replaces the one under the comment that names its benchmark.
    """
    known = sorted(path.stem for path in FOLDER.glob("[!_]*.py") if "\ndef measure(" in path.read_text())
    if unknown := set(names) - set(known):
        sys.exit(f"No benchmark is named {', '.join(sorted(unknown))}. There are: {', '.join(known)}")
    if len(names) != 1:
        # Each gets a process of its own, so that none inherits another's imports, threads or heap.
        page = ["--write", str(write)] if write else []
        runs = [subprocess.run([sys.executable, "-m", "benchmarks", name, *page]) for name in names or known]
        sys.exit(any(finished.returncode for finished in runs))
    sys.path.append(str(FOLDER.parent / "tests"))  # for the real servers in tests/support
    table = _table(importlib.import_module(f"benchmarks.{names[0]}").measure())
    print(f"\n{names[0]}\n\n{table}", flush=True)
    if write:
        place = re.compile(rf"(<!-- {names[0]} -->\n\n)(\|.*\n)*")
        text, found = place.subn(lambda match: match[1] + table, write.read_text())
        if not found:
            sys.exit(f"{write} has no line <!-- {names[0]} --> to put the table under")
        write.write_text(text)


def _table(figures: list[Figure]) -> str:
    rows = [f"| {row.what} | {row.measured} | {row.target} | {VERDICTS[row.met]} |\n" for row in figures]
    return "".join(["| | Measured | Target | |\n", "|---|---|---|---|\n", *rows])


run(main)
