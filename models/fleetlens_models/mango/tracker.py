"""Following fruit from frame to frame. They ride one belt, so one shift explains them all."""

import cmath
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetlens_models.mango.finder import Sighting
from fleetlens_models.mango.views import Oval
from fleetlens_models.pictures import Picture

Reals = NDArray[np.float64]

PATIENCE = 600.0  # seconds for which a hidden fruit is remembered on a belt that stands still
REMEMBERED = 100  # counted fruit that have left the frame, and could slip back into it


@dataclass(eq=False)
class Track:
    """One fruit. Places and shifts are complex numbers, x + iy, in pixels."""

    last: Sighting
    best: Sighting  # the clearest, which says what it looks like
    place: complex  # where it is thought to be now, seen or not
    stray: bool  # not seen to ride in: either it was hidden at first, or it is an illusion
    seen_at: float = 0.0
    evidence: float = 0.0  # about the number of clear sightings
    moved: complex = 0j  # from its first sighting to its last
    label: str | None = None  # its grade, once it is counted
    views: list[tuple[float, Picture, Oval]] = field(default_factory=list)  # merit, crop, place in the crop
    viewed_from: complex | None = None

    @property
    def still(self) -> bool:
        """True of one that has never moved, such as a fruit left beside the belt."""
        return self.evidence > 2 and abs(self.moved) < 0.5 * self.best.oval.radius

    def trust(self, then: float) -> float:
        """How much it says about the belt's movement since the frame at `then`."""
        fresh = self.seen_at > then - 1e-6
        return min(self.evidence, 1) * (1 if fresh else 0.3)

    def see(self, sighting: Sighting, at: float) -> None:
        clarity = _clarity(sighting)
        # A half-hidden fruit seems to lie off to one side, so a poor sighting moves it little.
        self.place += (_place(sighting) - self.place) * clarity / (clarity + min(self.evidence, 1))
        self.moved += _place(sighting) - _place(self.last)
        self.last, self.seen_at = sighting, at
        self.best = max(self.best, sighting, key=lambda one: one.score)
        self.evidence += clarity

    def overlaps(self, other: "Track") -> bool:
        if abs(self.place - other.place) > self.best.oval.along + other.best.oval.along:
            return False
        apart, bearing = cmath.polar(self.place - other.place)
        return apart < 0.6 * (self.best.oval.reach(bearing) + other.best.oval.reach(bearing))


class _Crowd(NamedTuple):
    places: NDArray[np.complex128]
    trust: Reals


class Tracker:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.tracks: list[Track] = []
        self.velocity = 0j  # pixels a second
        self.has_measured = False  # fruit showed that velocity in the last frame; otherwise it is a guess
        self._travel = 0j  # recent, so that it outlasts a slip but follows a belt that is reversed for good
        self._departed: deque[Track] = deque(maxlen=REMEMBERED)

    @property
    def heading(self) -> complex:
        """The belt's usual direction, as a unit vector; zero until it has clearly moved."""
        return self._travel / abs(self._travel) if abs(self._travel) > 0.04 * self.width else 0j

    def progress(self, track: Track) -> float:
        """How far past the middle of the frame a fruit is, in pixels."""
        return self._along(track.place - complex(self.width, self.height) / 2).real

    def across(self, track: Track) -> float:
        """A fruit's place on the belt's width, from 0 at the top or the left of the frame to 1."""
        sideways = abs(self.heading.real) >= abs(self.heading.imag)
        return track.place.imag / self.height if sideways else track.place.real / self.width

    def update(self, sightings: Sequence[Sighting], at: float, elapsed: float) -> list[Track]:
        """Take in a frame, `elapsed` seconds after the last. Returns the tracks that have left it."""
        sightings = [sighting for sighting in sightings if not self._stays_put(sighting, at)]
        riders = [track for track in self.tracks if not (track.still and track.seen_at == at)]
        shift, pairs = self._match(riders, sightings, self.velocity * elapsed, at - elapsed)
        for track in riders:
            track.place += shift
        for index, sighting in enumerate(sightings):
            if index not in pairs:
                place, stray = _place(sighting), elapsed > 0 and not self._is_entering(sighting, shift)
                pairs[index] = self._returned(sighting) or Track(sighting, sighting, place, stray)
                self.tracks.append(pairs[index])
            pairs[index].see(sighting, at)
        if elapsed > 0:
            self.velocity = shift / elapsed
        self._travel += shift
        self._travel /= max(1, abs(self._travel) / (3 * self.width))
        self._drop_illusions(at)
        gone = [track for track in self.tracks if self._inset(track.place) < -track.best.oval.radius]
        self.tracks = [track for track in self.tracks if track not in gone]
        return gone

    def remember(self, track: Track) -> None:
        """Keep a counted fruit that has left the frame in mind."""
        self._departed.append(track)

    def _is_entering(self, sighting: Sighting, shift: complex) -> bool:
        place, radius = _place(sighting), sighting.oval.radius
        if not self.heading:
            return self._inset(place - 2 * shift) < radius
        return self._inset(place - self.heading * (2 * abs(shift) + radius)) < min(self._inset(place), 0) - 1

    def _stays_put(self, sighting: Sighting, at: float) -> bool:
        """Whether this is a still fruit, in its old place. Such a one says nothing about the belt."""
        for track in self.tracks:
            if track.still and abs(_place(sighting) - _place(track.last)) < 0.2 * sighting.oval.radius:
                track.see(sighting, at)
                return True
        return False

    def _drop_illusions(self, at: float) -> None:
        """Two fruit cannot share a place, and one that is real is seen again."""
        kept: list[Track] = []
        for track in sorted(self.tracks, key=lambda track: -track.evidence):
            twin = next(filter(track.overlaps, kept), None)
            if twin:
                twin.label = twin.label or track.label
            elif at - track.seen_at < (PATIENCE if track.evidence > 1 and not track.still else 0.3):
                kept.append(track)
        self.tracks = kept

    def _along(self, shift: complex) -> complex:
        """A shift as (along the belt) + i (across it)."""
        return shift * self.heading.conjugate()

    def _inset(self, place: complex) -> float:
        """The distance to the frame's nearest edge; negative outside it."""
        return min(place.real, place.imag, self.width - place.real, self.height - place.imag)

    def _match(
        self, tracks: Sequence[Track], sightings: Sequence[Sighting], expected: complex, then: float
    ) -> tuple[complex, dict[int, Track]]:
        """The belt's shift, and the track of each sighting that has one."""
        self.has_measured = False
        if not sightings or not tracks:
            return expected, {}
        known = _Crowd(
            np.array([track.place for track in tracks]), np.array([track.trust(then) for track in tracks])
        )
        seen = _Crowd(
            np.array([_place(one) for one in sightings]), np.array([_clarity(one) for one in sightings])
        )
        alike = _likeness([track.best for track in tracks], sightings)
        radii = np.array([[track.best.oval.radius] for track in tracks])
        shift = self._likeliest_shift(known, seen, alike, radii, expected)
        errors = seen.places - known.places[:, None] - shift
        apart = np.abs(errors) / radii
        costs = np.where(apart < 0.9 + 0.5 * alike, apart - 0.5 * alike - 0.3 * known.trust[:, None], np.inf)
        pairs: dict[int, Track] = {}
        error, weight = 0j, 0.05
        while np.isfinite(costs.min()):
            row, column = pair = divmod(int(costs.argmin()), len(sightings))
            pairs[column] = tracks[row]
            if apart[pair] < 0.6:
                error += errors[pair] * known.trust[row] * seen.trust[column]
                weight += known.trust[row] * seen.trust[column]
            costs[row] = costs[:, column] = np.inf
        self.has_measured = weight > 0.3
        return complex(shift + error / weight), pairs

    def _likeliest_shift(
        self, known: _Crowd, seen: _Crowd, alike: Reals, radii: Reals, expected: complex
    ) -> complex:
        """Every pairing of a track with a sighting proposes a shift; the one that explains most wins."""
        offsets = seen.places - known.places[:, None]
        surprise = np.abs(offsets - expected) / self.width
        promise = alike * known.trust[:, None] * seen.trust - 2 * surprise
        shifts = np.append(offsets.ravel()[np.argsort(-promise.ravel())[:12]], (expected, 0))
        fit = np.exp(-((np.abs(offsets - shifts[:, None, None]) / (0.5 * radii)) ** 2)) * (
            0.55 + 0.25 * alike
        )
        # A fruit that would vanish, or appear from nowhere, tells against a shift. Crossing an edge does not.
        staying = self._in_view(known.places + shifts[:, None], radii.mean())
        arrived = self._in_view(seen.places - shifts[:, None], radii.mean())
        support = ((fit * seen.trust).max(2) - 0.4 * staying) @ known.trust
        support += ((fit).max(1) - 0.4 * arrived) @ seen.trust
        # A belt may stop or slip at any moment, but it does not leap, nor move sideways.
        change = np.abs(shifts - expected) / self.width
        leap = np.maximum(np.abs(shifts) - abs(expected), 0) / self.width
        sideways = np.abs((shifts * self.heading.conjugate()).imag) / radii.mean()
        doubt = (3 * change + 3 * leap if self.heading else 2 * change) + sideways
        # In a long row of like fruit, a shift by one fruit more explains nearly as much, so doubt must grow.
        return complex(shifts[(support - doubt * (1 + seen.trust.sum() / 3)).argmax()])

    def _in_view(self, places: NDArray[np.complex128], margin: float) -> Reals:
        inset = np.minimum(
            np.minimum(places.real, self.width - places.real),
            np.minimum(places.imag, self.height - places.imag),
        )
        return np.clip(1 + inset / margin, 0, 1)

    def _returned(self, sighting: Sighting) -> Track | None:
        """The counted fruit that left the frame where this one comes in. New ones come from the far side."""
        place, radius = _place(sighting), sighting.oval.radius
        near = [
            track
            for track in reversed(self._departed)
            if abs(place - track.place) < 0.2 * self.width + 2 * radius
            and abs(self._along(place - track.place).imag) < 0.6 * radius
        ]
        if not near:
            return None
        # The last to leave is the first to return.
        alike = _likeness([track.best for track in near], [sighting])[:, 0] - 0.1 * np.arange(len(near))
        track = near[int(alike.argmax())]
        self._departed.remove(track)
        track.place = place
        return track


def _place(sighting: Sighting) -> complex:
    return complex(sighting.oval.x, sighting.oval.y)


def _clarity(sighting: Sighting) -> float:
    return min(sighting.score / 0.7, 1) ** 3


def _likeness(these: Sequence[Sighting], those: Sequence[Sighting]) -> Reals:
    """From 0 to 1 for every pair, by size, shape and tint."""
    ours, theirs = (np.array([_traits(one) for one in sightings]) for sightings in (these, those))
    return np.asarray(1 / (1 + (np.abs(ours[:, None] - theirs) ** 2).sum(2)))


def _traits(sighting: Sighting) -> list[complex]:
    oval = sighting.oval
    shape = cmath.log(oval.along / oval.across) * cmath.exp(2j * oval.turn)
    return [cmath.log(oval.radius) / 0.2, shape / 0.4, complex(*sighting.tint) / 0.04]
