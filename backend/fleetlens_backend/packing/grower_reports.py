"""What a grower is told about one lot, or about all their lots in a span."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.names import known_id
from fleetlens_backend.fleet.times import parse_time, zone_of
from fleetlens_backend.packing.amendments import amendments_of
from fleetlens_backend.packing.lot_records import read_lots
from fleetlens_backend.packing.pack_outs import PackOut, pack_outs_named, pack_outs_of
from fleetlens_backend.packing.samples import sample_pictures
from fleetlens_backend.packing.tally import Tally
from fleetlens_backend.packing.usual import Usual, usual_for
from fleetlens_backend.packing.wording import note_words, state_words
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.fleet import lines
from fleetlens_backend.store.tables.lines import lots
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import name_key, natural
from fleetlens_core.vocabulary import GRADE_WORDS, UNSURE, Maturity, counted

_REASONS = {"C": "Heavy blemishes", "B": "Light blemishes", "D": "Immature", "E": "Only partly mature"}
_MATURITY_OF: dict[str, Maturity] = {"D": "immature", "E": "partial"}


@dataclass(frozen=True)
class Figure:
    words: str
    count: int
    share: float | None
    usual: float | None  # the same share of the line's usual fruit
    grade: str = ""
    note: str = ""


@dataclass(frozen=True)
class GrowerReport:
    title: str
    grower: str | None
    zone: tzinfo
    pack_outs: list[PackOut]  # the oldest first
    notes: list[list[str]]  # for each: its gaps and edits
    tally: Tally
    usual: Usual | None
    pictures: dict[str, list[bytes]]  # JPEGs, by grade

    @property
    def opened_at(self) -> float:
        return self.pack_outs[0].lot.opened_at

    @property
    def closed_at(self) -> float | None:
        closes = [each.lot.closed_at for each in self.pack_outs]
        return max(filter(None, closes)) if all(closes) else None

    @property
    def provisional(self) -> bool:
        return any(each.provisional for each in self.pack_outs)

    @property
    def state_words(self) -> str:
        if len(self.pack_outs) == 1:
            return state_words(self.pack_outs[0])
        unsettled = sum(each.provisional for each in self.pack_outs)
        return (
            f"Provisional: fruit can still arrive for {counted(unsettled, 'lot')}." if unsettled else "Final."
        )

    @property
    def sections(self) -> dict[str, list[Figure]]:
        return {"grade": self.grades, "downgraded": self.reasons, "length": self.lengths}

    @property
    def grades(self) -> list[Figure]:
        return [
            self._figure(words if grade == UNSURE else f"{grade} {words}", grade)
            for grade, words in GRADE_WORDS.items()
        ]

    @property
    def reasons(self) -> list[Figure]:
        """Why fruit missed first class, the commonest first. Each has the one that set its grade."""
        found = [self._figure(words, grade, self._if_ripe(grade)) for grade, words in _REASONS.items()]
        return sorted((each for each in found if each.count), key=lambda each: -each.count)

    @property
    def lengths(self) -> list[Figure]:
        """Shares are of the fruit that was measured."""
        usual = self.usual.tally if self.usual else Tally()
        others = {band.words: _share(band.count, usual.measured) for band in usual.bands}
        return [
            Figure(band.words, band.count, _share(band.count, self.tally.measured), others[band.words])
            for band in self.tally.filled_bands
        ]

    def _figure(self, words: str, grade: str, note: str = "") -> Figure:
        own, usual = self.tally, self.usual.tally if self.usual else Tally()
        shares = (_share(each.counts[grade], each.total) for each in (own, usual))
        return Figure(words, own.counts[grade], next(shares), next(shares), grade, note)

    def _if_ripe(self, grade: str) -> str:
        if grade not in _MATURITY_OF:
            return ""
        by_maturity = (each.tally for each in self.pack_outs if not each.any_maturity)
        sound = sum(tally.aspects[_MATURITY_OF[grade], "first"] for tally in by_maturity)
        return f"{sound:,} of these were first class in appearance" if sound else ""


def grower_report(
    database: Database,
    *,
    grower: str | None = None,
    lot: str | None = None,
    line: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> GrowerReport:
    """From what a person typed. A lot is in the span in which it opened, so that no two spans share one."""
    if lot and (since or until):
        raise FleetlensError("a report is on one lot or on a span of time: leave out one of them")
    if lot:
        reports = [_one_lot(database, lot, line or None, grower)]
    elif grower:
        with database.read() as connection:
            reports = _lots_of(connection, grower, line, since, until)
    else:
        raise FleetlensError("name a grower, or a lot with --lot")
    latest = reports[-1].lot
    with database.read() as connection:
        zone = zone_of(connection, latest.site)
        usual, pictures = (
            usual_for(connection, [each.lot for each in reports]),
            sample_pictures(connection, reports),
        )
    notes = [note_words(*each, zone) for each in zip(reports, amendments_of(database, reports), strict=True)]
    title = f"{latest.title} on {latest.line}" if lot else counted(len(reports), "lot")
    tally = sum((each.tally for each in reports), Tally())
    return GrowerReport(title, latest.grower, zone, reports, notes, tally, usual, pictures)


def list_growers(database: Database) -> list[str]:
    """Each once, however their name was typed."""
    with database.read() as connection:
        return sorted({name_key(name): name for name in _spellings(connection)}.values(), key=natural)


def _one_lot(database: Database, name: str, line: str | None, grower: str | None) -> PackOut:
    found = pack_outs_named(database, name, line)
    if grower and not (
        found := [each for each in found if name_key(each.lot.grower or "") == name_key(grower)]
    ):
        raise FleetlensError(f"lot {name} is not recorded as {grower}'s: see `fleetlens lot list`")
    if len(on_lines := sorted({each.lot.line for each in found})) > 1:
        raise FleetlensError(
            f"there is a lot {name} on each of {', '.join(on_lines)}: choose one with --line"
        )
    return found[0]


def _lots_of(
    connection: Connection, grower: str, line: str | None, since: str | None, until: str | None
) -> list[PackOut]:
    spellings = [name for name in _spellings(connection) if name_key(name) == name_key(grower)]
    on_line = [lots.c.line_id == known_id(connection, lines, line)] if line else []
    if not (theirs := read_lots(connection, lots.c.grower.in_(spellings), *on_line)):
        raise FleetlensError(
            f"no lot{f' on {line}' if line else ''} has the grower {grower!r}: see `fleetlens lot list`"
        )
    zone = zone_of(connection, theirs[0].site)
    start = parse_time(since, zone) if since else 0
    end = parse_time(until, zone, end_of_day=True) if until else theirs[0].opened_at + 1
    if not (within := [lot for lot in reversed(theirs) if start <= lot.opened_at < end]):
        raise FleetlensError(f"no lot of {theirs[0].grower} opened in that span: see `fleetlens lot list`")
    return pack_outs_of(connection, within)


def _spellings(connection: Connection) -> Sequence[str]:
    named = select(lots.c.grower).where(lots.c.grower.is_not(None))
    return connection.scalars(named.distinct().order_by(lots.c.grower.desc())).all()


def _share(count: int, total: int) -> float | None:
    return count / total if total else None
