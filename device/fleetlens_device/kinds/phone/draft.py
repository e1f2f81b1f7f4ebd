"""A scan that is not yet saved: its photos, what a person has corrected, and what follows from both."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from string import ascii_uppercase

import msgspec

from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.readings import SpiralReading
from fleetlens_core.messages.transfer import PictureReason
from fleetlens_core.scanning.calls import MOST_PHOTOS, Accept, Correction, Move, Pair, Remove, Rename
from fleetlens_core.scanning.layout import Layout, Tray
from fleetlens_core.scanning.review import Review, Ring, SeenRow, ShownPhoto
from fleetlens_core.vocabulary import UNSURE, Side, coil_name, label_for_side
from fleetlens_device.kinds.base import coil_reading
from fleetlens_device.kinds.phone.photos import ScannedPhoto
from fleetlens_device.kinds.phone.proposal import Trays, choose_trays, paired
from fleetlens_models.spiral.trays.matching import Part, Place, match_trays
from fleetlens_models.spiral.trays.rows import find_rows

FEWEST_TO_ASK = 3  # rings that fit no tray; two may be level by chance
OLD_SECONDS = 900  # a photo's age is worth a word beyond this

_Coil = tuple[str, Side]
_REASONS: dict[str, PictureReason] = {"risky": "risk", "fixed": "fixed", "unsure": "unsure"}


class Draft:
    def __init__(self, machine: str, by: str) -> None:
        self.id = secrets.token_urlsafe(12)
        self.machine, self.by = machine, by
        self.photos: dict[int, ScannedPhoto] = {}  # by a number that is never used again
        self.saved: Review | None = None
        self._added = 0
        self._said: dict[tuple[int, int], _Coil | None] = {}  # by photo and find; None leaves it out
        self._named: list[Tray] | None = None
        self._doubles: set[int] = set()
        self._reviewed: tuple[Layout, Review] | None = None

    def add(self, photo: ScannedPhoto) -> None:
        self._begin_change()
        if len(self.photos) >= MOST_PHOTOS:
            raise FleetlensError(f"a scan takes up to {MOST_PHOTOS} photos")
        self.photos[self._added] = photo
        self._added += 1

    def correct(self, layout: Layout, correction: Correction) -> None:
        review = self.review(layout)
        self._begin_change()
        match correction:
            case Move(photo, find, name):
                self._move(review, _ring(review, photo, find), layout.parse_coil(name) if name else None)
            case Accept(photo, find):
                row = _ring(review, photo, find).row
                for ring in review.rings:
                    if ring.row == row and ring.slot:
                        self._said[ring.photo, ring.find] = (ring.slot, ring.side)
            case Pair(tray, double):
                self._doubles = self._doubles | {tray} if double else self._doubles - {tray}
                self._forget_names()
            case Rename(typed):
                self._named = layout.parse_trays(typed)
                self._forget_names()
            case Remove(photo):
                self.photos.pop(photo, None)

    def review(self, layout: Layout) -> Review:
        """As it was stored, once it has been."""
        if self.saved:
            return self.saved
        if self._reviewed is None or self._reviewed[0] != layout:
            self._reviewed = layout, self._review(layout)
        return self._reviewed[1]

    def captures(self, review: Review) -> Iterator[tuple[SpiralReading, PictureReason | None, bytes]]:
        """Each reading, why its picture is wanted if it is, and the picture."""
        for ring in review.stored:
            photo = self.photos[ring.photo]
            find = photo.finds[ring.find]
            reading = coil_reading(find.answer, photo.at, photo.model, review.machine, ring.slot, ring.side)
            yield msgspec.structs.replace(reading, by=self.by), _REASONS.get(ring.state), find.crop

    def _begin_change(self) -> None:
        if self.saved:
            raise FleetlensError("this scan is saved already; scan again to put it right")
        self._reviewed = None

    def _move(self, review: Review, ring: Ring, coil: _Coil | None) -> None:
        if coil:
            if not any(coil in tray for tray in review.trays):
                raise FleetlensError(f"{review.machine} has no coil {coil_name(*coil)}")
            # The latest word stands: it replaces another ring's claim, and an acceptance of the row.
            stale = [other for other in review.rings if other.photo == ring.photo]
            level = [other for other in stale if ring.row is not None and other.row == ring.row]
            all_said = all((other.photo, other.find) in self._said for other in level)
            for other in stale:
                said = self._said.get((other.photo, other.find))
                if said and (said == coil or (all_said and other in level)):
                    del self._said[other.photo, other.find]
        self._said[ring.photo, ring.find] = coil

    def _forget_names(self) -> None:
        self._said = {key: coil for key, coil in self._said.items() if coil is None}

    def _review(self, layout: Layout) -> Review:
        parts = {number: self._part(number) for number in self.photos}
        trays, proposed, doubt = self._trays(layout, list(parts.values()))
        places = {coil: Place(t, n) for t, tray in enumerate(trays) for n, coil in enumerate(tray)}
        said = {key: places[coil] for key, coil in self._said.items() if coil in places}
        told = [
            replace(part, said={find: place for (photo, find), place in said.items() if photo == number})
            for number, part in parts.items()
        ]
        matched = match_trays(told, [[side for _, side in tray] for tray in trays])
        rings: list[Ring] = []
        rows: list[SeenRow] = []
        for number, part, matches in zip(parts, told, matched, strict=True):
            theirs = self._rings(number)
            for row in part.rows:
                match = next((match for match in matches if match.places.keys() <= set(row.finds)), None)
                if match is None and len(row.finds) < FEWEST_TO_ASK:
                    continue
                count = 1 + sum(seen.photo == number for seen in rows)
                found = match.places if match else {}
                own = {find: part.said[find] for find in row.finds if find in part.said}
                found = {
                    find: place for find, place in found.items() if place not in part.said.values()
                } | own
                sure = bool(match and match.sure and (own or not doubt)) or 0 < len(own) == len(found)
                for find in row.finds:
                    theirs[find].row = len(rows)
                for find, (tray, position) in found.items():
                    _name(theirs[find], trays[tray][position], layout, self.photos[number].at, sure)
                rows.append(SeenRow(number, count, [trays[t][n] for t, n in sorted(found.values())], sure))
            for find, (tray, position) in part.said.items():
                _name(theirs[find], trays[tray][position], layout, self.photos[number].at, sure=True)
            rings += theirs
        self._keep_one_of_each(rings)
        rings.sort(key=lambda ring: places.get((ring.slot or "", ring.side), (len(trays), 0)))
        shown = {(ring.slot, ring.side) for ring in rings}
        is_cut = proposed and not self._named and any(row.may_be_cut for part in told for row in part.rows)
        cut = "The trays run to the photo's edge. Check that none goes on beyond it." if is_cut else None
        return Review(
            scan=self.id,
            machine=layout.machine,
            photos=[
                ShownPhoto(number, photo.name, photo.size, photo.at, photo.at < time.time() - OLD_SECONDS)
                for number, photo in self.photos.items()
            ],
            rings=rings,
            rows=rows,
            trays=trays,
            proposed=proposed,
            lettered=not (self._named or layout.coils),
            unseen=[coil_name(*coil) for coil in places if coil not in shown],
            notes=[note for note in (doubt, cut) if note],
        )

    def _trays(self, layout: Layout, parts: list[Part]) -> Trays:
        if self._named:
            return Trays(self._named, proposed=self._named != layout.trays or not layout.listed)
        chosen = choose_trays(layout, parts)
        if not layout.coils:
            for number in self._doubles.intersection(range(len(chosen.trays))):
                chosen.trays[number] = paired(chosen.trays[number], ascii_uppercase[number], double=True)
        return chosen

    def _part(self, number: int) -> Part:
        photo = self.photos[number]
        without = [find for (of, find), coil in self._said.items() if of == number and coil is None]
        return Part(find_rows(photo.circles, photo.view, without), photo.looks, {})

    def _rings(self, number: int) -> list[Ring]:
        return [
            Ring(
                photo=number,
                find=index,
                circle=find.shown,
                arrow=None if find.answer.label == UNSURE else find.arrow,
                label=find.answer.label,
                tip_degrees=None if find.answer.label == UNSURE else find.answer.tip_degrees,
                confidence=round(find.answer.confidence, 3),
                reason=find.answer.reason,
            )
            for index, find in enumerate(self.photos[number].finds)
        ]

    def _keep_one_of_each(self, rings: list[Ring]) -> None:
        """Of a coil that two photos show, the latest clear view is stored."""
        kept = set()
        for ring in sorted(rings, key=lambda r: (r.label == UNSURE, -self.photos[r.photo].at, -r.photo)):
            if ring.is_stored:
                if ring.name in kept:
                    ring.state, ring.turn = "repeated", None
                kept.add(ring.name)


def _name(ring: Ring, coil: _Coil, layout: Layout, at: float, sure: bool) -> None:
    """Put a ring in a slot, and judge it by that slot's rule."""
    if ring.slot is None:
        ring.label = label_for_side(ring.label, coil[1])
    ring.slot, ring.side = coil
    known = layout.coil(*coil)
    ring.outdated = (known.seen_at or 0) > at
    if not sure:
        ring.state = "in doubt"
    elif ring.label == UNSURE:
        ring.state = "unsure"
    elif known.rule.is_risky(ring.label, ring.tip_degrees):
        ring.state, ring.turn = "risky", known.rule.turn(ring.label, ring.side, ring.tip_degrees)
    else:
        ring.state = "fixed" if known.risky and not ring.outdated else "fine"


def _ring(review: Review, photo: int, find: int) -> Ring:
    for ring in review.rings:
        if (ring.photo, ring.find) == (photo, find):
            return ring
    raise FleetlensError("that photo is no longer part of the scan")
