"""Bags, bars, boxes and drinks, standing between the turns of a coil."""

from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import Canvas, between, clouds, stencil
from fleetlens_models.painters.vending.drinks import draw_drink
from fleetlens_models.painters.vending.prints import SIDE, Stock
from fleetlens_models.painters.vending.wire import Helix
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import Circle

Kind = Literal["bag", "bar", "box", "drink"]

# In radii: the range of widths, and of heights.
_SIZES = {"bag": ((2.1, 4), (2.6, 4.2)), "bar": ((0.7, 1.75), (2.2, 4.2)), "box": ((1.3, 4.5), (1.8, 3.6))}
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)


def draw_packet(
    canvas: Canvas,
    rng: Generator,
    stock: Stock,
    helix: Helix,
    kind: Kind,
    brightness: float,
    twin: Helix | None = None,
    *,
    stiff: bool = False,
) -> None:
    """With a `twin` to the right of `helix`, one bag stands in both.

    The wire may sink into a soft packet, but passes behind a `stiff` one only round its edge.
    """
    if kind == "drink":
        x, y, radius = helix.circle
        foot = _recede(helix, np.array([x, y]) + rng.normal((0, 0.85), (0.15, 0.2)) * radius, 0.5).tolist()
        place = Circle(foot[0], foot[1], rng.uniform(0.55, 0.9) * radius)
        body = (_SQUARE - (0.5, 1)) * (2 * place.radius, 4 * radius) + foot
        draw_drink(canvas, rng, stock, place, _round_the_edge(helix, body, rng.uniform(0.3, 1)) * helix.pitch)
        return
    # A wide bag is often pushed aside, so that the wire goes round its edge and behind its corner.
    pushed = kind == "bag" and rng.random() < 0.65
    corners = _corners(rng, helix, kind, pushed) if twin is None else _shared_corners(rng, helix, twin)
    turns = _turns_deep(rng, helix, kind, pushed) if twin is None else rng.uniform(0.4, 1.1)
    printed, foil = stock.print(rng), stock.crumple(rng)
    if kind != "bag" and rng.random() < 0.7:  # a narrow packet shows a slice of the print, unsquashed
        printed = printed[:, len(printed) // 4 : len(printed) * 3 // 4]
    outline = _outline(rng, corners, {"bag": 0.07, "bar": 0.025, "box": 0}[kind] * helix.circle.radius)
    if stiff:
        corners, outline = _made_room(rng, helix, corners, outline)
        turns = _round_the_edge(helix, outline, turns)
    depth = turns * helix.pitch
    crumpling = between(rng, 0.01, 0.15) if kind == "box" else rng.uniform(0.15, 0.6)
    gloss = between(rng, 0.15, 1.5) * (rng.random() < (0.25 if kind == "box" else 0.85))
    next_shift = (rng.normal(0, 0.1, 2) * helix.circle.radius).astype(np.float32)
    has_next, folded = rng.random() < 0.5, kind == "bag" and not (pushed or stiff) and rng.random() < 0.4

    left, top = np.maximum(outline.min(axis=0) - 1, 0).astype(int)
    right, bottom = np.minimum(outline.max(axis=0) + 2, (canvas.width, canvas.height)).astype(int)
    if right - left < 2 or bottom - top < 2:
        return
    if has_next and kind != "bag":
        _draw_next(canvas, helix, outline + next_shift, depth + helix.pitch, printed)
    size, window = (int(right - left), int(bottom - top)), np.s_[top:bottom, left:right]
    placed = (corners - (left, top)).astype(np.float32)
    shade, highlight, height = cv2.split(_stretch(foil, placed, size))
    light = brightness * (1 + crumpling * shade) * np.exp(0.2 * clouds(rng, *size, 3))
    if kind != "box":  # the foot of a soft packet curls away from the lamp
        foot = (np.arange(top, bottom, dtype=np.float32)[:, None] - helix.circle.y) / helix.circle.radius
        curl = np.clip((foot + 0.15 * height - rng.uniform(0.2, 0.9)) * rng.uniform(1, 6), 0, 1)
        light *= 1 - rng.uniform(0, 0.8) * curl
    colour = _stretch(printed, placed, size) * (light / 255)[..., None] + (gloss * highlight)[..., None]
    surface = np.maximum(depth + height * (0.12 * crumpling * helix.pitch), 0.25 * helix.pitch)
    if twin is not None:
        beyond = np.arange(left, right) > (helix.circle.x + twin.circle.x) / 2
        surface[:, beyond] += _round_the_edge(twin, outline, rng.uniform(0.4, 1.1)) * twin.pitch - depth
    if folded:  # a fold that swallows a stretch of wire, well away from the tip
        along = rng.uniform(0.5, 0.8) + np.array([0, 0.05, 0.1, 0.15, 0.2], np.float32)
        path = np.column_stack(helix.points(along)) - (left, top)
        fold = stencil(surface.shape, path, 0.3 * helix.circle.radius)
        surface = np.minimum(surface, surface + fold * (0.42 * helix.pitch - surface))
    if kind == "bag" and rng.random() < 0.7:
        sinks = along[:1] - 0.024 if folded else np.array([rng.random() if stiff else turns], np.float32)
        _crease(colour, rng, np.concatenate(helix.points(sinks)) - (left, top), helix.circle.radius)
    if kind != "box" and rng.random() < 0.5:  # a seam that catches the light
        seam = np.roll(outline, rng.integers(len(outline)), axis=0)[: rng.integers(3, 10)] - (left, top)
        shine = stencil(surface.shape, seam, between(rng, 0.03, 0.16) * helix.circle.radius)
        colour += (shine * np.maximum(shade + 0.5, 0) * rng.uniform(0.2, 0.8) * brightness)[..., None]
    cover = stencil(surface.shape, outline - (left, top))
    canvas.colour[window] += (colour - canvas.colour[window]) * cover[..., None]
    np.copyto(canvas.depth[window], surface, where=cover > 0.5)


def _crease(colour: Floats, rng: Generator, spot: Floats, radius: float) -> None:
    """Foil puckers and shines where the wire presses into it, which looks much like a glinting tip."""
    for _ in range(rng.integers(1, 5)):
        start, way = spot + rng.normal(0, 0.05, 2) * radius, rng.normal(0, 0.3, 2) * radius
        side = np.array([way[1], -way[0]]) * rng.uniform(0.05, 0.5)
        sliver = stencil(colour.shape, [start - way, start + side, start + way])[..., None]
        colour *= 1 + sliver * rng.uniform(-0.7, 1.2)
        colour += sliver * rng.uniform(0, 0.6) * (rng.random() < 0.4)


def _turns_deep(rng: Generator, helix: Helix, kind: Kind, pushed: bool) -> float:
    """How much wire lies before the packet."""
    anywhere, aside, choice = between(rng, 0.5, 1.4), rng.uniform(-0.24, 0.03), rng.random()
    if pushed:
        aside = aside / 2 - 0.18
    elif choice < (0.7 if kind == "box" else 0.12):
        return anywhere
    # A packet stands on the floor, so the wire passes from its front to its back near 6 o'clock.
    to_floor = (helix.winding * (180 - helix.tip_degrees) / 360) % 1 + aside
    return to_floor + (to_floor < 0.4)


def _clear_of(helix: Helix, outline: np.ndarray) -> Floats:
    """The places along the wire, in turns from the tip, that lie beside a packet."""
    along, edge = np.linspace(0.3, 1.02, 20, dtype=np.float32), outline.astype(np.float32)
    points = np.column_stack(helix.points(along)).tolist()
    inside = np.array([cv2.pointPolygonTest(edge, point, True) for point in points])
    return along[inside < -helix.gauge * helix.circle.radius]


def _round_the_edge(helix: Helix, outline: np.ndarray, turns: float) -> float:
    """The nearest depth to `turns` at which the wire gets behind a packet without piercing it."""
    clear = _clear_of(helix, outline)
    return float(clear[np.abs(clear - turns).argmin()]) if len(clear) else turns


def _made_room(rng: Generator, helix: Helix, corners: Floats, outline: Floats) -> tuple[Floats, Floats]:
    """A packet that covers the whole ring rides up on the wire, or is pushed aside by it."""
    way = [(0, -1), (-1, 0), (1, 0)][rng.choice(3, p=[0.5, 0.25, 0.25])]
    step = np.array(way, np.float32) * np.float32(0.12 * helix.circle.radius)
    while not len(_clear_of(helix, outline)):
        corners, outline = corners + step, outline + step
    return corners, outline


def _corners(rng: Generator, helix: Helix, kind: Kind, pushed: bool) -> Floats:
    widths, heights = _SIZES[kind]
    width, height = between(rng, *widths), rng.uniform(*heights)
    corners = (_SQUARE - (0.5, 1)) * (width, height) + rng.normal(0, 0.03 if kind == "box" else 0.08, (4, 2))
    lean = rng.normal(0, 0.05 if kind == "box" else 0.13)
    corners = corners @ [[np.cos(lean), np.sin(lean)], [-np.sin(lean), np.cos(lean)]]
    shift = rng.uniform(-1, 1) * (0.15 + 0.4 * abs(width - 2))
    if pushed:
        edge = (corners[:, 0] * helix.winding)[2:].max()
        shift = helix.winding * (rng.uniform(0.55, 1.1) - edge)
    foot = rng.uniform(0.95, 1.4) if kind == "bag" else rng.uniform(0.8, 1.12)
    x, y, radius = helix.circle
    return _recede(helix, (corners + np.array([shift, foot])) * radius + (x, y), 0.7)


def _shared_corners(rng: Generator, helix: Helix, twin: Helix) -> Floats:
    x, y, radius = helix.circle
    corners = (_SQUARE - (0.5, 1)) * rng.uniform((2.5, 3.2), (4.1, 5)) + rng.normal(0, 0.1, (4, 2))
    foot = rng.normal((0, 1.02), (0.2, 0.12))
    return _recede(helix, (corners + foot) * radius + ((x + twin.circle.x) / 2, y), 0.7)


def _recede(helix: Helix, points: np.ndarray, turns: float) -> Floats:
    far = np.array(helix.vanishing, np.float32)
    return np.asarray(far + (points - far) * helix.scale(np.array([turns], np.float32)), np.float32)


def _outline(rng: Generator, corners: Floats, raggedness: float) -> Floats:
    steps = np.linspace(0, 1, 5, endpoint=False)[:, None, None]
    edges = (corners + (np.roll(corners, -1, axis=0) - corners) * steps).transpose(1, 0, 2).reshape(-1, 2)
    # A filled bag draws its edges in, and leaves its corners sticking out.
    inward = corners.mean(axis=0) - edges
    bows = np.outer(rng.uniform(-1, 4, 4), np.sin(np.pi * steps)).reshape(-1, 1)
    edges += inward / np.linalg.norm(inward, axis=1, keepdims=True) * bows * raggedness
    return np.asarray(edges + rng.normal(0, 0.6, edges.shape) * raggedness, np.float32)


def _stretch(texture: cv2.typing.MatLike, corners: Floats, size: tuple[int, int]) -> cv2.typing.MatLike:
    if np.ptp(corners[:, 1]) < SIDE / 2:
        texture = cv2.resize(texture, None, fx=0.5, fy=0.5)
    whole = _SQUARE * np.array(texture.shape[1::-1], np.float32)
    onto = cv2.getPerspectiveTransform(whole, corners)
    return cv2.warpPerspective(texture, onto, size, borderMode=cv2.BORDER_REPLICATE)


def _draw_next(
    canvas: Canvas, helix: Helix, outline: Floats, depth: float, printed: cv2.typing.MatLike
) -> None:
    """The edge of the next packet in the queue, in the shade of the first."""
    outline = _recede(helix, outline, 1)
    canvas.fill(outline, [channel / 700 for channel in cv2.mean(printed[::8, ::8])[:3]])
    cv2.fillPoly(canvas.depth, [np.rint(outline).astype(np.int32)], depth)
