"""`fleetlens grower report`: telling a grower how their fruit graded, and why."""

import sys
import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json


def report(
    grower: str | None = None,
    *,
    lot: str | None = None,
    line: str | None = None,
    since: str | None = None,
    until: str | None = None,
    out: Path | None = None,
    as_csv: Annotated[bool, Parameter(name="--csv", negative=())] = False,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Write a report on a grower's lots, or on one lot, as a page to print or as CSV.

    Parameters
    ----------
    grower
        As their lots name them, in any letter case.
    lot
        Report on this lot alone.
    line
        Only lots on this line.
    since
        Only lots that opened from then on: 2027-01-31 in the site's time, or an age such as 7d.
    until
        Only lots that opened before then. A day is included.
    out
        A file that ends in .html or .csv. Default: the standard output.
    as_csv
        Write CSV, and not a page.
    """
    from fleetlens_backend.packing.grower_page import report_page
    from fleetlens_backend.packing.grower_reports import grower_report
    from fleetlens_backend.packing.lot_rows import lot_fields
    from fleetlens_backend.records.lots_csv import report_csv

    if out and (as_json or out.suffix.lower() not in ((".csv",) if as_csv else (".html", ".htm", ".csv"))):
        raise FleetlensError(f"--out {out} must end in .html for a page or .csv for CSV, and takes no --json")
    if not (out or as_csv or as_json) and sys.stdout.isatty():
        raise FleetlensError("say where the page is to go, such as --out report.html")
    found = grower_report(store.open(), grower=grower, lot=lot, line=line, since=since, until=until)
    if as_json:
        about = {"grower": found.grower, "total": found.tally.total, "provisional": found.provisional}
        its_lots = [
            lot_fields(each) | {"notes": notes}
            for each, notes in zip(found.pack_outs, found.notes, strict=True)
        ]
        print_json([about | found.sections | {"lots": its_lots}])
        return
    as_csv = as_csv or bool(out and out.suffix.lower() == ".csv")
    text = report_csv(found) if as_csv else report_page(found, time.time())
    if out:
        out.write_bytes(text.encode("utf-8-sig" if as_csv else "utf-8"))  # Excel needs the mark
        print(f"Wrote {out}: {found.title}, {found.tally.total:,} fruit. {found.state_words}")
    else:
        sys.stdout.buffer.write(text.encode())
