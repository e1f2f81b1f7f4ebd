"""Grading a mango: find it in the picture, look closely, and judge maturity and appearance apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fleetlens_core.vocabulary import (
    APPEARANCES,
    MATURITIES,
    UNSURE,
    Appearance,
    MangoLabel,
    Maturity,
    grade_of,
)
from fleetlens_models.mango.views import SIDE, Oval, as_batch, shrunk, view_of
from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import Floats, Model, ModelError

# An opinion is seven chances: that a fruit is in view, of each maturity, and of each appearance.
FRUIT, MATURITY, APPEARANCE = 0, slice(1, 4), slice(4, 7)
THRESHOLDS = {"fruit": 0.5, "confidence": 0.4}
_SMALL, _SURE_OF_SMALL = 0.25, 0.98
_GRADES = np.array([[grade_of(maturity, looks) for looks in APPEARANCES] for maturity in MATURITIES])


@dataclass(frozen=True)
class MangoAnswer:
    """A grade. Maturity and appearance are best guesses even when the label is Unsure."""

    label: MangoLabel
    confidence: float
    maturity: Maturity
    appearance: Appearance


class MangoGrader:
    """The shipped model, or the one at `path`."""

    def __init__(self, path: Path | None = None) -> None:
        self.model = Model("mango", path)
        if self.model.card.input.get("framing", "oval") != "oval":
            raise ModelError(f"{path} comes from the paper's study: it can be explained, but cannot grade")
        self._thresholds = THRESHOLDS | self.model.card.thresholds

    def grade(self, photo: Picture) -> MangoAnswer:
        """Grade any photo of one fruit."""
        return self.answer(self.opinion_of(photo))

    def opinion_of(self, photo: Picture) -> Floats:
        photo = shrunk(photo, 1400)
        oval = self.find(photo)
        view = view_of(photo, oval)
        turned = cv2.transpose(view)
        opinion: Floats = self.opinions([view, cv2.flip(view, -1), cv2.flip(turned, 0), turned]).mean(0)
        # A busy picture has many small patches, and one may well pass for mango skin.
        if oval.radius < _SMALL * min(photo.shape[:2]) and opinion[FRUIT] < _SURE_OF_SMALL:
            opinion[FRUIT] = 0
        return opinion

    def find(self, photo: Picture) -> Oval:
        """Close in on the fruit. With none in view, this is the whole picture."""
        oval = Oval.filling(photo)
        for _ in range(4):
            closer = self._outline(photo, oval)
            if closer is None:
                break
            oval, settled = closer, closer.radius > 0.8 * oval.radius
            if settled:
                break
        return oval

    def opinions(self, views: Sequence[Picture]) -> Floats:
        """One opinion of each view."""
        return self.model.run(as_batch(views))[0]

    def sees_fruit(self, opinion: Floats) -> bool:
        return bool(opinion[FRUIT] >= self._thresholds["fruit"])

    def answer(self, opinion: Floats) -> MangoAnswer:
        maturity = MATURITIES[int(opinion[MATURITY].argmax())]
        # The median class, so that a doubt between first and third comes out as second.
        appearance = APPEARANCES[int((opinion[APPEARANCE].cumsum()[:2] < 0.5).sum())]
        grade = grade_of(maturity, appearance)
        chances = np.outer(opinion[MATURITY], opinion[APPEARANCE])
        confidence = min(float(opinion[FRUIT] * chances[grade == _GRADES].sum()), 1.0)
        sure = self.sees_fruit(opinion) and confidence >= self._thresholds["confidence"]
        return MangoAnswer(grade if sure else UNSURE, confidence, maturity, appearance)

    def _outline(self, photo: Picture, oval: Oval) -> Oval | None:
        """The largest patch of fruit that the network sees in the view of `oval`."""
        cover = self.model.run(as_batch([view_of(photo, oval)]))[1][0, 0]
        fine = cv2.resize(cover, (SIDE // 2, SIDE // 2), interpolation=cv2.INTER_CUBIC)
        if fine.max() < 0.1:
            return None
        # A small fruit covers only part of any one cell.
        level = min(0.5, 0.6 * fine.max())
        patches, _ = cv2.findContours(
            (fine > level).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        edge = cv2.convexHull(max(patches, key=cv2.contourArea)).astype(np.float32) * 2 + 0.5
        if (area := cv2.contourArea(edge)) < 16:
            return None
        found = Oval.of(cv2.transform(edge, oval.matrix()))
        # So coarse a map places a small fruit only roughly: leave room around it for the next look.
        room = max(1, (2500 / area) ** 0.5)
        return found._replace(along=found.along * room, across=found.across * room)
