"""`fleetlens lot`: counting each grower's fruit apart."""

from typing import TYPE_CHECKING

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, who
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.json_lines import AsJson, print_json
from fleetlens_core.vocabulary import GRADE_WORDS, UNSURE

if TYPE_CHECKING:
    from fleetlens_backend.packing.pack_outs import PackOut
    from fleetlens_backend.store.database import Database


def open_lot(
    line: str,
    name: str,
    *,
    grower: str | None = None,
    block: str | None = None,
    cultivar: str | None = None,
    at: str | None = None,
    until: str | None = None,
    by: By = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Open a lot on a line. The lot that was open there closes at the same instant.

    Parameters
    ----------
    line
        The line's name.
    name
        The lot's name, which must be new on this line.
    grower
        Whose fruit it is.
    block
        The part of the orchard that it came from.
    cultivar
        Such as Carabao.
    at
        When it opened: "2027-01-31 14:30" in the site's time, or an age such as 20m. Default: now.
    until
        When it closed, for a lot that is already over.
    """
    from fleetlens_backend.fleet.times import local_text, parse_time
    from fleetlens_backend.packing import lots
    from fleetlens_backend.packing.lines import list_lines

    database = store.open()
    zone, in_service, retired = (
        lots.line_zone(database, line),
        list_lines(database),
        list_lines(database, retired=True),
    )
    start = parse_time(at, zone) if at else None
    end = parse_time(until, zone, end_of_day=True) if until else None
    lot = lots.open_lot(database, line, name, grower, block, cultivar, start, end, by=who(by))
    for other in lots.list_lots(database, lot.line):
        if other.closed_at == lot.opened_at:
            print(f"Lot {other.name} ends where this one starts.")
    print(f"Opened lot {lot.name} on {lot.line} at {local_text(lot.opened_at, zone)}.")
    if lot.line in retired:
        print(f"The line {lot.line} is retired: `fleetlens line retire --undo` brings it back.")
    elif lot.line not in in_service:
        print(f"The line {lot.line} is new. Its unit must give this name.")


def close_lot(
    line: str,
    name: str | None = None,
    *,
    at: str | None = None,
    by: By = None,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Close a line's lot, and show its pack-out.

    Parameters
    ----------
    line
        The line's name.
    name
        A lot whose close you want to move. Default: the open one.
    at
        When it closed: "2027-01-31 14:30" in the site's time, or an age such as 20m. Default: now.
    """
    from fleetlens_backend.fleet.times import parse_time
    from fleetlens_backend.packing import lots
    from fleetlens_backend.packing.pack_outs import pack_out

    database = store.open()
    end = parse_time(at, lots.line_zone(database, line), end_of_day=True) if at else None
    lot = lots.close_lot(database, line, end, name, by=who(by))
    assert lot.id
    _report(database, [pack_out(database, lot.id)], as_json)


def list_lots(line: str | None = None, *, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """List the lots, the newest first, with each line's unassigned fruit.

    Parameters
    ----------
    line
        Only this line's.
    """
    from fleetlens_backend.fleet.times import local_text
    from fleetlens_backend.packing.lot_rows import LotRow
    from fleetlens_backend.packing.lots import line_zone
    from fleetlens_backend.packing.pack_outs import pack_outs

    database = store.open()
    reports = pack_outs(database, line)
    if as_json:
        print_json(map(LotRow.of, reports))
        return
    zones = {name: line_zone(database, name) for name in {each.lot.line for each in reports}}
    rows = []
    for each in reports:
        lot = each.lot
        span = (at and local_text(at, zones[lot.line]) for at in (lot.opened_at, lot.closed_at))
        state: str = "provisional" if each.state == "open" else each.state
        state += ", changed" if each.changed_since_final else ""
        rows.append((lot.line, lot.name, lot.grower, *span, f"{each.total:,}", state))
    header = ("line", "lot", "grower", "opened", "closed", "fruit", "count")
    print_table(header, rows, "There are no lots. Open one with `fleetlens lot open LINE NAME`.")


def report(
    name: str, *, line: str | None = None, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA
) -> None:
    """Show a lot's pack-out: counts and shares by grade and size, with gaps and edits.

    Parameters
    ----------
    name
        The lot's name, or "unassigned".
    line
        Only on this line. Default: on each line that has the lot.
    """
    from fleetlens_backend.packing.pack_outs import pack_outs_named

    database = store.open()
    _report(database, pack_outs_named(database, name, line), as_json)


def _report(database: "Database", reports: list["PackOut"], as_json: bool) -> None:
    from fleetlens_backend.packing.amendments import amendments_of
    from fleetlens_backend.packing.lot_rows import lot_fields
    from fleetlens_backend.packing.lots import line_zone
    from fleetlens_backend.packing.wording import fact_words, note_words, span_words, state_words

    amended = list(zip(reports, amendments_of(database, reports), strict=True))
    if as_json:
        print_json(lot_fields(each) | {"gap_list": each.gaps, "edits": edits} for each, edits in amended)
        return
    for index, (each, edits) in enumerate(amended):
        lot, zone = each.lot, line_zone(database, each.lot.line)
        print("\n" * bool(index) + ", ".join([f"{lot.title} on {lot.line}", *fact_words(lot)]))
        print(f"F{span_words(lot, zone)[1:]}{', graded by appearance alone' if each.any_maturity else ''}\n")
        _print_counts(each)
        print(*note_words(each, edits, zone), state_words(each), sep="\n")


def _print_counts(pack_out: "PackOut") -> None:
    tally = pack_out.tally
    rows = [
        (
            words if label == UNSURE else f"{label} {words}",
            f"{pack_out.counts[label]:,}",
            f"{pack_out.shares[label]:.1%}",
        )
        for label, words in GRADE_WORDS.items()
    ]
    print_table(("grade", "fruit", "share"), [*rows, ("Total", f"{tally.total:,}", None)], "")
    print()
    if tally.measured:
        bands = [
            (band.words, f"{band.count:,}", f"{band.count / tally.measured:.1%}")
            for band in tally.filled_bands
        ]
        print_table(("length", "fruit", "share"), [*bands, ("Measured", f"{tally.measured:,}", None)], "")
        print()
