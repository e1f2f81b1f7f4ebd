"""`fleetlens lot`: counting each grower's fruit apart."""

from datetime import tzinfo
from typing import TYPE_CHECKING

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.errors import FleetlensError
from fleetlens_core.vocabulary import GRADE_WORDS, UNSURE

if TYPE_CHECKING:
    from fleetlens_backend.packing.lots import PackOut


def open_lot(
    line: str,
    name: str,
    *,
    grower: str | None = None,
    block: str | None = None,
    cultivar: str | None = None,
    at: str | None = None,
    until: str | None = None,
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
    zone, known_lines = lots.line_zone(database, line), list_lines(database)
    start = parse_time(at, zone) if at else None
    end = parse_time(until, zone, end_of_day=True) if until else None
    lot = lots.open_lot(database, line, name, grower, block, cultivar, start, end)
    for other in lots.list_lots(database, lot.line):
        if other.closed_at == lot.opened_at:
            print(f"Lot {other.name} ends where this one starts.")
    print(f"Opened lot {lot.name} on {lot.line} at {local_text(lot.opened_at, zone)}.")
    if lot.line not in known_lines:
        print(f"The line {lot.line} is new. Its unit must give exactly this name.")


def close_lot(
    line: str, name: str | None = None, *, at: str | None = None, store: DataOptions = DEFAULT_DATA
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

    database = store.open()
    zone = lots.line_zone(database, line)
    lot = lots.close_lot(database, line, parse_time(at, zone, end_of_day=True) if at else None, name)
    assert lot.id
    _print(lots.pack_out(database, lot.id), zone)


def list_lots(line: str | None = None, *, store: DataOptions = DEFAULT_DATA) -> None:
    """List the lots, the newest first, with each line's unassigned fruit.

    Parameters
    ----------
    line
        Only this line's.
    """
    from fleetlens_backend.fleet.times import local_text
    from fleetlens_backend.packing import lots

    database = store.open()
    reports = lots.pack_outs(database, line)
    zones = {name: lots.line_zone(database, name) for name in {each.lot.line for each in reports}}
    rows = []
    for each in reports:
        lot = each.lot
        span = (at and local_text(at, zones[lot.line]) for at in (lot.opened_at, lot.closed_at))
        rows.append((lot.line, lot.name, lot.grower, *span, f"{each.total:,}", _standing(each)))
    header = ("line", "lot", "grower", "opened", "closed", "fruit", "count")
    print_table(header, rows, "There are no lots. Open one with `fleetlens lot open LINE NAME`.")


def report(name: str, *, line: str | None = None, store: DataOptions = DEFAULT_DATA) -> None:
    """Show a lot's pack-out: counts and shares by grade, with unsure fruit and gaps.

    Parameters
    ----------
    name
        The lot's name, or "unassigned".
    line
        Only on this line. Default: on each line that has the lot.
    """
    from fleetlens_backend.packing import lots

    database = store.open()
    found = [
        each for each in lots.pack_outs(database, line) if each.lot.name.casefold() == name.strip().casefold()
    ]
    if not found:
        raise FleetlensError(
            f"there is no lot {name!r}{f' on {line}' if line else ''}: see `fleetlens lot list`"
        )
    for index, each in enumerate(found):
        if index:
            print()
        _print(each, lots.line_zone(database, each.lot.line))


def _standing(pack_out: "PackOut") -> str:
    if pack_out.provisional:
        return "provisional"
    return "final" if pack_out.lot.id else "so far"


def _print(pack_out: "PackOut", zone: tzinfo) -> None:
    from fleetlens_backend.fleet.times import age_words, local_text

    lot = pack_out.lot
    facts = {"grower": lot.grower, "block": lot.block, "cultivar": lot.cultivar}
    print(
        ", ".join(
            [f"Lot {lot.name} on {lot.line}", *(f"{key} {text}" for key, text in facts.items() if text)]
        )
    )
    end = local_text(lot.closed_at, zone) if lot.closed_at else "now"
    print(f"From {local_text(lot.opened_at, zone)} to {end}\n")
    rows = [
        (
            words if label == UNSURE else f"{label} {words}",
            f"{pack_out.counts[label]:,}",
            f"{pack_out.shares[label]:.1%}",
        )
        for label, words in GRADE_WORDS.items()
    ]
    print_table(("grade", "fruit", "share"), [*rows, ("Total", f"{pack_out.total:,}", None)], "")
    print()
    for gap in pack_out.gaps:
        length = age_words(max(gap.ended_at - gap.started_at, 1))
        print(f"Gap of {length} from {local_text(gap.started_at, zone)}: {gap.reason}")
    waiting = (
        f"waiting for {', '.join(pack_out.waiting_for)} to catch up" if lot.closed_at else "the lot is open"
    )
    print(f"Provisional: {waiting}." if pack_out.provisional else f"{_standing(pack_out).capitalize()}.")
