"""Opening, closing, correcting and deleting lots."""

import time
from dataclasses import replace
from datetime import tzinfo
from typing import Any

from fleetlens_backend.fleet.names import id_if_known, known_id, name_or_none, register
from fleetlens_backend.packing.changes import Change, change_lots
from fleetlens_backend.packing.clock_steps import pull_back
from fleetlens_backend.packing.lot_records import UNASSIGNED_NAME, Lot, read_lots, zone_of_line
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import lots
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name, name_key

UNNAMED = "someone"  # for the record, where the caller knows of no person


def open_lot(
    database: Database,
    line: str,
    name: str,
    grower: str | None = None,
    block: str | None = None,
    cultivar: str | None = None,
    at: float | None = None,
    until: float | None = None,
    *,
    by: str = UNNAMED,
) -> Lot:
    """Open a lot, closing at that instant the one that was open. With `until`, record one that is over."""
    name, facts = _lot_name(name), _facts(grower=grower, block=block, cultivar=cultivar)
    _check_clock(database)
    start, end = _moment(at), None if until is None else _moment(until)
    if end is not None and end <= start:
        raise FleetlensError("a lot must close after it opens: check the two times")
    line = register(database, "line", line)
    with database.read() as connection:
        found = connection.execute(lines.select().filter_by(name=line)).one()

    def revise(others: list[Lot]) -> tuple[Lot, list[Lot]]:
        lot = _after_the_last(Lot(None, found.id, line, found.site, name, start, end, **facts), others)
        _check_is_free(lot, others)
        ended = (
            replace(other, closed_at=start) if other.closed_at is None and other.opened_at < start else other
            for other in others
        )
        return lot, [*ended, lot]

    return change_lots(database, found.id, revise, by).lot


def close_lot(
    database: Database, line: str, at: float | None = None, name: str | None = None, *, by: str = UNNAMED
) -> Lot:
    """Close the line's open lot. With `name` and `at`, move the close of that lot, even if it is closed."""
    _check_clock(database)
    end = _moment(at)

    def revise(its_lots: list[Lot]) -> tuple[Lot, list[Lot]]:
        lot = _find(its_lots, line, name)
        if lot.closed_at is not None and at is None:
            raise FleetlensError(f"lot {lot.name} is already closed: give a time to move its close")
        return _swap(its_lots, replace(lot, closed_at=end))

    return change_lots(database, _line_id(database, line), revise, by).lot


def edit_lot(
    database: Database,
    line: str,
    name: str,
    *,
    by: str,
    rename: str | None = None,
    grower: str | None = None,
    block: str | None = None,
    cultivar: str | None = None,
    at: float | None = None,
    until: float | None = None,
    reopen: bool = False,
    dry_run: bool = False,
) -> Change:
    """Change what is given, and nothing else. Empty text clears a grower, block or cultivar."""
    if reopen and until is not None:
        raise FleetlensError("a lot that is reopened has no close: give one or the other")
    given = _facts(grower=grower, block=block, cultivar=cultivar)
    given |= {key: _moment(to) for key, to in (("opened_at", at), ("closed_at", until)) if to is not None}
    if reopen:
        given["closed_at"] = None

    def revise(its_lots: list[Lot]) -> tuple[Lot, list[Lot]]:
        lot = _after_the_last(replace(_find(its_lots, line, name), **given), its_lots)
        if rename is not None and (new_name := _lot_name(rename)) != lot.name:
            # Messages that give the old name, sent or still to come, go on meaning this lot.
            lot = replace(lot, name=new_name, former_names=[*(lot.former_names or ()), lot.name])
            _check_is_free(lot, its_lots)
        return _swap(its_lots, lot)

    return change_lots(database, _line_id(database, line), revise, by, dry_run=dry_run)


def delete_lot(database: Database, line: str, name: str, *, by: str, dry_run: bool = False) -> Change:
    """Its fruit stays, and counts as if the lot had never been opened."""

    def revise(its_lots: list[Lot]) -> tuple[Lot, list[Lot]]:
        lot = _find(its_lots, line, name)
        return lot, [other for other in its_lots if other is not lot]

    return change_lots(database, _line_id(database, line), revise, by, dry_run=dry_run)


def list_lots(database: Database, line: str | None = None) -> list[Lot]:
    """The lots that were opened here, the newest first."""
    with database.read() as connection:
        on_line = [] if line is None else [lots.c.line_id == known_id(connection, lines, line)]
        return read_lots(connection, *on_line)


def line_zone(database: Database, line: str) -> tzinfo:
    """The time zone that a line's times go by."""
    with database.read() as connection:
        return zone_of_line(connection, id_if_known(connection, lines, line))


def _check_clock(database: Database) -> None:
    """A command shares the server's clock only where it shares its disk. Elsewhere the server sees to it."""
    if database.is_sqlite:
        pull_back(database)


def _line_id(database: Database, line: str) -> int:
    with database.read() as connection:
        return known_id(connection, lines, line)


def _find(its_lots: list[Lot], line: str, name: str | None) -> Lot:
    """By its name, or with none the open one."""
    for lot in sorted(its_lots, key=lambda lot: lot.name != name):
        if lot.closed_at is None if name is None else name_key(lot.name) == name_key(name):
            return lot
    wanted = "open lot" if name is None else f"lot {name!r} that was opened here"
    raise FleetlensError(f"{line} has no {wanted}: see `fleetlens lot list`")


def _after_the_last(lot: Lot, its_lots: list[Lot]) -> Lot:
    """Times are shown to the second, so an opening typed from another lot's close may fall just before it."""
    for other in its_lots:
        if other.id != lot.id and other.closed_at and int(other.closed_at) == lot.opened_at:
            return replace(lot, opened_at=other.closed_at)
    return lot


def _swap(its_lots: list[Lot], lot: Lot) -> tuple[Lot, list[Lot]]:
    return lot, [lot if other.id == lot.id else other for other in its_lots]


def _check_is_free(lot: Lot, its_lots: list[Lot]) -> None:
    key = name_key(lot.name)
    for other in its_lots:
        if other.id != lot.id and name_key(other.name) == key:
            raise FleetlensError(f"{lot.line} already has a lot {other.name}: choose another name")


def _lot_name(typed: str) -> str:
    name = check_name(typed, "a lot's name")
    if name_key(name) == UNASSIGNED_NAME:
        raise FleetlensError(f"{name!r} stands for fruit outside any lot: choose another name")
    return name


def _facts(**typed: str | None) -> dict[str, Any]:
    return {fact: name_or_none(text, fact) for fact, text in typed.items() if text is not None}


def _moment(at: float | None) -> float:
    now = time.time()
    if at is not None and not 0 < at <= now + 5:
        raise FleetlensError("a lot opens and closes now or in the past: check the time and its time zone")
    return now if at is None else at
