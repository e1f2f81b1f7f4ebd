"""Opening and closing lots, and the pack-out of each."""

import math
import time
from dataclasses import dataclass, replace
from datetime import tzinfo

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.names import id_if_known, known_id
from fleetlens_backend.fleet.times import local_text, zone_of
from fleetlens_backend.packing.lot_spans import UNASSIGNED
from fleetlens_backend.packing.tallies import LABELS, retally
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.names import id_of
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import lot_tallies, lots
from fleetlens_backend.store.tables.units import gaps, units
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name

UNASSIGNED_NAME = "unassigned"


@dataclass(frozen=True)
class Lot:
    """With no `id` it was never opened: only messages name it, or it is a line's unassigned fruit.

    Its times are then the minutes of its first and last fruit.
    """

    id: int | None
    line: str
    name: str
    grower: str | None
    block: str | None
    cultivar: str | None
    opened_at: float
    closed_at: float | None


@dataclass(frozen=True)
class Gap:
    """A span of a lot in which fruit may have passed uncounted."""

    started_at: float
    ended_at: float
    reason: str


@dataclass(frozen=True)
class PackOut:
    lot: Lot
    counts: dict[str, int]  # A to E, and Unsure
    gaps: list[Gap]
    waiting_for: list[str]  # units that may still hold readings from before the close

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def shares(self) -> dict[str, float]:
        """Of all the fruit, the unsure included."""
        total = self.total or 1
        return {label: count / total for label, count in self.counts.items()}

    @property
    def provisional(self) -> bool:
        return self.lot.closed_at is None or bool(self.waiting_for)


def open_lot(
    database: Database,
    line: str,
    name: str,
    grower: str | None = None,
    block: str | None = None,
    cultivar: str | None = None,
    at: float | None = None,
    until: float | None = None,
) -> Lot:
    """Open a lot, closing at that instant the one that was open. With `until`, record one that is over."""
    line, name = check_name(line, "a line's name"), check_name(name, "a lot's name")
    if name.casefold() == UNASSIGNED_NAME:
        raise FleetlensError(f"{name!r} stands for fruit outside any lot: choose another name")
    given = {"grower": grower, "block": block, "cultivar": cultivar}
    facts = {key: check_name(text, f"a {key}") for key, text in given.items() if text and text.strip()}
    with database.write() as connection:
        start, end = _moment(at), None if until is None else _moment(until)
        line_id = id_if_known(connection, lines, line) or id_of(connection, lines, line)
        others = _lots(connection, line_id)
        if any(other.name.casefold() == name.casefold() for other in others):
            raise FleetlensError(f"{line} already has a lot {name}: choose another name")
        for index, other in enumerate(others):
            if other.closed_at is None and other.opened_at < start:
                others[index] = replace(other, closed_at=start)
                connection.execute(lots.update().filter_by(id=other.id).values(closed_at=start))
        _check_span(connection, line_id, start, end, others)
        connection.execute(
            lots.insert().values(line_id=line_id, name=name, opened_at=start, closed_at=end, **facts)
        )
        return _share_out(connection, line_id, start, name)


def close_lot(database: Database, line: str, at: float | None = None, name: str | None = None) -> Lot:
    """Close the line's open lot. With `name` and `at`, move the close of that lot, even if it is closed."""
    with database.write() as connection:
        end, line_id = _moment(at), known_id(connection, lines, line)
        others = _lots(connection, line_id)
        wanted = [
            lot
            for lot in others
            if (lot.name.casefold() == name.strip().casefold() if name else not lot.closed_at)
        ]
        if not wanted:
            raise FleetlensError(
                f"{line} has no {f'lot {name}' if name else 'open lot'}: see `fleetlens lot list`"
            )
        lot = wanted[0]
        if lot.closed_at is not None and at is None:
            raise FleetlensError(f"lot {lot.name} is already closed: give a time to move its close")
        others.remove(lot)
        _check_span(connection, line_id, lot.opened_at, end, others)
        connection.execute(lots.update().filter_by(id=lot.id).values(closed_at=end))
        return _share_out(connection, line_id, min(end, lot.closed_at or end), lot.name)


def list_lots(database: Database, line: str | None = None) -> list[Lot]:
    """The lots that were opened here, the newest first."""
    with database.read() as connection:
        return _lots(connection, None if line is None else known_id(connection, lines, line))


def pack_out(database: Database, lot_id: int) -> PackOut:
    with database.read() as connection:
        row = connection.execute(select(lots.c.line_id, lots.c.name).filter_by(id=lot_id)).first()
        if row is None:
            raise FleetlensError(f"there is no lot {lot_id}: see `fleetlens lot list`")
        return _pack_outs(connection, row.line_id, row.name)[0]


def pack_outs(database: Database, line: str | None = None) -> list[PackOut]:
    """Every lot, the newest first, with those that only messages name and each line's unassigned fruit."""
    with database.read() as connection:
        ids = (
            connection.scalars(select(lines.c.id)).all()
            if line is None
            else [known_id(connection, lines, line)]
        )
        reports = [report for line_id in ids for report in _pack_outs(connection, line_id)]
    return sorted(reports, key=lambda report: -report.lot.opened_at)


def line_zone(database: Database, line: str) -> tzinfo:
    """The time zone that a line's times go by."""
    with database.read() as connection:
        return _zone(connection, id_if_known(connection, lines, line))


def _pack_outs(connection: Connection, line_id: int, only: str | None = None) -> list[PackOut]:
    line = connection.execute(select(lines.c.name).filter_by(id=line_id)).scalar_one()
    known = {lot.name: lot for lot in _lots(connection, line_id, only)}
    counts, query = {}, select(lot_tallies).filter_by(line_id=line_id)
    for _, name, *numbers, first, last in connection.execute(query.filter_by(lot=only) if only else query):
        counts[name] = dict(zip(LABELS, numbers, strict=True))
        if name not in known:
            known[name] = Lot(
                None, line, name or UNASSIGNED_NAME, None, None, None, first * 60, last * 60 + 60
            )
    earliest = min((lot.opened_at for lot in known.values()), default=0)
    query = select(gaps.c.started_at, gaps.c.ended_at, gaps.c.reason).filter_by(line_id=line_id)
    missed = connection.execute(query.where(gaps.c.ended_at > earliest).order_by(gaps.c.started_at)).all()
    query = select(units.c.name, units.c.synced_until).filter_by(line_id=line_id, retired_at=None)
    synced = connection.execute(query.order_by(units.c.name)).all()
    reports = []
    for name, lot in known.items():
        start, end = lot.opened_at, lot.closed_at or math.inf
        within = [Gap(max(a, start), min(b, end), why) for a, b, why in missed if a < end and b > start]
        behind = [unit for unit, until in synced if lot.closed_at and (until or 0) < lot.closed_at]
        tally = counts.get(name) or dict.fromkeys(LABELS, 0)
        reports.append(PackOut(lot, tally, [] if name == UNASSIGNED else within, behind))
    return reports


def _lots(connection: Connection, line_id: int | None, name: str | None = None) -> list[Lot]:
    query = select(
        lots.c.id, lines.c.name, *lots.c["name", "grower", "block", "cultivar", "opened_at", "closed_at"]
    )
    query = query.select_from(lots.join(lines)).order_by(lots.c.opened_at.desc())
    if line_id is not None:
        query = query.where(lots.c.line_id == line_id)
    return [Lot(*row) for row in connection.execute(query.where(lots.c.name == name) if name else query)]


def _share_out(connection: Connection, line_id: int, since: float, name: str) -> Lot:
    retally(connection, line_id, since)
    announce_change(connection)
    return _lots(connection, line_id, name)[0]


def _moment(at: float | None) -> float:
    """Call it inside the transaction, so that "now" comes after every fruit already counted."""
    now = time.time()
    if at is not None and not 0 < at <= now + 5:
        raise FleetlensError("a lot opens and closes now or in the past: check the time and its time zone")
    return now if at is None else at


def _check_span(
    connection: Connection, line_id: int, start: float, end: float | None, others: list[Lot]
) -> None:
    def words(at: float | None) -> str:
        return "now" if at is None else local_text(at, _zone(connection, line_id))

    if end is not None and end <= start:
        raise FleetlensError(f"the lot opens at {words(start)}, so it must close after that")
    for other in others:
        if other.opened_at < (end or math.inf) and start < (other.closed_at or math.inf):
            raise FleetlensError(
                f"that would overlap lot {other.name}, which runs from {words(other.opened_at)}"
                f" to {words(other.closed_at)}: choose another time"
            )


def _zone(connection: Connection, line_id: int | None) -> tzinfo:
    return zone_of(connection, connection.scalar(select(lines.c.site).filter_by(id=line_id)))
