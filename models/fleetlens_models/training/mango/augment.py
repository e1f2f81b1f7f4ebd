"""Staging training views, so that background, light, gloss and camera tell nothing about a fruit's grade."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_core.vocabulary import APPEARANCES, Appearance, Maturity
from fleetlens_models.mango.views import GREY, RADIUS, SIDE, Oval
from fleetlens_models.painters import skin
from fleetlens_models.painters.clutter import paint_clutter, paint_surface
from fleetlens_models.painters.layers import REACH, SIZE, as_bytes, blend, clouds, shadow_of
from fleetlens_models.pictures import Picture, encode_jpeg
from fleetlens_models.training.mango.specimens import Specimen

Prop = TypeVar("Prop")

CELLS = SIDE // 16
_SQUARE = (SIDE, SIDE)
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]


class Sample(NamedTuple):
    """A view and its answers. None is unknown."""

    view: Picture
    cells: Picture  # CELLS x CELLS x (fruit, blemish)
    fruit: bool
    maturity: Maturity | None = None
    appearance: Appearance | None = None


class Augmenter:
    """Props are painted once, `stock` of each, and then combined afresh for every view."""

    def __init__(self, rng: Generator, stock: int, clutter: Sequence[Picture] = ()) -> None:
        self.rng = rng
        self.clutter = list(clutter)
        self._surfaces = [paint_surface(rng, SIDE) for _ in range(stock)]
        self._blemishes = {looks: [skin.blemishes(rng, looks) for _ in range(stock)] for looks in APPEARANCES}
        self._gloss = [skin.gloss(rng) for _ in range(stock)]
        self._pores = [paint(rng) for paint in (skin.pores, skin.pores, skin.mottle) * (stock // 6)]
        self._blushes = [skin.blush(rng, rng.uniform(0.7, 2.8)) for _ in range(stock // 2)]
        self._blooms = [skin.bloom(rng) for _ in range(stock // 4)]
        self._lights = [self._light() for _ in range(stock // 2)]
        self._grain = rng.standard_normal((2 * SIDE, 2 * SIDE, 3), np.float32)

    def pick(self, props: Sequence[Prop]) -> Prop:
        return props[int(self.rng.integers(len(props)))]

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def blemished(self, host: Specimen, appearance: Appearance, layer: Picture | None = None) -> Specimen:
        """A sound fruit with this layer of blemishes, or with painted ones."""
        layer = self._turned(self.pick(self._blemishes[appearance]) if layer is None else layer)
        marks = cv2.max(host.marks, cv2.min(cv2.extractChannel(layer, 3), cv2.extractChannel(host.layer, 3)))
        return Specimen(blend(host.layer, layer), marks, host.maturity, appearance, False)

    def reddened(self, specimen: Specimen) -> Specimen:
        """The same fruit as a red cultivar: blushed, waxy or both."""
        layer = specimen.layer
        if sunned := self.chance(0.85):
            layer = skin.blushed(self.rng, layer, self._turned(self.pick(self._blushes)))
        if not sunned or self.chance(0.3):
            layer = blend(layer, self._turned(self.pick(self._blooms)))
        return replace(specimen, layer=layer)

    def stage(self, specimen: Specimen, neighbour: Specimen | None, *, far: bool) -> Sample:
        """A close view, as the grader judges; or a `far` one, from which it must find the fruit."""
        layer = specimen.layer
        # Fine shades and faint marks decide many real labels, so half of the photos are treated gently.
        gently = specimen.photographed and self.chance(0.5)
        for props, share in ((self._pores, 0.4), (self._gloss, 0.6)):
            if not gently and self.chance(share):
                layer = blend(layer, self._turned(self.pick(props)))
        if specimen.photographed and self.chance(0.1):
            layer = skin.with_stalk(self.rng, layer)
        scale = self.rng.uniform(0.12, 1.2) if far else self.rng.uniform(0.92, 1.1)
        pose = self._pose(scale, far)
        posed = cv2.warpAffine(layer, pose, _SQUARE, borderMode=cv2.BORDER_REPLICATE)
        if specimen.photographed and scale > 0.85 and self.chance(0.35):
            view = cv2.cvtColor(posed, cv2.COLOR_BGRA2BGR)
        else:
            view = blend(self._background(posed, None if far else neighbour, far), posed)
        view = self.photograph(view, 0.3 if gently else 1)
        if not far and self.chance(0.35):
            self._crop_tightly(view)
        planes = cv2.merge([cv2.extractChannel(posed, 3), cv2.warpAffine(specimen.marks, pose, _SQUARE)])
        cells = cv2.resize(planes, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        return Sample(view, cells, True, specimen.maturity, specimen.appearance if scale > 0.8 else None)

    def retake(self, square: Picture) -> Picture:
        """Another close view of a fruit that was framed as a cut-out is, but keeps its background."""
        pose = self._pose(self.rng.uniform(0.92, 1.06), far=False)
        return self.photograph(cv2.warpAffine(square, pose, _SQUARE, borderMode=cv2.BORDER_REPLICATE), 0.4)

    def no_fruit(self, decoy: Picture | None = None) -> Sample:
        """Clutter or a bare surface; or another view of a `decoy`, which has been taken for a fruit."""
        if decoy is None:
            view = self.photograph(self._clutter() if self.chance(0.85) else self._surface())
        else:
            view = self.photograph(self._turned(decoy), 0.4)
        if self.chance(0.3):
            self._crop_tightly(view)
        return Sample(view, np.zeros((CELLS, CELLS, 2), np.uint8), False)

    def photograph(self, view: Picture, harshness: float = 1) -> Picture:
        """The view under other light, through another camera."""
        rng = self.rng
        if self.chance(0.6 * harshness):
            view = cv2.multiply(view, self.pick(self._lights), scale=1 / 128)
        gains = np.exp(harshness * (rng.normal(0.05, 0.2) + rng.normal(0, (0.08, 0.015, 0.02))))
        curve = 255 * gains * _LEVELS ** np.exp(harshness * rng.normal(0, 0.17)) + rng.normal(0, 7)
        vivid = np.exp(harshness * rng.normal(-0.03, 0.17))
        view = cv2.transform(cv2.LUT(view, as_bytes(curve)), vivid * np.eye(3) + (1 - vivid) / 3)
        focus = rng.random()
        if focus < 0.2 * harshness:
            side = int(SIDE * rng.uniform(0.45, 0.9))
            view = cv2.resize(cv2.resize(view, (side, side)), _SQUARE)
        elif focus < 0.6:
            crisp = rng.uniform(0.2, 1.3) * harshness**0.5
            view = cv2.addWeighted(
                view, 1 + crisp, cv2.blur(view, (int(self.pick((3, 3, 7))),) * 2), -crisp, 0
            )
        if self.chance(0.3 * harshness):
            row, column = rng.integers(SIDE, size=2)
            grain = self._grain[row : row + SIDE, column : column + SIDE]
            view = cv2.addWeighted(view, 1, grain, rng.uniform(1, 7), 0, dtype=cv2.CV_8U)
        if self.chance(0.15 * harshness):
            packed = np.frombuffer(encode_jpeg(view, int(rng.integers(35, 85))), np.uint8)
            view = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
        return view

    def _pose(self, scale: float, far: bool) -> Picture:
        rng = self.rng
        stretch = np.exp(rng.normal(0, 0.2 if far else 0.04))
        x, y = SIDE / 2 + (rng.uniform(-1, 1, 2) * max(8, 65 * (1 - scale)) if far else rng.normal(0, 2.5, 2))
        oval = Oval(
            x, y, RADIUS * scale * stretch, RADIUS * scale / stretch * self.pick((-1, 1)), rng.uniform(0, 7)
        )
        spin = cv2.getRotationMatrix2D((SIZE / 2 - 0.5, SIZE / 2 - 0.5), rng.uniform(0, 360), 1)
        return np.asarray(oval.matrix(SIZE, REACH) @ np.vstack([spin, (0, 0, 1)]))

    def _background(self, posed: Picture, neighbour: Specimen | None, far: bool) -> Picture:
        rng = self.rng
        view = self._clutter() if self.chance(0.35 if far else 0.1) else self._surface()
        if self.chance(0.5):
            view = blend(view, shadow_of(posed, (rng.normal(0, 8), rng.normal(0, 8)), rng.uniform(0.2, 0.85)))
        if neighbour:
            turn, apart = rng.uniform(0, 7), RADIUS * rng.uniform(1.9, 2.2)
            beside = Oval(SIDE / 2 + apart * np.cos(turn), SIDE / 2 + apart * np.sin(turn), RADIUS, RADIUS)
            view = blend(view, cv2.warpAffine(neighbour.layer, beside.matrix(SIZE, REACH), _SQUARE))
        return view

    def _surface(self) -> Picture:
        """At times as warm as cloth, card or wood, which are near to a blushed fruit's own colours."""
        surface = self.pick(self._surfaces)
        if self.chance(0.8):
            return surface
        warmth = self.rng.uniform(0.05, 0.7) ** 1.5
        shades = cv2.cvtColor(surface, cv2.COLOR_BGR2GRAY)
        tone = np.array([[1 - warmth], [1 - 0.55 * warmth], [1]]) * self.rng.uniform(110, 230)
        return cv2.transform(shades, tone / (cv2.mean(shades)[0] + 1))

    def _clutter(self) -> Picture:
        if not self.clutter or self.chance(0.4):
            return paint_clutter(self.rng, SIDE)
        picture = self.pick(self.clutter)
        # Down to small details, since the grader closes in on whatever is most like a fruit.
        share = self.rng.uniform(0.3, 1.15) ** 2 * self.rng.uniform(0.75, 1.3, 2)
        high, wide = (picture.shape[:2] * share.clip(max=1)).astype(int).clip(min=1)
        row, column = (
            self.rng.integers(picture.shape[0] - high + 1),
            self.rng.integers(picture.shape[1] - wide + 1),
        )
        return self._turned(cv2.resize(picture[row : row + high, column : column + wide], _SQUARE))

    def _crop_tightly(self, view: Picture) -> None:
        """Grey out what would lie beyond the edges of a tightly cropped photo."""
        sides = tuple((2 * RADIUS * self.rng.uniform(0.9, 1.2, 2)).tolist())
        frame = cv2.boxPoints(((SIDE / 2, SIDE / 2), sides, self.rng.uniform(0, 90))).astype(np.int32)
        whole = np.array(
            [(-SIDE, -SIDE), (2 * SIDE, -SIDE), (2 * SIDE, 2 * SIDE), (-SIDE, 2 * SIDE)], np.int32
        )
        cv2.fillPoly(view, [whole, frame], (GREY, GREY, GREY))

    def _turned(self, layer: Picture) -> Picture:
        return cv2.flip(cv2.transpose(layer) if self.chance(0.5) else layer, int(self.rng.integers(-1, 2)))

    def _light(self) -> Picture:
        """Uneven light, at times with the soft edge of a shadow."""
        rng = self.rng
        light = np.exp(rng.uniform(0.03, 0.22) * clouds(rng, self.pick((2, 3, 4)), SIDE))
        if self.chance(0.25):
            light *= 1 - rng.uniform(0.15, 0.45) * np.clip(
                rng.uniform(2, 8) * (clouds(rng, 2, SIDE) - 0.3), 0, 1
            )
        return cv2.cvtColor(as_bytes(128 * light), cv2.COLOR_GRAY2BGR)
